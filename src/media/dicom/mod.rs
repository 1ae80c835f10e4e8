//! DICOM stills and cines.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::reader::{Facts, Source};
use super::{ReadOptions, Shot};

/// `head` is the first 512 bytes of a file, or all of a shorter one.
pub(crate) fn recognises(head: &[u8]) -> bool {
    head.get(128..132) == Some(b"DICM")
}

/// What a derived image keeps of its source.
pub(crate) struct Origin;

pub(super) enum Reader {}

impl Reader {
    pub fn open(_path: &Path, _options: ReadOptions) -> Result<Self> {
        bail!("DICOM is not supported")
    }
}

impl Source for Reader {
    fn next(&mut self) -> Result<Option<Shot>> {
        match *self {}
    }

    fn facts(&self) -> Facts {
        match *self {}
    }
}

pub(super) enum Writer {}

impl Writer {
    /// `comment` has our version and the settings.
    pub fn create(_path: &Path, _origin: Arc<Origin>, _comment: &str) -> Result<Self> {
        bail!("DICOM is not supported")
    }

    pub fn write(&mut self, _shot: Shot) -> Result<()> {
        match *self {}
    }

    /// Returns what the file could not keep.
    pub fn finish(self) -> Result<Vec<String>> {
        match self {}
    }
}
