//! What became of one file of a batch, and how that is told.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::item::Item;
use super::records::Diagnostics;
use super::summary::Summary;
use crate::cli::print;

#[derive(Serialize, Deserialize)]
pub(super) enum Outcome {
    /// It has no summary if it was done, and announced, before a crash.
    Done(#[serde(skip)] Option<Box<Summary>>),
    /// Another run made its outputs.
    Kept {
        output: String,
        diagnostics: Diagnostics,
        by_old_preset: bool,
    },
    Copied {
        output: String,
        /// Whether the copy was there already.
        is_kept: bool,
    },
    Excluded,
    Skipped(String),
    /// Its output exists, and may not be replaced.
    Refused(String),
    Failed(String),
}

impl Outcome {
    fn status(&self) -> &'static str {
        match self {
            Self::Done(_) => "done",
            Self::Kept { diagnostics: Diagnostics { salvaged: true, .. }, .. } => "salvaged",
            Self::Kept { .. } | Self::Copied { is_kept: true, .. } => "up-to-date",
            Self::Copied { .. } => "copied",
            Self::Excluded => "excluded",
            Self::Skipped(_) => "skipped",
            Self::Refused(_) | Self::Failed(_) => "failed",
        }
    }

    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Failed(_))
    }

    pub fn copied(output: &Path, is_kept: bool) -> Self {
        Self::Copied { output: output.to_string_lossy().into(), is_kept }
    }

    pub fn announce(&self, item: &Item, as_json: bool) -> Result<()> {
        let mut line =
            json!({ "version": 1, "status": self.status(), "input": item.input.to_string_lossy() });
        match self {
            Self::Done(summary) => return summary.iter().try_for_each(|summary| summary.announce(as_json)),
            Self::Kept { output, diagnostics: Diagnostics { warnings, crop, .. }, .. } => {
                warnings.iter().for_each(|warning| tracing::warn!("warning: {warning}"));
                line["output"] = json!(output);
                line["crop"] = json!(crop);
                line["warnings"] = json!(warnings);
            }
            Self::Copied { output, .. } => line["output"] = json!(output),
            Self::Excluded => {}
            Self::Skipped(why) => {
                tracing::warn!("skipped {}: {why}", item.input.display());
                line["reason"] = json!(why);
            }
            Self::Refused(error) | Self::Failed(error) => {
                tracing::error!("error: {error}");
                line["error"] = json!(error);
            }
        }
        if as_json { print(line) } else { Ok(()) }
    }

    /// How many there are of each kind, in words.
    pub fn count(outcomes: &[Self]) -> String {
        let count = |status: &str| outcomes.iter().filter(|outcome| outcome.status() == status).count();
        let [done, current, skipped, failed] = ["done", "up-to-date", "skipped", "failed"].map(count);
        let rarer = [("salvaged", "salvaged earlier"), ("copied", "copied"), ("excluded", "excluded")];
        let rarer: String = rarer
            .into_iter()
            .filter(|(status, _)| count(status) > 0)
            .map(|(status, words)| format!("{} {words}, ", count(status)))
            .collect();
        format!("{done} done, {current} up to date, {rarer}{skipped} skipped, {failed} failed")
    }
}
