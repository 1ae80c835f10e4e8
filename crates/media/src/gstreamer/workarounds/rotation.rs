//! Records a rotation in a finished MP4 file, which GStreamer 1.22's muxer cannot do.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::structure::mp4::Contents;

/// Sets the matrix of the first track, which is the video, to clockwise `quarter_turns`.
pub(crate) fn record(path: &Path, quarter_turns: u32) -> Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    let header = Contents::of(&file)?.find(&[b"moov", b"trak", b"tkhd"]);
    let (header, [version]) = header
        .and_then(|header| Some((header.start, header.read()?)))
        .context("the muxer wrote no track header")?;
    let (cos, sin) = [(1, 0), (0, 1), (-1, 0), (0, -1)][quarter_turns as usize];
    let rows = [cos, sin, 0, -sin, cos].map(|entry: i32| (entry << 16).to_be_bytes());
    Ok(file.write_all_at(rows.as_flattened(), header + if version == 1 { 52 } else { 40 })?)
}
