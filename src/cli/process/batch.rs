//! Many inputs, several at once, on one set of lanes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use serde_json::json;

use super::Args;
use super::job::{Outputs, Worker};
use super::ledger::{Account, Stamp, State};
use super::listing::{self, Item, Standing};
use super::summary::Summary;
use crate::cli::{explain, note, print, progress};
use crate::device::cpu::Cpu;
use crate::media::interrupt::{self, Interrupted};
use crate::media::{Destination, Guard, Input, NoPicture, Staging, shows_pictures};
use crate::review::{self, Entry};
use crate::{Lanes, Settings};

enum Outcome {
    Done,
    UpToDate,
    Skipped(String),
    Failed(String),
}

struct Batch<'a> {
    args: &'a Args,
    settings: &'a Settings,
    /// All that decides what an output holds, but for its input.
    recipe: String,
    guard: Guard,
    bar: ProgressBar,
}

pub(super) fn run(args: &Args, settings: &Settings) -> Result<()> {
    let mut items = listing::list(args)?;
    ensure!(!items.is_empty(), "{}: the folder holds no file", args.inputs[0].display());
    let guard = args.guard(items.iter().flat_map(|item| match item.standing {
        Standing::Named => Input::find(&item.input).map_or_else(|_| Vec::new(), |input| input.sources()),
        _ => vec![item.input.clone()],
    }));
    items.retain(|item| args.shard.is_none_or(|shard| shard.has(&item.name)));
    let lanes = args.device.open()?;
    let bar =
        progress::bar(&args.output, Some(items.len() as u64)).with_message(format!("{} files", items.len()));
    let batch = Batch { args, settings, recipe: recipe(args, settings), guard, bar };
    let index = args.review.as_deref().map(|path| batch.claim_index(path)).transpose()?;

    let outcomes = batch.work_through(&items, &lanes)?;
    batch.bar.finish_and_clear();
    let count = |is: fn(&Outcome) -> bool| outcomes.iter().filter(|outcome| is(outcome)).count();
    let failed = count(|outcome| matches!(outcome, Outcome::Failed(_)));
    note(format_args!(
        "{} done, {} up to date, {} skipped, {failed} failed",
        count(|outcome| matches!(outcome, Outcome::Done)),
        count(|outcome| matches!(outcome, Outcome::UpToDate)),
        count(|outcome| matches!(outcome, Outcome::Skipped(_))),
    ));
    if let Some((path, claim)) = index {
        let entries: Vec<_> =
            items.iter().zip(outcomes).map(|(item, outcome)| batch.entry(item, outcome)).collect();
        let staging = review::index(&path, &claim.guard, &entries)?;
        claim.commit(vec![staging])?;
    }
    ensure!(failed == 0, "{failed} of {} inputs failed", items.len());
    Ok(())
}

/// The settings, and the mask's stamp if there is one.
fn recipe(args: &Args, settings: &Settings) -> String {
    let mask = Stamp::of(Path::new(&args.region)).filter(|_| settings.region.is_placed());
    args.recipe(settings) + &mask.map(|mask| format!(" mask={}", json!(mask))).unwrap_or_default()
}

/// The right to write some files.
struct Claim {
    guard: Guard,
    account: Option<Account>,
}

impl Claim {
    fn commit(mut self, stagings: Vec<Staging>) -> Result<()> {
        if let Some(account) = &mut self.account {
            account.enter(&stagings, &self.guard)?;
        }
        stagings.into_iter().try_for_each(Staging::commit)
    }
}

impl Batch<'_> {
    /// The outcomes, in the order of `items`. An error is one that ends the whole batch.
    fn work_through(&self, items: &[Item], lanes: &Lanes) -> Result<Vec<Outcome>> {
        let next = AtomicUsize::new(0);
        let work = || {
            let (mut worker, mut outcomes) = (Worker::new(self.args, self.settings, Some(lanes)), Vec::new());
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(item) = items.get(index) else { return Ok(outcomes) };
                outcomes.push((index, self.attend(item, &mut worker)?));
                self.bar.inc(1);
            }
        };
        let jobs = self.args.jobs.map_or((Cpu::cores() / 2).clamp(2, 8), |jobs| jobs.get().into());
        let shares: Result<Vec<_>> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..jobs.min(items.len())).map(|_| scope.spawn(work)).collect();
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|_| Err(internal()))).collect()
        });
        let mut outcomes: Vec<_> = shares?.into_iter().flatten().collect();
        outcomes.sort_by_key(|outcome| outcome.0);
        Ok(outcomes.into_iter().map(|outcome| outcome.1).collect())
    }

    /// Does one file, and says how it went.
    fn attend(&self, item: &Item, worker: &mut Worker<'_>) -> Result<Outcome> {
        interrupt::check()?;
        let attempt = catch_unwind(AssertUnwindSafe(|| self.process(item, worker)));
        let outcome =
            match attempt.unwrap_or_else(|_| Err(internal().context(item.input.display().to_string()))) {
                Ok(Some(summary)) => {
                    return self.bar.suspend(|| summary.announce(self.args.json)).map(|()| Outcome::Done);
                }
                Ok(None) => Outcome::UpToDate,
                Err(error) if error.is::<Interrupted>() => return Err(error),
                Err(error) => match error.downcast_ref() {
                    Some(NoPicture(why)) if item.standing != Standing::Named => Outcome::Skipped(why.clone()),
                    _ => Outcome::Failed(explain(&error)),
                },
            };
        self.bar.suspend(|| self.announce(item, &outcome)).map(|()| outcome)
    }

    fn announce(&self, item: &Item, outcome: &Outcome) -> Result<()> {
        let (status, key, value) = match outcome {
            Outcome::Done | Outcome::UpToDate => (
                "up-to-date",
                "output",
                self.args.output.join(item.output_name(self.args)).display().to_string(),
            ),
            Outcome::Skipped(why) => {
                note(format_args!("skipped {}: {why}", item.input.display()));
                ("skipped", "reason", why.clone())
            }
            Outcome::Failed(error) => {
                note(format_args!("error: {error}"));
                ("failed", "error", error.clone())
            }
        };
        let line =
            json!({ "version": 1, "status": status, "input": item.input.to_string_lossy(), key: value });
        if self.args.json { print(line) } else { Ok(()) }
    }

    /// `None` when its outputs are up to date.
    fn process(&self, item: &Item, worker: &mut Worker<'_>) -> Result<Option<Summary>> {
        let about = || item.input.display().to_string();
        match &item.standing {
            Standing::Skipped(why) => bail!(NoPicture((*why).into())),
            Standing::Failed(cause) => bail!("{}: {cause}", about()),
            Standing::Found if !shows_pictures(&item.input).with_context(about)? => {
                bail!(NoPicture("it is not a video or a picture".into()))
            }
            Standing::Found | Standing::Named => {}
        }
        let (input, name, page) = (Input::find(&item.input)?, item.output_name(self.args), self.page(item));
        let output = self.args.output.join(&name);
        let mut claim = Claim { guard: self.guard.clone(), account: None };
        // Numbered stills are too many files for one record.
        if self.args.is_archive() && item.input.exists() {
            let account = Account::new(&self.args.output, &name, &self.recipe, &input.sources());
            match account.state(&[Destination::files(&output), Vec::from_iter(page.clone())].concat()) {
                State::UpToDate => return Ok(None),
                State::Stale(why) if !self.args.overwrite => {
                    bail!("{}: {why}; --overwrite replaces it", output.display())
                }
                State::Stale(_) | State::Missing => claim = self.claim(account)?,
            }
        }
        let guard = &claim.guard;
        let outputs =
            Outputs { destination: item.destination(self.args, guard)?, review: page.as_deref(), guard };
        let (stagings, summary) = worker.process(&input, outputs)?;
        claim.commit(stagings).map(|()| Some(summary))
    }

    fn claim(&self, account: Account) -> Result<Claim> {
        Ok(Claim { guard: self.guard.overwriting().working_in(account.workshop()?), account: Some(account) })
    }

    /// Each shard has an index of its own. One that an earlier run wrote may be replaced.
    fn claim_index(&self, path: &Path) -> Result<(PathBuf, Claim)> {
        let path = self
            .args
            .shard
            .map_or(path.to_owned(), |shard| path.with_extension(format!("{}.html", shard.index)));
        let account =
            Account::new(&self.args.output, Path::new(path.file_name().unwrap_or_default()), "index", &[]);
        let is_ours = !matches!(account.state(std::slice::from_ref(&path)), State::Stale(_));
        let claim = if self.args.is_archive() && (is_ours || self.args.overwrite) {
            self.claim(account)?
        } else {
            Claim { guard: self.guard.clone(), account: None }
        };
        claim.guard.check(&path).map(|()| (path, claim))
    }

    /// For the index `review.html`, the pages are in `review-pages`.
    fn page(&self, item: &Item) -> Option<PathBuf> {
        let mut folder = self.args.review.as_ref()?.with_extension("").into_os_string();
        folder.push("-pages");
        Some(Path::new(&folder).join(&item.name).with_added_extension("html"))
    }

    fn entry(&self, item: &Item, outcome: Outcome) -> (String, Entry) {
        let entry = match outcome {
            Outcome::Done | Outcome::UpToDate => Entry::Reviewed(self.page(item).unwrap_or_default()),
            Outcome::Skipped(why) => Entry::Skipped(why),
            Outcome::Failed(error) => Entry::Failed(error),
        };
        (item.name.display().to_string(), entry)
    }
}

fn internal() -> anyhow::Error {
    anyhow!("an internal error stopped the work")
}
