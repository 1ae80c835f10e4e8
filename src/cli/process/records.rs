//! Records of what an archive's outputs were made from, so that a second run does only what is missing.
//!
//! Each output has a record and a lock of its own, so runs side by side share the work. The record is
//! written before the output moves into place, so a kill at any moment leaves no output without one.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use despeckle_system::pattern::{Pattern, folder_of};
use despeckle_system::{Access, OutputFile, OverwriteGuard, Staging, interrupt};
use serde::{Deserialize, Serialize};

use super::recorded_settings::{RecordedSettings, SettingsMatch};
use super::shard::digest;

/// Within the output folder.
pub(super) const FOLDER: &str = ".despeckle";

/// A file's length, and the seconds and nanoseconds of its last change. Moving it keeps them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FileStamp(u64, i64, i64);

impl FileStamp {
    pub fn of(path: &Path) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        path.metadata().ok().map(|file| Self(file.len(), file.mtime(), file.mtime_nsec()))
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    settings: String,
    inputs: Vec<FileStamp>,
    outputs: Vec<FileStamp>,
    /// Pages, masks and results that belonged to an earlier output. They are ours to replace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    outdated: Vec<FileStamp>,
    /// Earlier outputs, which are still in place for a moment after the record is written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    replaced: Vec<FileStamp>,
    #[serde(flatten)]
    diagnostics: Diagnostics,
}

impl Record {
    fn path(folder: &Path, name: &Path) -> PathBuf {
        folder.join(FOLDER).join(format!("{:016x}.json", digest(name)))
    }

    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(path).ok()?).ok().filter(|record: &Self| record.version == 1)
    }
}

/// Whether the output called `name` in `folder` was made from `inputs` as they are now.
pub(super) fn is_made_from(folder: &Path, name: &Path, inputs: &[PathBuf]) -> bool {
    Record::read(&Record::path(folder, name)).is_some_and(|record| record.inputs == stamps(inputs))
}

fn stamps(files: &[PathBuf]) -> Vec<FileStamp> {
    files.iter().filter_map(|file| FileStamp::of(file)).collect()
}

/// All that one input is to become.
#[derive(Default)]
pub(super) struct ExpectedFiles {
    pub files: Vec<PathBuf>,
    /// Each has a still for every frame.
    pub stills: Vec<Pattern>,
    /// Those of `files` that are known to be ours, whatever the record says.
    pub replaceable: Vec<PathBuf>,
}

impl ExpectedFiles {
    fn present(&self) -> Vec<(PathBuf, FileStamp)> {
        let stills = self.stills.iter().flat_map(|pattern| pattern.existing().unwrap_or_default());
        let paths = stills.map(|still| still.1).chain(self.files.iter().cloned());
        paths.filter_map(|path| FileStamp::of(&path).map(|stamp| (path, stamp))).collect()
    }
}

/// What a user must still be told of an output, on every later run.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Diagnostics {
    pub warnings: Vec<String>,
    /// Whether the input is damaged, so that the output has only part of it.
    pub salvaged: bool,
    pub frames: u64,
    /// The box that the output was cut to, as x, y, width and height.
    pub crop: Option<[usize; 4]>,
}

pub(super) enum State {
    /// Whatever exists of the outputs is ours, but they are not all there.
    Missing,
    Finished {
        diagnostics: Diagnostics,
        /// Whether they were made by a chain that the preset used to stand for.
        by_old_preset: bool,
    },
    /// Some output exists that only `--overwrite` may replace, and this says which and why.
    Stale(String),
}

/// The file that holds one output's record, and the lock on that output.
pub(super) struct RecordFile<'a> {
    path: PathBuf,
    key: u64,
    current: RecordedSettings<'a>,
    record: Record,
    /// While it is held, no other run works on this output. Dropping it removes the unfinished files.
    lock: Option<File>,
}

impl<'a> RecordFile<'a> {
    /// For the output called `name` in `folder`.
    pub fn new(folder: &Path, name: &Path, current: RecordedSettings<'a>, inputs: &[PathBuf]) -> Self {
        let record = Record {
            version: 1,
            settings: current.text.to_owned(),
            inputs: stamps(inputs),
            outputs: Vec::new(),
            outdated: Vec::new(),
            replaced: Vec::new(),
            diagnostics: Diagnostics::default(),
        };
        Self { path: Record::path(folder, name), key: digest(name), current, record, lock: None }
    }

    /// Without the lock, only a finished state is sure to last. Outputs that an older meaning of the
    /// preset made are stale unless we are to `keep_old_preset`.
    pub fn state(&self, expected: &ExpectedFiles, keep_old_preset: bool) -> State {
        let mut present = expected.present();
        let old = Record::read(&self.path);
        let made: HashSet<_> = old.iter().flat_map(|old| &old.outputs).copied().collect();
        let outdated: HashSet<_> = old
            .iter()
            .flat_map(|old| old.outdated.iter().chain(&old.replaced))
            .copied()
            .chain(stamps(&expected.replaceable))
            .collect();
        present.retain(|(_, stamp)| made.contains(stamp) || !outdated.contains(stamp));
        if present.is_empty() {
            return State::Missing;
        }
        let foreign = present.iter().find(|(_, stamp)| !made.contains(stamp));
        let stale =
            |why: &str| State::Stale(format!("{}: {why}", foreign.unwrap_or(&present[0]).0.display()));
        let Some(old) = old.filter(|_| foreign.is_none()) else { return stale("it already exists") };
        let due = expected.files.len() + expected.stills.len() * old.diagnostics.frames as usize;
        match (self.current.compare(&old.settings), keep_old_preset) {
            (SettingsMatch::Different, _) | (SettingsMatch::OldPreset, false) => {
                stale(&format!("it was made with other settings ({})", old.settings))
            }
            _ if old.inputs != self.record.inputs => {
                stale("its input has changed, or was another file of that name")
            }
            _ if present.len() < due => State::Missing,
            (found, _) => State::Finished {
                diagnostics: old.diagnostics,
                by_old_preset: found == SettingsMatch::OldPreset,
            },
        }
    }

    /// Those of the `expected` files that an earlier run made.
    pub fn own(&self, expected: &ExpectedFiles) -> HashSet<PathBuf> {
        let made: HashSet<_> = Record::read(&self.path)
            .into_iter()
            .flat_map(|old| [old.outputs, old.outdated])
            .flatten()
            .collect();
        expected
            .present()
            .into_iter()
            .filter(|(_, stamp)| made.contains(stamp))
            .map(|(path, _)| path)
            .collect()
    }

    /// Takes the lock, unless another run has it. Each output has one byte of one file for its lock.
    pub fn try_lock(&mut self) -> Result<bool> {
        let path = self.path.with_file_name("lock");
        let take = || {
            std::fs::create_dir_all(folder_of(&path))?;
            let file = File::options().create(true).append(true).open(&path)?;
            let byte = libc::flock {
                l_type: libc::F_WRLCK as _,
                l_whence: libc::SEEK_SET as _,
                l_start: (self.key >> 2) as _,
                l_len: 1,
                l_pid: 0,
            };
            // SAFETY: the descriptor is open, and the command takes a pointer to a `flock`.
            if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &byte) } == 0 {
                return Ok(Some(file));
            }
            let error = io::Error::last_os_error();
            match error.raw_os_error() {
                Some(libc::EAGAIN | libc::EACCES) => Ok(None),
                // Some clusters' disks have no locks, and shards need none.
                Some(libc::ENOSYS | libc::ENOLCK | libc::EOPNOTSUPP) => Ok(Some(file)),
                _ => Err(error),
            }
        };
        self.lock = take().with_context(|| path.display().to_string())?;
        Ok(self.lock.is_some())
    }

    pub fn wait_for_lock(&mut self) -> Result<()> {
        while !self.try_lock()? {
            interrupt::check()?;
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    /// A folder for the unfinished files, cleared of what a killed run left there. It needs the lock.
    pub fn work_folder(&self) -> Result<PathBuf> {
        let work_folder = self.path.with_extension("work");
        self.clear();
        Access::OWNER.make_folder(&work_folder).with_context(|| work_folder.display().to_string())?;
        Ok(work_folder)
    }

    fn clear(&self) {
        if self.lock.is_some() {
            // What cannot be removed only takes up room.
            let _ = std::fs::remove_dir_all(self.path.with_extension("work"));
        }
    }

    /// Writes the record of outputs that are about to be committed.
    pub fn write(
        &mut self,
        stagings: &[Staging],
        diagnostics: Diagnostics,
        guard: &OverwriteGuard,
    ) -> Result<()> {
        let (staged, targets): (Vec<_>, Vec<_>) = stagings.iter().flat_map(Staging::moves).unzip();
        let replaced: HashSet<_> = stamps(&targets).into_iter().collect();
        let earlier =
            Record::read(&self.path).into_iter().flat_map(|old| [old.outputs, old.outdated]).flatten();
        (self.record.replaced, self.record.outdated) = earlier.partition(|stamp| replaced.contains(stamp));
        self.record.outputs = stamps(&staged);
        self.record.diagnostics = diagnostics;
        let mut file = OutputFile::create(&self.path, &guard.overwriting())?;
        file.write(serde_json::to_string(&self.record)?)?;
        file.close()?.commit()
    }
}

impl Drop for RecordFile<'_> {
    fn drop(&mut self) {
        self.clear();
    }
}
