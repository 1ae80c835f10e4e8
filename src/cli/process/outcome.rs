//! What became of one file of a batch, and how that is told.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Args;
use super::listing::Item;
use super::records::Diagnostics;
use super::summary::Summary;
use crate::cli::print;

#[derive(Serialize, Deserialize)]
pub(super) enum Outcome {
    /// It has no summary if it was done, and announced, before a crash.
    Done(#[serde(skip)] Option<Box<Summary>>),
    /// Another run made its outputs.
    Kept {
        #[serde(rename = "diagnostics")]
        diagnostics: Diagnostics,
        by_old_preset: bool,
    },
    Skipped(String),
    Failed(String),
}

impl Outcome {
    fn status(&self) -> &'static str {
        match self {
            Self::Done(_) => "done",
            Self::Kept { diagnostics: Diagnostics { salvaged: false, .. }, .. } => "up-to-date",
            Self::Kept { .. } => "salvaged",
            Self::Skipped(_) => "skipped",
            Self::Failed(_) => "failed",
        }
    }

    pub fn announce(&self, item: &Item, args: &Args) -> Result<()> {
        let mut line =
            json!({ "version": 1, "status": self.status(), "input": item.input.to_string_lossy() });
        match self {
            Self::Done(summary) => return summary.iter().try_for_each(|summary| summary.announce(args.json)),
            Self::Kept { diagnostics: Diagnostics { warnings, .. }, .. } => {
                warnings.iter().for_each(|warning| tracing::warn!("warning: {warning}"));
                line["output"] = args.output.join(item.output_name(args)).to_string_lossy().into();
                line["warnings"] = json!(warnings);
            }
            Self::Skipped(why) => {
                tracing::warn!("skipped {}: {why}", item.input.display());
                line["reason"] = json!(why);
            }
            Self::Failed(error) => {
                tracing::error!("error: {error}");
                line["error"] = json!(error);
            }
        }
        if args.json { print(line) } else { Ok(()) }
    }

    /// How many there are of each kind, in words.
    pub fn count(outcomes: &[Self]) -> String {
        let [done, current, salvaged, skipped, failed] =
            ["done", "up-to-date", "salvaged", "skipped", "failed"]
                .map(|status| outcomes.iter().filter(|outcome| outcome.status() == status).count());
        let salvaged = if salvaged > 0 { format!("{salvaged} salvaged earlier, ") } else { String::new() };
        format!("{done} done, {current} up to date, {salvaged}{skipped} skipped, {failed} failed")
    }
}
