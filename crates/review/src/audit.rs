//! What tells a clip that went wrong from one that went well.

use despeckle_engine::RegionReport;
use serde_json::{Value, json};

/// These keep a summary short enough to be found from the end of its page.
const MOST_WARNINGS: usize = 10;
const LONGEST_WARNING: usize = 400;

/// How a whole clip went. `web/flags.js` puts it into words.
pub struct Audit {
    pub region: RegionReport,
    /// Whether it was left to `auto` to find the region.
    pub is_auto: bool,
    /// Whether the input is damaged, so that the output has only part of it.
    pub is_salvaged: bool,
    pub counts: FrameCounts,
    /// Of reading and writing. `counts` stands for those about the region.
    pub warnings: Vec<String>,
}

/// How many frames were not simply filtered within a scan area.
#[derive(Clone, Copy)]
pub struct FrameCounts {
    /// They show a screen with no scan.
    pub idle: u64,
    /// Blanking made them all black.
    pub blanked: u64,
    /// They were filtered from edge to edge, as ordinary pictures.
    pub whole: u64,
    /// `auto` hesitated over them.
    pub unsure: u64,
}

impl Audit {
    /// Its part of a page's summary.
    pub(super) fn to_json(&self) -> Value {
        let FrameCounts { idle, blanked, whole, unsure } = self.counts;
        let shortened = |warning: &String| match warning.char_indices().nth(LONGEST_WARNING) {
            Some((end, _)) => format!("{}…", &warning[..end]),
            None => warning.clone(),
        };
        let left_out = self.warnings.len().saturating_sub(MOST_WARNINGS);
        let rest = (left_out > 0).then(|| format!("and {left_out} more"));
        let warnings: Vec<_> = self.warnings.iter().take(MOST_WARNINGS).map(shortened).chain(rest).collect();
        json!({
            "region": self.region.to_json(), "auto": self.is_auto, "salvaged": self.is_salvaged,
            "idle": idle, "blanked": blanked, "whole": whole, "unsure": unsure, "warnings": warnings,
        })
    }
}
