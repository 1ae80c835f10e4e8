//! `--results` for a batch: a file for each input, or one file that is joined from those.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use despeckle_system::pattern::has_extension;
use despeckle_system::{OutputFile, OverwriteGuard};

use super::Args;
use super::item::Item;
use super::permit::BatchFile;
use super::records::{self, Diagnostics};
use super::shard::digest;

pub(super) struct BatchResults<'a> {
    /// Where each input's own file goes.
    folder: PathBuf,
    /// The one file, if that is what was asked for.
    pub joined: Option<BatchFile<'a>>,
    /// An archive keeps the parts for its next run, and no other batch does.
    has_temporary_parts: bool,
}

impl<'a> BatchResults<'a> {
    pub fn new(args: &'a Args, path: &Path) -> Self {
        if path.is_dir() || !has_extension(path, &["jsonl", "ndjson", "json"]) {
            return Self { folder: path.to_owned(), joined: None, has_temporary_parts: false };
        }
        let joined = BatchFile::new(args, path, "results");
        let folder = if args.is_archive() {
            let name = Path::new(joined.path.file_name().unwrap_or_default());
            args.output.join(records::FOLDER).join(format!("{:016x}.parts", digest(name)))
        } else {
            // The supervisor outlives a crash, so the batch that goes on finds the parts again.
            args.output.join(format!(".despeckle-results-{}", std::os::unix::process::parent_id()))
        };
        Self { folder, joined: Some(joined), has_temporary_parts: !args.is_archive() }
    }

    pub fn own_path(&self) -> PathBuf {
        self.joined.as_ref().map_or(&self.folder, |joined| &joined.path).clone()
    }

    pub fn file(&self, item: &Item) -> PathBuf {
        match self.joined {
            Some(_) => self.folder.join(format!("{:016x}.jsonl", digest(&item.name))),
            None => self.folder.join(&item.name).with_added_extension("jsonl"),
        }
    }

    /// The lines of `items` come in their order, and then those of other inputs that the archive has.
    pub fn join(&self, guard: OverwriteGuard, items: &[Item]) -> Result<()> {
        let Some(joined) = &self.joined else { return Ok(()) };
        let permit = joined.permit(guard)?;
        let mut file = OutputFile::create(&joined.path, &permit.guard)?;
        let entries = self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut others: BTreeSet<_> = entries.filter(|part| has_extension(part, &["jsonl"])).collect();
        let ours: Vec<_> = items.iter().filter_map(|item| others.take(&self.file(item))).collect();
        for part in ours.into_iter().chain(others) {
            File::open(part)
                .and_then(|mut part| std::io::copy(&mut part, file.bytes()))
                .with_context(|| joined.path.display().to_string())?;
        }
        permit.commit(vec![file.close()?], Diagnostics::default())
    }
}

impl Drop for BatchResults<'_> {
    fn drop(&mut self) {
        if self.has_temporary_parts {
            // What cannot be removed only takes up room.
            let _ = std::fs::remove_dir_all(&self.folder);
        }
    }
}
