//! Opening and searching input files.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Result, ensure};

/// Opening a pipe or a device could block for ever, so those are refused first.
pub(crate) fn open_regular(path: &Path) -> Result<File> {
    let metadata = path.metadata()?;
    ensure!(!metadata.is_dir(), "it is a folder; name a file, or numbered stills as in in/%03d.png");
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() > 0, "the file is empty");
    Ok(File::open(path)?)
}

/// The first `len` bytes, or none if it is not a regular file.
pub(crate) fn head(path: &Path, len: u64) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    // Opening a pipe could block for ever.
    if path.metadata()?.is_file() {
        File::open(path)?.take(len).read_to_end(&mut head)?;
    }
    Ok(head)
}

pub(crate) fn bytes_from(mut file: &File, at: u64) -> io::Result<impl Iterator<Item = u8>> {
    file.seek(SeekFrom::Start(at))?;
    Ok(BufReader::new(file).bytes().map_while(Result::ok))
}

/// Where `pattern`, which has at most 8 bytes, first begins from `at` on.
pub(crate) fn find(file: &File, at: u64, pattern: &[u8]) -> io::Result<Option<u64>> {
    let mut window = 0_u64;
    let end = bytes_from(file, at)?.zip(1..).find(|&(byte, count)| {
        window = window << 8 | u64::from(byte);
        count >= pattern.len() && window.to_be_bytes().ends_with(pattern)
    });
    Ok(end.map(|(_, count)| at + (count - pattern.len()) as u64))
}
