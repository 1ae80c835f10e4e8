//! Records of what an archive's outputs were made from, so that a second run does only what is missing.
//!
//! Each output has a record of its own, so shards on several machines need no lock. It is written
//! before the output moves into place, so a kill at any moment leaves no output without one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::listing::digest;
use crate::media::{Guard, OutputFile, Staging};

/// A file's length, and the seconds and nanoseconds of its last change. Moving it keeps them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp(u64, i64, i64);

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        path.metadata().ok().map(|file| Self(file.len(), file.mtime(), file.mtime_nsec()))
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    settings: String,
    inputs: Vec<Stamp>,
    outputs: Vec<Stamp>,
}

pub(super) enum State {
    /// Whatever exists of the outputs is ours, but they are not all there.
    Missing,
    UpToDate,
    /// Some output exists that only `--overwrite` may replace, for this reason.
    Stale(String),
}

/// One output's place in the ledger. Dropping it removes its unfinished files.
pub(super) struct Account {
    path: PathBuf,
    record: Record,
}

impl Account {
    /// For the output called `name` in `folder`.
    pub fn new(folder: &Path, name: &Path, settings: &str, inputs: &[PathBuf]) -> Self {
        let inputs = inputs.iter().filter_map(|input| Stamp::of(input)).collect();
        Self {
            path: folder.join(".despeckle").join(format!("{:016x}.json", digest(name))),
            record: Record { version: 1, settings: settings.to_owned(), inputs, outputs: Vec::new() },
        }
    }

    pub fn state(&self, outputs: &[PathBuf]) -> State {
        let present: Vec<_> = outputs.iter().filter_map(|output| Stamp::of(output)).collect();
        let old =
            std::fs::read(&self.path).ok().and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
        match old.filter(|old| old.version == 1 && present.iter().all(|stamp| old.outputs.contains(stamp))) {
            _ if present.is_empty() => State::Missing,
            None => State::Stale("it already exists".into()),
            Some(old) if old.settings != self.record.settings => {
                State::Stale(format!("it was made with other settings ({})", old.settings))
            }
            Some(old) if old.inputs != self.record.inputs => State::Stale("its input has changed".into()),
            Some(_) if present.len() < outputs.len() => State::Missing,
            Some(_) => State::UpToDate,
        }
    }

    /// A folder for the unfinished files, cleared of what a killed run left there.
    pub fn workshop(&self) -> Result<PathBuf> {
        let workshop = self.path.with_extension("work");
        self.clear();
        std::fs::create_dir_all(&workshop).with_context(|| workshop.display().to_string())?;
        Ok(workshop)
    }

    fn clear(&self) {
        // What cannot be removed only takes up room.
        let _ = std::fs::remove_dir_all(self.path.with_extension("work"));
    }

    /// Writes the record of outputs that are about to be committed.
    pub fn enter(&mut self, stagings: &[Staging], guard: &Guard) -> Result<()> {
        let staged = stagings.iter().flat_map(Staging::moves);
        self.record.outputs = staged.filter_map(|(file, _)| Stamp::of(&file)).collect();
        let mut file = OutputFile::create(&self.path, &guard.overwriting())?;
        file.write(serde_json::to_string(&self.record)?)?;
        file.close()?.commit()
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.clear();
    }
}
