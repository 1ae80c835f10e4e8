//! The files of one recording: their names, and their removal when they are too old or too many.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::daemon::config::Recording;
use crate::media::pattern::{Pattern, folder_of};

/// As in 20261225143000.
const TIME_DIGITS: usize = 14;

pub(super) struct Segments<'a> {
    config: &'a Recording,
    pattern: Pattern,
    /// Whether the user's own pattern numbers them. Otherwise a segment is named for its start.
    counted: bool,
}

impl<'a> Segments<'a> {
    pub fn new(config: &'a Recording) -> Result<Self> {
        let folder = folder_of(&config.path);
        std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
        let own = Pattern::parse(&config.path);
        let counted = own.is_some();
        let pattern =
            own.or_else(|| Pattern::numbering(&config.path, TIME_DIGITS)).context("the name is not UTF-8")?;
        Ok(Self { config, pattern, counted })
    }

    /// Makes a new, empty file. No file that exists is ever written to.
    pub fn create(&self) -> Result<PathBuf> {
        std::fs::create_dir_all(folder_of(&self.config.path))?;
        let mut number = match self.counted {
            true => self.pattern.existing()?.last().map_or(0, |last| last.0 + 1),
            false => gst::glib::DateTime::now_utc()?.format("%Y%m%d%H%M%S")?.parse()?,
        };
        loop {
            let path = folder_of(&self.config.path).join(self.pattern.name(number));
            match std::fs::File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                created => return Ok(created.map(|_| path)?),
            }
        }
    }

    /// Applies the limits, the oldest first. Only files with this recording's names are touched,
    /// and never the one being written.
    pub fn prune(&self, current: Option<&Path>) -> Result<()> {
        let Recording { max_age, max_bytes, .. } = *self.config;
        if max_age.is_none() && max_bytes.is_none() {
            return Ok(());
        }
        let mut total = 0;
        for (_, path) in self.pattern.existing()?.into_iter().rev() {
            let Some(file) = path.symlink_metadata().ok().filter(|file| file.is_file()) else { continue };
            total += file.len();
            let age = file.modified()?.elapsed().unwrap_or_default();
            let over = max_bytes.is_some_and(|most| total > most) || max_age.is_some_and(|most| age > most);
            if over && current != Some(&path) {
                std::fs::remove_file(&path).with_context(|| path.display().to_string())?;
            }
        }
        Ok(())
    }
}
