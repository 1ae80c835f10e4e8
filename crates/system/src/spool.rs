//! Bytes that wait on disk, so that memory does not grow with a mesh or a cine.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::path::Path;

/// A file with no name, which goes when it is dropped.
pub struct Spool(BufWriter<File>);

impl Spool {
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self(BufWriter::new(tempfile::tempfile_in(folder)?)))
    }

    pub fn bytes(&mut self) -> &mut impl Write {
        &mut self.0
    }

    /// All that was written, from the start.
    pub fn read(&mut self) -> io::Result<BufReader<&File>> {
        self.0.rewind()?;
        Ok(BufReader::new(self.0.get_ref()))
    }
}
