//! The right to write some files of a batch.

use std::path::{Path, PathBuf};

use anyhow::Result;
use despeckle_system::{OverwriteGuard, Staging};

use super::Args;
use super::recorded_settings::RecordedSettings;
use super::records::{Diagnostics, ExpectedFiles, RecordFile, State};

pub(super) struct WritePermit<'a> {
    pub guard: OverwriteGuard,
    record_file: Option<RecordFile<'a>>,
}

impl<'a> WritePermit<'a> {
    /// Allows what `guard` does, and leaves no record.
    pub fn plain(guard: OverwriteGuard) -> Self {
        Self { guard, record_file: None }
    }

    /// `record_file` holds its lock, and has shown that the files may be replaced.
    pub fn recorded(guard: &OverwriteGuard, record_file: RecordFile<'a>) -> Result<Self> {
        let guard = guard.overwriting().working_in(record_file.work_folder()?);
        Ok(Self { guard, record_file: Some(record_file) })
    }

    pub fn commit(mut self, stagings: Vec<Staging>, diagnostics: Diagnostics) -> Result<()> {
        if let Some(record_file) = &mut self.record_file {
            record_file.write(&stagings, diagnostics, &self.guard)?;
        }
        stagings.into_iter().try_for_each(Staging::commit)
    }
}

/// A file that covers a whole batch, such as the index. Every run of an archive writes it anew, and each shard
/// has its own.
pub(super) struct BatchFile<'a> {
    args: &'a Args,
    pub path: PathBuf,
    /// What its record has in the place of settings.
    kind: &'static str,
}

impl<'a> BatchFile<'a> {
    pub fn new(args: &'a Args, path: &Path, kind: &'static str) -> Self {
        Self { args, path: args.shard.map_or(path.to_owned(), |shard| shard.own(path)), kind }
    }

    /// Refuses a file that may not be replaced, so that this is known before any work.
    pub fn check(&self, guard: &OverwriteGuard) -> Result<()> {
        if self.is_replaceable() { guard.overwriting().check(&self.path) } else { guard.check(&self.path) }
    }

    /// Waits for any other run that is writing it.
    pub fn permit(&self, guard: OverwriteGuard) -> Result<WritePermit<'static>> {
        if !self.is_replaceable() {
            return Ok(WritePermit::plain(guard));
        }
        let mut record_file = self.record_file();
        record_file.wait_for_lock()?;
        WritePermit::recorded(&guard, record_file)
    }

    /// Whether it is missing, or is as a run of this archive left it.
    pub fn is_ours(&self) -> bool {
        let expected = ExpectedFiles { files: vec![self.path.clone()], ..ExpectedFiles::default() };
        !matches!(self.record_file().state(&expected, true), State::Stale(_))
    }

    fn is_replaceable(&self) -> bool {
        self.args.is_archive() && (self.args.overwrite || self.is_ours())
    }

    fn record_file(&self) -> RecordFile<'static> {
        let name = Path::new(self.path.file_name().unwrap_or_default());
        RecordFile::new(&self.args.output, name, RecordedSettings { text: self.kind, preset: None }, &[])
    }
}
