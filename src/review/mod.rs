//! Pages that show what the filter did, and open from disk with no server.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::Report;
use crate::media::{Guard, Shot, Staging};

/// What a page says of its clip.
pub(crate) struct About {
    pub input: String,
    pub output: String,
    pub settings: Vec<(&'static str, String)>,
}

/// The review of one clip.
pub(crate) enum Page {}

impl Page {
    pub fn create(_path: &Path, _guard: &Guard, _about: About) -> Result<Self> {
        bail!("reviews are not supported")
    }

    /// Leaves both frames as they are.
    pub fn add(&mut self, _before: &mut Shot, _after: &mut Shot, _report: &Report) -> Result<()> {
        match *self {}
    }

    pub fn close(self) -> Result<Staging> {
        match self {}
    }
}

/// What became of one file of a batch.
pub(crate) enum Entry {
    /// It has this page, which this run or an earlier one wrote.
    Reviewed(PathBuf),
    Failed(String),
    Skipped(String),
}

/// Writes the index of a batch: each input's name, and what became of it.
pub(crate) fn index(_path: &Path, _guard: &Guard, _entries: &[(String, Entry)]) -> Result<Staging> {
    bail!("reviews are not supported")
}
