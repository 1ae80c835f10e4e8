//! Keeps the pictures of evenly spaced frames within a budget, though a clip's length is known
//! only at its end.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The most that a page's pictures take. Browsers open this much in a few seconds.
pub(super) const BUDGET: u64 = 100_000_000;
/// Pictures are lossless until this much has been written.
const LOSSLESS_BUDGET: u64 = 16_000_000;

/// Where one frame's pictures are in the spool.
struct StoredFrame {
    frame: u64,
    start: u64,
    length: u64,
    is_lossless: bool,
}

pub(super) struct FrameStore {
    /// It has no name, so nothing is left of it however the process ends.
    spool: File,
    written: u64,
    frames: Vec<StoredFrame>,
    /// The sum of the frames' lengths.
    kept: u64,
    step: u64,
}

impl FrameStore {
    /// Spools in `folder`, since the system's temporary folder may be in memory.
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self { spool: tempfile::tempfile_in(folder)?, written: 0, frames: Vec::new(), kept: 0, step: 1 })
    }

    /// How many frames apart the pictures are.
    pub fn step(&self) -> u64 {
        self.step
    }

    pub fn wants(&self, frame: u64) -> bool {
        frame.is_multiple_of(self.step)
    }

    pub fn wants_lossless(&self) -> bool {
        self.written < LOSSLESS_BUDGET
    }

    /// How many of the frames that it holds are lossless. They are the first ones.
    pub fn lossless(&self) -> usize {
        self.frames.iter().filter(|stored| stored.is_lossless).count()
    }

    /// Over the budget, every other frame goes. So each doubling of a clip's length costs only
    /// half a budget more of encoding.
    pub fn add(&mut self, frame: u64, text: &str) -> io::Result<()> {
        self.spool.write_all(text.as_bytes())?;
        let length = text.len() as u64;
        self.frames.push(StoredFrame {
            frame,
            start: self.written,
            length,
            is_lossless: self.wants_lossless(),
        });
        self.written += length;
        self.kept += length;
        while self.kept > BUDGET && self.frames.len() > 1 {
            self.step *= 2;
            self.frames.retain(|stored| stored.frame.is_multiple_of(self.step));
            self.kept = self.frames.iter().map(|stored| stored.length).sum();
        }
        Ok(())
    }

    /// What was added for each frame that is still held.
    pub fn texts(&self) -> impl Iterator<Item = io::Result<String>> {
        self.frames.iter().map(|stored| {
            let mut bytes = vec![0; stored.length as usize];
            self.spool.read_exact_at(&mut bytes, stored.start)?;
            String::from_utf8(bytes).map_err(io::Error::other)
        })
    }
}
