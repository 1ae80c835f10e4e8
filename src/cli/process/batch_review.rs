//! `--review` for a batch: where the pages go, and the index of them.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::Result;
use despeckle_review::{Entry, EntryState};
use despeckle_system::pattern::folder_of;
use despeckle_system::{OutputFile, OverwriteGuard};

use super::Args;
use super::item::Item;
use super::outcome::Outcome;
use super::permit::BatchFile;
use super::records::{self, Diagnostics};
use super::shard::digest;

pub(super) struct BatchReview<'a> {
    args: &'a Args,
    /// The index as the user named it, before a shard's number.
    named: PathBuf,
    pub index: BatchFile<'a>,
}

impl<'a> BatchReview<'a> {
    /// Without `--review`, it is the archive's last one, whose pages must keep up with their outputs.
    pub fn find(args: &'a Args) -> Option<Self> {
        let remembered = || {
            let path = OsString::from_vec(std::fs::read(memory(args)).ok().filter(|_| args.is_archive())?);
            let path = args.output.join(path);
            Some(folder_of(&path).canonicalize().ok()?.join(path.file_name()?))
        };
        let named = args.review.clone().or_else(remembered)?;
        Some(Self { args, index: BatchFile::new(args, &named, "index"), named })
    }

    pub fn is_asked_for(&self) -> bool {
        self.args.review.is_some()
    }

    pub fn own_paths(&self) -> [PathBuf; 3] {
        [self.named.clone(), self.index.path.clone(), self.pages()]
    }

    /// For the index `review.html`, it is `review-pages`.
    fn pages(&self) -> PathBuf {
        let mut folder = self.named.with_extension("").into_os_string();
        folder.push("-pages");
        folder.into()
    }

    /// `None` if none is asked for, and it has none that could go stale.
    pub fn page(&self, item: &Item) -> Option<PathBuf> {
        let page = self.pages().join(&item.name).with_added_extension("html");
        (self.is_asked_for() || despeckle_review::is_page(&page)).then_some(page)
    }

    /// Brings the index up to date with what became of `items`.
    pub fn write_index(&self, guard: OverwriteGuard, items: &[Item], outcomes: &[Outcome]) -> Result<()> {
        let is_remade = |(item, outcome)| matches!(outcome, &Outcome::Done(_)) && self.page(item).is_some();
        let is_outdated = || self.index.path.exists() && items.iter().zip(outcomes).any(is_remade);
        if !(self.is_asked_for() || is_outdated() && self.index.is_ours()) {
            return Ok(());
        }
        let permit = self.index.permit(guard)?;
        let entries = items.iter().zip(outcomes).filter_map(|(item, outcome)| self.entry(item, outcome));
        let mut stagings = vec![despeckle_review::index(&self.index.path, &permit.guard, entries)?];
        if self.is_asked_for() && self.args.is_archive() {
            std::fs::create_dir_all(folder_of(&self.named))?;
            let named =
                folder_of(&self.named).canonicalize()?.join(self.named.file_name().unwrap_or_default());
            let relative = pathdiff::diff_paths(&named, self.args.output.canonicalize()?).unwrap_or(named);
            let mut file = OutputFile::create(&memory(self.args), &permit.guard)?;
            file.bytes().write_all(relative.as_os_str().as_encoded_bytes())?;
            stagings.push(file.close()?);
        }
        permit.commit(stagings, Diagnostics::default())
    }

    fn entry(&self, item: &Item, outcome: &Outcome) -> Option<Entry> {
        let state = match outcome {
            Outcome::Done(_) => EntryState::Reviewed(self.page(item)?),
            _ if !self.is_asked_for() => return None,
            Outcome::Kept { .. } => EntryState::Reviewed(self.page(item)?),
            Outcome::Copied { .. } | Outcome::Excluded => return None,
            Outcome::Skipped(why) => EntryState::Skipped(why.clone()),
            Outcome::Refused(why) => EntryState::Refused(why.clone()),
            Outcome::Failed(error) => EntryState::Failed(error.clone()),
        };
        let folder = folder_of(&item.input).canonicalize().unwrap_or_default();
        Some(Entry {
            name: item.name.display().to_string(),
            source: format!("{:016x}", digest(&folder)),
            state,
        })
    }
}

/// The file that holds the path of the archive's index, from the output folder.
fn memory(args: &Args) -> PathBuf {
    args.output.join(records::FOLDER).join("review")
}
