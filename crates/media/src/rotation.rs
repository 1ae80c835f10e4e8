//! Records a rotation in a finished MP4 file, which GStreamer 1.22's muxer cannot do.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, ensure};

/// The offset of the contents of the first box called `name` among those that start at `at`.
fn enter(file: &File, mut at: u64, name: &[u8; 4]) -> Result<u64> {
    loop {
        let mut header = [[0; 4]; 2];
        file.read_exact_at(header.as_flattened_mut(), at)?;
        if header[1] == *name {
            return Ok(at + 8);
        }
        let size = u32::from_be_bytes(header[0]);
        ensure!(size >= 8, "the muxer wrote no track header");
        at += u64::from(size);
    }
}

/// Sets the matrix of the first track, which is the video, to clockwise `quarter_turns`.
pub(super) fn record(path: &Path, quarter_turns: u32) -> Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    let header = [b"moov", b"trak", b"tkhd"].into_iter().try_fold(0, |at, name| enter(&file, at, name))?;
    let mut version = [0];
    file.read_exact_at(&mut version, header)?;
    let (cos, sin) = [(1, 0), (0, 1), (-1, 0), (0, -1)][quarter_turns as usize];
    let rows = [cos, sin, 0, -sin, cos].map(|entry: i32| (entry << 16).to_be_bytes());
    Ok(file.write_all_at(rows.as_flattened(), header + if version == [1] { 52 } else { 40 })?)
}
