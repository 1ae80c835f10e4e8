//! Lets a batch go on after a crash, and find the file that caused it. Each file that was in work is
//! tried again alone, and the one that crashes then has failed.

use std::collections::HashMap;

use anyhow::Result;
use despeckle_system::journal;
use despeckle_system::journal::Entry;
use serde::Deserialize;
use serde_json::{Value, json};

use super::item::Item;
use super::outcome::Outcome;
use super::shard::digest;

/// How a file fared before the last crash.
pub(super) enum PriorAttempt<'a> {
    Untried,
    Ended(Outcome),
    /// It was in work, perhaps beside others.
    Suspect,
    /// It crashed the work alone, for this reason.
    Fatal(&'a str),
}

#[derive(Default)]
struct Attempts {
    is_in_work: bool,
    crashes: Vec<String>,
    outcome: Value,
}

pub(super) struct CrashHistory(HashMap<u64, Attempts>);

impl CrashHistory {
    pub fn read() -> Result<Self> {
        let mut files = HashMap::<u64, Attempts>::new();
        for entry in journal::entries()? {
            match entry {
                Entry::Began(key) => files.entry(key).or_default().is_in_work = true,
                Entry::Ended(key, outcome) => {
                    drop(files.insert(key, Attempts { outcome, ..Attempts::default() }))
                }
                Entry::Crashed(cause) => {
                    for file in files.values_mut().filter(|file| file.is_in_work) {
                        file.is_in_work = false;
                        file.crashes.push(cause.clone());
                    }
                }
                Entry::WorkFolder(_) | Entry::Reading(_) => {}
            }
        }
        Ok(Self(files))
    }

    pub fn of(&self, item: &Item) -> PriorAttempt<'_> {
        let Some(attempts) = self.0.get(&key(item)) else { return PriorAttempt::Untried };
        match &attempts.crashes[..] {
            [] => Outcome::deserialize(&attempts.outcome).map_or(PriorAttempt::Untried, PriorAttempt::Ended),
            [_] => PriorAttempt::Suspect,
            [.., cause] => PriorAttempt::Fatal(cause),
        }
    }

    /// Runs `open` on a file while the batch is listed. Nothing else is in work then, so one crash
    /// is proof, and the error is its cause.
    pub fn probe<T>(&self, item: &Item, open: impl FnOnce() -> T) -> Result<T, &str> {
        // Under the file's own key, each new listing would wipe out how its work went.
        let key = !key(item);
        if let Some(cause) = self.0.get(&key).and_then(|attempts| attempts.crashes.last()) {
            return Err(cause);
        }
        journal::add(&Entry::Began(key));
        let found = open();
        journal::add(&Entry::Ended(key, Value::Null));
        Ok(found)
    }
}

fn key(item: &Item) -> u64 {
    digest(&item.input.join(&item.name))
}

pub(super) fn begin(item: &Item) {
    journal::add(&Entry::Began(key(item)));
}

/// Without an outcome, the file was put off.
pub(super) fn end(item: &Item, outcome: Option<&Outcome>) {
    journal::add(&Entry::Ended(key(item), json!(outcome)));
}
