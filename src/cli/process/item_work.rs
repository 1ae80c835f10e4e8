//! What is done with one file of a batch: it is filtered or copied, unless its outputs are up to date.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use despeckle_media::{Destination, Input, NoPicture, shows_pictures};
use despeckle_system::OverwriteGuard;
use despeckle_system::pattern::{Pattern, has_extension};

use super::batch_results::BatchResults;
use super::batch_review::BatchReview;
use super::item::{Item, ItemStatus};
use super::job::{Outputs, Worker};
use super::naming::{OutputName, numbered};
use super::outcome::Outcome;
use super::permit::WritePermit;
use super::recorded_settings::RecordedSettings;
use super::records::{ExpectedFiles, RecordFile, State};
use super::review::PagePlace;
use super::{Args, copy};

pub(super) struct ItemWork<'a> {
    pub args: &'a Args,
    pub recorded: RecordedSettings<'a>,
    pub guard: &'a OverwriteGuard,
    pub review: Option<&'a BatchReview<'a>>,
    pub results: Option<&'a BatchResults<'a>>,
}

/// Where all that is made of one input goes.
struct Places {
    name: OutputName,
    output: PathBuf,
    mask: Option<PathBuf>,
    results: Option<PathBuf>,
    page: Option<PathBuf>,
}

impl Places {
    /// A page that was not asked for is no reason to filter a file again.
    fn expected(&self, wants_page: bool) -> ExpectedFiles {
        let mut expected = ExpectedFiles::default();
        for pictures in [&self.output].into_iter().chain(&self.mask) {
            match Pattern::parse(pictures).filter(|_| self.name.is_folder()) {
                Some(pattern) => expected.stills.push(pattern),
                None => expected.files.extend(Destination::files(pictures)),
            }
        }
        let page = self.page.clone().filter(|_| wants_page);
        expected.replaceable.extend(page.clone().filter(|page| despeckle_review::is_page(page)));
        expected.files.extend(self.results.clone().into_iter().chain(page));
        expected
    }
}

/// What an archive's record says is to be done.
enum Claim<'a> {
    /// With the files that earlier runs made.
    Write(Box<WritePermit<'a>>, HashSet<PathBuf>),
    Settled(Outcome),
    /// Another run is at work on the file.
    Busy,
}

impl ItemWork<'_> {
    /// `None` if another run is at work on the file, unless we are to `wait` for that.
    pub fn run(&self, item: &Item, worker: &mut Worker<'_>, wait: bool) -> Result<Option<Outcome>> {
        let (about, copy_rest) = (|| item.input.display().to_string(), self.args.selection.copy_rest);
        let filtered = match &item.status {
            ItemStatus::Skipped(why) => bail!(NoPicture((*why).into())),
            ItemStatus::Failed(cause) => bail!("{}: {cause}", about()),
            ItemStatus::Excluded if copy_rest => return self.copy(item).map(Some),
            ItemStatus::Excluded => return Ok(Some(Outcome::Excluded)),
            ItemStatus::Found if !shows_pictures(&item.input).with_context(about)? => {
                Err(NoPicture("it is not a video or a picture".into()).into())
            }
            ItemStatus::Found | ItemStatus::Named => self.filter(item, worker, wait),
        };
        match filtered {
            Err(error) if error.is::<NoPicture>() && copy_rest && item.status == ItemStatus::Found => {
                self.copy(item).map(Some)
            }
            filtered => filtered,
        }
    }

    fn filter(&self, item: &Item, worker: &mut Worker<'_>, wait: bool) -> Result<Option<Outcome>> {
        let (input, places) = (Input::find(&item.input)?, self.places(item));
        let sources = input.sources();
        let guard = self.guard.limited_to(item.access(self.args, &sources));
        // Numbered stills are too many inputs for one record.
        let (permit, own) = if self.args.is_archive() && item.input.exists() {
            match self.claim(item, &places, &sources, &guard, wait)? {
                Claim::Write(permit, own) => (*permit, own),
                Claim::Settled(outcome) => return Ok(Some(outcome)),
                Claim::Busy => return Ok(None),
            }
        } else if let Err(refusal) = guard.check(&places.output) {
            return Ok(Some(Outcome::Refused(refusal.to_string())));
        } else {
            (WritePermit::plain(guard), HashSet::new())
        };
        let guard = &permit.guard;
        let mask = |path: &Path| match places.name.is_folder() {
            true => Destination::new(path, guard).map(|mask| mask.replacing(own.clone())),
            false => Destination::mirroring(path, false, guard),
        };
        let index = self.review.map(|review| review.index.path.as_path());
        let outputs = Outputs {
            destination: item.destination(&places.name, self.args, guard)?.replacing(own.clone()),
            mask: places.mask.as_deref().map(mask).transpose()?,
            results: places.results.as_deref(),
            review: places.page.as_deref().map(|page| PagePlace { page, index }),
            guard,
        };
        let (stagings, summary) = worker.process(&input, outputs)?;
        item.mirror_folders(self.args)?;
        permit.commit(stagings, summary.diagnostics.clone())?;
        Ok(Some(Outcome::Done(Some(Box::new(summary)))))
    }

    fn places(&self, item: &Item) -> Places {
        let name = item.output_name(self.args);
        let mask = self.args.mask_out.as_ref().map(|folder| match () {
            () if name.is_folder() => numbered(&folder.join(&name.place), "png"),
            () if has_extension(&item.name, &["png"]) => folder.join(&item.name),
            () => folder.join(&item.name).with_added_extension("png"),
        });
        Places {
            output: name.path(self.args),
            name,
            mask,
            results: self.results.map(|results| results.file(item)),
            page: self.review.and_then(|review| review.page(item)),
        }
    }

    fn claim(
        &self,
        item: &Item,
        places: &Places,
        sources: &[PathBuf],
        guard: &OverwriteGuard,
        wait: bool,
    ) -> Result<Claim<'_>> {
        let (args, output) = (self.args, places.output.display());
        let mut record_file = RecordFile::new(&args.output, &places.name.key(args), self.recorded, sources);
        let mut expected = places.expected(args.review.is_some());
        // An earlier run may have copied the file, and nothing is lost with a copy.
        if args.selection.copy_rest && copy::is_copy(&item.input, &places.output) {
            expected.replaceable.push(places.output.clone());
        }
        let mut state = record_file.state(&expected, !args.overwrite);
        if !matches!(state, State::Finished { .. }) {
            if wait {
                record_file.wait_for_lock()?;
            } else if !record_file.try_lock()? {
                return Ok(Claim::Busy);
            }
            state = record_file.state(&expected, !args.overwrite);
        }
        Ok(Claim::Settled(match state {
            State::Finished { diagnostics, .. } if diagnostics.salvaged && !args.media.salvage => {
                Outcome::Refused(format!(
                    "{}: it is damaged, and {output} has only what could be read; --salvage accepts that",
                    item.input.display()
                ))
            }
            State::Finished { diagnostics, by_old_preset } => {
                Outcome::Kept { output: output.to_string(), diagnostics, by_old_preset }
            }
            State::Stale(why) if !args.overwrite => {
                Outcome::Refused(format!("{why}; --overwrite replaces it"))
            }
            _ => {
                let own = record_file.own(&expected);
                return Ok(Claim::Write(WritePermit::recorded(guard, record_file)?.into(), own));
            }
        }))
    }

    fn copy(&self, item: &Item) -> Result<Outcome> {
        let output = self.args.output.join(&item.name);
        let is_there = || copy::is_copy(&item.input, &output);
        if is_there() {
            return Ok(Outcome::copied(&output, true));
        }
        // The lock keeps other runs away, and its folder is cleared after a kill.
        let mut record_file = RecordFile::new(&self.args.output, &item.name, self.recorded, &[]);
        record_file.wait_for_lock()?;
        if is_there() {
            return Ok(Outcome::copied(&output, true));
        }
        let access = item.access(self.args, std::slice::from_ref(&item.input));
        let guard = self.guard.limited_to(access).working_in(record_file.work_folder()?);
        let staging = copy::stage(&item.input, &output, &guard)?;
        item.mirror_folders(self.args)?;
        staging.commit().map(|()| Outcome::copied(&output, false))
    }
}
