//! What the targets in `fuzz/` run.

use std::path::Path;

use super::clip::Reader;
use super::slices::SliceReader;
use super::{meta, nifti, nrrd, slices};
use crate::options::ReadOptions;
use crate::source::Source;

/// Larger stacks are slow, and reach no other code.
const MAX_BYTES: usize = 1 << 20;

/// Reads a file as a clip, and prints its header in each format.
pub fn file(path: &Path) -> anyhow::Result<()> {
    // A header may name any file for its data, and only the input is to be read.
    let storage = slices::parse(&mut &std::fs::read(path)?[..]).map(|(_, storage)| storage);
    anyhow::ensure!(!storage.is_ok_and(|storage| storage.file.is_some()));
    let header = SliceReader::open(path)?.header;
    drop((
        meta::print(&header, 0, "LOCAL"),
        nrrd::print(&header),
        nifti::print(&header),
        header.why_unmeasured(),
    ));
    anyhow::ensure!(header.slice_bytes() <= MAX_BYTES);
    let mut reader = Reader::open(path, ReadOptions::default())?;
    while reader.next()?.is_some() {
        reader.metadata();
    }
    Ok(())
}
