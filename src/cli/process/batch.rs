//! Many inputs, several at once, on one set of lanes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow, bail, ensure};
use despeckle_engine::device::cpu::Cpu;
use despeckle_engine::{Lanes, Settings};
use despeckle_media::{Destination, Input, NoPicture, shows_pictures};
use despeckle_review as review;
use despeckle_review::Entry;
use despeckle_system::interrupt::Interrupted;
use despeckle_system::{Access, OverwriteGuard, Staging, interrupt};
use indicatif::ProgressBar;
use serde_json::json;

use super::Args;
use super::crashes::{self, CrashHistory, PriorAttempt};
use super::job::{Outputs, Worker};
use super::listing::{self, Item, ItemStatus};
use super::outcome::Outcome;
use super::recorded_settings::RecordedSettings;
use super::records::{Diagnostics, FileStamp, RecordFile, State};
use super::review::PagePlace;
use crate::cli::{explain, note, progress};

struct Batch<'a> {
    args: &'a Args,
    settings: &'a Settings,
    recorded: RecordedSettings<'a>,
    guard: OverwriteGuard,
    bar: ProgressBar,
}

pub(super) fn run(args: &Args, settings: &Settings) -> Result<()> {
    let mut items = listing::list(args)?;
    ensure!(!items.is_empty(), "{}: the folder holds no file", args.inputs[0].display());
    // No input may be replaced, but each limits only who may use its own outputs.
    let guard = args.guard([]).protecting(items.iter().flat_map(|item| match item.status {
        ItemStatus::Named => Input::find(&item.input).map_or_else(|_| Vec::new(), |input| input.sources()),
        _ => vec![item.input.clone()],
    }));
    items.retain(|item| args.shard.is_none_or(|shard| shard.has(&item.name)));
    let lanes = args.device.open()?;
    let bar =
        progress::bar(&args.output, Some(items.len() as u64)).with_message(format!("{} files", items.len()));
    let recorded = RecordedSettings { text: &recorded_text(args, settings), preset: args.chain.preset() };
    let batch = Batch { args, settings, recorded, guard, bar };
    let index = args.review.as_deref().map(|path| batch.place_index(path)).transpose()?;
    if let [folder] = &args.inputs[..]
        && folder.is_dir()
    {
        listing::mirror_folder(folder, &args.output)?;
    }

    let outcomes = batch.work_through(&items, &lanes)?;
    batch.bar.finish_and_clear();
    let has_old = outcomes.iter().any(|outcome| matches!(outcome, Outcome::Kept { by_old_preset: true, .. }));
    if let Some(preset) = recorded.preset.filter(|_| has_old) {
        note(format_args!(
            "the preset {preset} has changed since files here were made. They count as up to date; \
             run again with --overwrite to make them anew"
        ));
    }
    note(Outcome::count(&outcomes));
    let failed = outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Failed(_))).count();
    index.map_or(Ok(()), |path| batch.write_index(&path, &items, outcomes))?;
    ensure!(failed == 0, "{failed} of {} inputs failed", items.len());
    Ok(())
}

/// The settings, and the mask's stamp if there is one.
fn recorded_text(args: &Args, settings: &Settings) -> String {
    let mask = FileStamp::of(Path::new(&args.region)).filter(|_| settings.region.is_placed());
    args.settings_text(settings) + &mask.map(|mask| format!(" mask={}", json!(mask))).unwrap_or_default()
}

/// The right to write some files.
struct WritePermit<'a> {
    guard: OverwriteGuard,
    record_file: Option<RecordFile<'a>>,
}

impl<'a> WritePermit<'a> {
    /// `record_file` holds its lock, and has shown that the files may be replaced.
    fn new(guard: &OverwriteGuard, record_file: RecordFile<'a>) -> Result<Self> {
        Ok(Self {
            guard: guard.overwriting().working_in(record_file.work_folder()?),
            record_file: Some(record_file),
        })
    }

    fn commit(mut self, stagings: Vec<Staging>, diagnostics: Diagnostics) -> Result<()> {
        if let Some(record_file) = &mut self.record_file {
            record_file.write(&stagings, diagnostics, &self.guard)?;
        }
        stagings.into_iter().try_for_each(Staging::commit)
    }
}

impl Batch<'_> {
    /// The outcomes, in the order of `items`. An error is one that ends the whole batch.
    fn work_through(&self, items: &[Item], lanes: &Lanes) -> Result<Vec<Outcome>> {
        let (history, mut outcomes, mut fresh) = (CrashHistory::read()?, Vec::new(), Vec::new());
        let worker = || Worker::new(self.args, self.settings, Some(lanes));
        for (index, item) in items.iter().enumerate() {
            let outcome = match history.of(item) {
                PriorAttempt::Untried => {
                    fresh.push((index, item));
                    continue;
                }
                PriorAttempt::Ended(outcome) => Some(outcome),
                PriorAttempt::Suspect => self.run_item(item, || self.process(item, &mut worker(), true))?,
                PriorAttempt::Fatal(cause) => {
                    self.run_item(item, || bail!("{}: {cause}", item.input.display()))?
                }
            };
            outcomes.extend(outcome.map(|outcome| (index, outcome)));
        }
        self.bar.set_position(outcomes.len() as u64);

        let next = AtomicUsize::new(0);
        let work = || {
            let (mut worker, mut outcomes, mut put_off) = (worker(), Vec::new(), Vec::new());
            while let Some(&(index, item)) = fresh.get(next.fetch_add(1, Ordering::Relaxed)) {
                match self.run_item(item, || self.process(item, &mut worker, false))? {
                    Some(outcome) => outcomes.push((index, outcome)),
                    None => put_off.push((index, item)),
                }
            }
            for (index, item) in put_off {
                let outcome = self.run_item(item, || self.process(item, &mut worker, true))?;
                outcomes.extend(outcome.map(|outcome| (index, outcome)));
            }
            Ok(outcomes)
        };
        let jobs = self.args.jobs.map_or((Cpu::cores() / 2).clamp(2, 8), |jobs| jobs.get().into());
        let shares: Result<Vec<_>> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..jobs.min(fresh.len())).map(|_| scope.spawn(work)).collect();
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|_| Err(internal()))).collect()
        });
        outcomes.extend(shares?.into_iter().flatten());
        outcomes.sort_by_key(|outcome| outcome.0);
        Ok(outcomes.into_iter().map(|outcome| outcome.1).collect())
    }

    /// Does the `work` on one file, and says how it went.
    fn run_item(
        &self,
        item: &Item,
        work: impl FnOnce() -> Result<Option<Outcome>>,
    ) -> Result<Option<Outcome>> {
        interrupt::check()?;
        crashes::begin(item);
        let attempt = catch_unwind(AssertUnwindSafe(work));
        let outcome =
            match attempt.unwrap_or_else(|_| Err(internal().context(item.input.display().to_string()))) {
                Ok(outcome) => outcome,
                Err(error) if error.is::<Interrupted>() => return Err(error),
                Err(error) => Some(match error.downcast_ref() {
                    Some(NoPicture(why)) if item.status != ItemStatus::Named => Outcome::Skipped(why.clone()),
                    _ => Outcome::Failed(explain(&error)),
                }),
            };
        if let Some(outcome) = &outcome {
            self.bar.suspend(|| outcome.announce(item, self.args))?;
            self.bar.inc(1);
        }
        crashes::end(item, outcome.as_ref());
        Ok(outcome)
    }

    /// `None` if another run is at work on the file, unless we are to `wait` for that.
    fn process(&self, item: &Item, worker: &mut Worker<'_>, wait: bool) -> Result<Option<Outcome>> {
        let about = || item.input.display().to_string();
        match &item.status {
            ItemStatus::Skipped(why) => bail!(NoPicture((*why).into())),
            ItemStatus::Failed(cause) => bail!("{}: {cause}", about()),
            ItemStatus::Found if !shows_pictures(&item.input).with_context(about)? => {
                bail!(NoPicture("it is not a video or a picture".into()))
            }
            ItemStatus::Found | ItemStatus::Named => {}
        }
        let (input, name, page) = (Input::find(&item.input)?, item.output_name(self.args), self.page(item));
        let (output, sources) = (self.args.output.join(&name), input.sources());
        let mut permit =
            WritePermit { guard: self.guard.limited_to(item.access(self.args, &sources)), record_file: None };
        // Numbered stills are too many files for one record.
        if self.args.is_archive() && item.input.exists() {
            let mut record_file = RecordFile::new(&self.args.output, &name, self.recorded, &sources);
            let files = [Destination::files(&output), Vec::from_iter(page.clone())].concat();
            let mut state = record_file.state(&files, !self.args.overwrite);
            if !matches!(state, State::Finished { .. }) {
                if wait {
                    record_file.wait_for_lock()?;
                } else if !record_file.try_lock()? {
                    return Ok(None);
                }
                state = record_file.state(&files, !self.args.overwrite);
            }
            match state {
                State::Finished { diagnostics, by_old_preset } => {
                    ensure!(
                        !diagnostics.salvaged || self.args.media.salvage,
                        "{}: it is damaged, and {} has only what could be read; --salvage accepts that",
                        about(),
                        output.display()
                    );
                    return Ok(Some(Outcome::Kept { diagnostics, by_old_preset }));
                }
                State::Stale(why) if !self.args.overwrite => {
                    bail!("{}: {why}; --overwrite replaces it", output.display())
                }
                _ => permit = WritePermit::new(&permit.guard, record_file)?,
            }
        }
        let guard = &permit.guard;
        let index = self.args.review.as_deref().map(|path| self.index_path(path));
        let outputs = Outputs {
            destination: item.destination(self.args, guard)?,
            review: page.as_deref().map(|page| PagePlace { page, index: index.as_deref() }),
            guard,
        };
        let (stagings, summary) = worker.process(&input, outputs)?;
        item.mirror_folders(self.args)?;
        permit.commit(stagings, summary.diagnostics.clone())?;
        Ok(Some(Outcome::Done(Some(Box::new(summary)))))
    }

    /// Each shard has an index of its own.
    fn index_path(&self, path: &Path) -> PathBuf {
        self.args.shard.map_or(path.to_owned(), |shard| path.with_extension(format!("{}.html", shard.index)))
    }

    /// An index that may not be replaced is refused before any work.
    fn place_index(&self, path: &Path) -> Result<PathBuf> {
        let path = self.index_path(path);
        let guard =
            if self.index_record_file(&path).is_some() { &self.guard.overwriting() } else { &self.guard };
        guard.check(&path).map(|()| path)
    }

    /// `None` unless the run keeps records, and an index that is there is ours or may be replaced.
    fn index_record_file(&self, path: &Path) -> Option<RecordFile<'static>> {
        let name = Path::new(path.file_name().unwrap_or_default());
        let record_file =
            RecordFile::new(&self.args.output, name, RecordedSettings { text: "index", preset: None }, &[]);
        let is_ours = !matches!(record_file.state(&[path.to_owned()], true), State::Stale(_));
        (self.args.is_archive() && (is_ours || self.args.overwrite)).then_some(record_file)
    }

    fn write_index(&self, path: &Path, items: &[Item], outcomes: Vec<Outcome>) -> Result<()> {
        let access = |item: &Item| item.access(self.args, std::slice::from_ref(&item.input));
        let guard = self.guard.limited_to(items.iter().map(access).fold(Access::ANYONE, Access::and));
        let permit = match self.index_record_file(path) {
            Some(mut record_file) => {
                record_file.wait_for_lock().and_then(|()| WritePermit::new(&guard, record_file))?
            }
            None => WritePermit { guard, record_file: None },
        };
        let entries: Vec<_> =
            items.iter().zip(outcomes).map(|(item, outcome)| self.entry(item, outcome)).collect();
        let staging = review::index(path, &permit.guard, &entries)?;
        permit.commit(vec![staging], Diagnostics::default())
    }

    /// For the index `review.html`, the pages are in `review-pages`.
    fn page(&self, item: &Item) -> Option<PathBuf> {
        let mut folder = self.args.review.as_ref()?.with_extension("").into_os_string();
        folder.push("-pages");
        Some(Path::new(&folder).join(&item.name).with_added_extension("html"))
    }

    fn entry(&self, item: &Item, outcome: Outcome) -> (String, Entry) {
        let entry = match outcome {
            Outcome::Done(_) | Outcome::Kept { .. } => Entry::Reviewed(self.page(item).unwrap_or_default()),
            Outcome::Skipped(why) => Entry::Skipped(why),
            Outcome::Failed(error) => Entry::Failed(error),
        };
        (item.name.display().to_string(), entry)
    }
}

fn internal() -> anyhow::Error {
    anyhow!("an internal error stopped the work")
}
