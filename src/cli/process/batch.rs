//! Many inputs, several at once, on one set of lanes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, anyhow, bail, ensure};
use despeckle_engine::device::cpu::Cpu;
use despeckle_engine::{Lanes, Settings};
use despeckle_media::NoPicture;
use despeckle_system::interrupt::Interrupted;
use despeckle_system::{Access, interrupt};
use indicatif::ProgressBar;
use serde_json::json;

use super::batch_results::BatchResults;
use super::batch_review::BatchReview;
use super::crashes::{self, CrashHistory, PriorAttempt};
use super::item::{Item, ItemStatus, mirror_folder};
use super::item_work::ItemWork;
use super::job::Worker;
use super::outcome::Outcome;
use super::recorded_settings::RecordedSettings;
use super::records::FileStamp;
use super::{Args, listing, side_folders};
use crate::cli::{explain, note, progress};

struct Batch<'a> {
    args: &'a Args,
    settings: &'a Settings,
    work: &'a ItemWork<'a>,
    bar: ProgressBar,
}

pub(super) fn run(args: &Args, settings: &Settings) -> Result<()> {
    let (review, results) =
        (BatchReview::find(args), args.results.as_ref().map(|path| BatchResults::new(args, path)));
    let own =
        review.iter().flat_map(BatchReview::own_paths).chain(results.as_ref().map(BatchResults::own_path));
    let results_folder =
        args.results.iter().filter(|_| results.as_ref().is_some_and(|results| results.joined.is_none()));
    let side_folders = Vec::from_iter(results_folder.chain(&args.mask_out));
    side_folders.iter().try_for_each(|folder| side_folders::check(args, folder))?;
    let mut items = listing::list(args, &Vec::from_iter(own.chain(args.mask_out.clone())))?;
    ensure!(!items.is_empty(), "{}: the folder holds no file", args.inputs[0].display());
    // No input may be replaced, but each limits only who may use its own outputs.
    let guard = args.guard([]).protecting(items.iter().flat_map(|item| match item.status {
        ItemStatus::Named => item.sources(),
        _ => vec![item.input.clone()],
    }));
    items.retain(|item| args.shard.is_none_or(|shard| shard.has(&item.name)));
    let lanes = args.device.open()?;
    let index = review.iter().filter(|review| review.is_asked_for()).map(|review| &review.index);
    index
        .chain(results.iter().flat_map(|results| &results.joined))
        .try_for_each(|file| file.check(&guard))?;
    if let [folder] = &args.inputs[..]
        && folder.is_dir()
    {
        mirror_folder(folder, &args.output)?;
    }
    side_folders.iter().try_for_each(|folder| side_folders::claim(args, folder))?;
    if args.crop && args.selection.copy_rest {
        tracing::warn!(
            "warning: copies are not cropped, so labels will not fit; --json gives each output's box"
        );
    }

    let bar =
        progress::bar(&args.output, Some(items.len() as u64)).with_message(format!("{} files", items.len()));
    let recorded = RecordedSettings { text: &recorded_text(args, settings), preset: args.chain.preset() };
    let work = ItemWork { args, recorded, guard: &guard, review: review.as_ref(), results: results.as_ref() };
    let batch = Batch { args, settings, work: &work, bar };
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

    let access = |item: &Item| item.access(args, std::slice::from_ref(&item.input));
    let of_all = || guard.limited_to(items.iter().map(access).fold(Access::ANYONE, Access::and));
    review.as_ref().map_or(Ok(()), |review| review.write_index(of_all(), &items, &outcomes))?;
    results.as_ref().map_or(Ok(()), |results| results.join(of_all(), &items))?;
    let failed = outcomes.iter().filter(|outcome| outcome.is_failure()).count();
    ensure!(failed == 0, "{failed} of {} inputs failed", items.len());
    Ok(())
}

/// The settings, and the mask's stamp if there is one.
fn recorded_text(args: &Args, settings: &Settings) -> String {
    let mask = FileStamp::of(Path::new(&args.region)).filter(|_| settings.region.is_placed());
    args.settings_text(settings) + &mask.map(|mask| format!(" mask={}", json!(mask))).unwrap_or_default()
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
                PriorAttempt::Suspect => self.run_item(item, || self.work.run(item, &mut worker(), true))?,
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
                match self.run_item(item, || self.work.run(item, &mut worker, false))? {
                    Some(outcome) => outcomes.push((index, outcome)),
                    None => put_off.push((index, item)),
                }
            }
            for (index, item) in put_off {
                let outcome = self.run_item(item, || self.work.run(item, &mut worker, true))?;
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
            self.bar.suspend(|| outcome.announce(item, self.args.json))?;
            self.bar.inc(1);
        }
        crashes::end(item, outcome.as_ref());
        Ok(outcome)
    }
}

fn internal() -> anyhow::Error {
    anyhow!("an internal error stopped the work")
}
