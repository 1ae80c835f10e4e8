//! Deletes a recording's segments when they are too old or too many.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing::{info, warn};

use super::segments::Segments;
use crate::config::Recording;

/// A file's inode, length and time of last change.
type Version = (u64, u64, i64, i64);

pub(super) struct Retention<'a> {
    config: &'a Recording,
    segments: &'a Segments<'a>,
    stream: &'a str,
    /// Whether each file is the recording's own, if it could be read. It is read again when it changes.
    known: HashMap<PathBuf, (Version, Option<bool>)>,
}

impl<'a> Retention<'a> {
    pub fn new(config: &'a Recording, segments: &'a Segments<'a>, stream: &'a str) -> Self {
        Self { config, segments, stream, known: HashMap::new() }
    }

    /// Applies the limits, to the oldest first, and never to the segment being written. An error says
    /// which file could not be deleted; the others have been.
    pub fn apply(&mut self, current: Option<&Path>) -> Result<()> {
        let Recording { max_age, max_bytes, .. } = *self.config;
        if max_age.is_none() && max_bytes.is_none() {
            return Ok(());
        }
        let (mut total, mut foreign, mut outcome) = (0, Vec::new(), Ok(()));
        let (files, before) = (self.segments.list()?, std::mem::take(&mut self.known));
        for (_, path) in files.into_iter().rev() {
            let Ok(file) = path.symlink_metadata() else { continue };
            if current == Some(&path) {
                total += file.len();
                continue;
            }
            let (version, last) =
                ((file.ino(), file.len(), file.ctime(), file.ctime_nsec()), before.get(&path));
            let own = last.and_then(|last| last.1.filter(|_| last.0 == version));
            let own = own.or_else(|| self.segments.wrote(&path).ok());
            self.known.insert(path.clone(), (version, own));
            if own != Some(true) {
                foreign.extend(last.is_none().then_some(path));
                continue;
            }
            total += file.len();
            let age = file.modified()?.elapsed().unwrap_or_default();
            let limit = match () {
                () if max_age.is_some_and(|most| age > most) => "max_age_hours",
                () if max_bytes.is_some_and(|most| total > most) => "max_megabytes",
                () => continue,
            };
            match std::fs::remove_file(&path) {
                Ok(()) => info!("{}: deleted {}, for {limit}", self.stream, path.display()),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                failed => outcome = failed.with_context(|| format!("cannot delete {}", path.display())),
            }
        }
        if let Some((oldest, others)) = foreign.split_last() {
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            warn!(
                "{}: the limits leave alone what this sink cannot prove it wrote: {}{more}",
                self.stream,
                oldest.display()
            );
        }
        outcome
    }
}
