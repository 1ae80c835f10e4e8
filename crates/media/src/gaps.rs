//! Describes the frames that are missing from a damaged clip, for the user.

use std::ops::Range;

use gst::ClockTime;
use itertools::Itertools;

/// How many places a message names.
const MAX_NAMED: usize = 5;

/// Names the frames at the times `lost`, which rise, in a clip that has a frame every `period`.
pub(crate) fn describe(lost: &[ClockTime], period: ClockTime) -> Option<String> {
    let spans = lost.iter().map(|&time| time..time + period);
    let spans =
        spans.coalesce(|a, b| if b.start < a.end + period / 2 { Ok(a.start..b.end) } else { Err((a, b)) });
    let frames = if lost.len() == 1 { "frame is" } else { "frames are" };
    Some(format!("{} {frames} lost, {}", lost.len(), describe_spans(spans.collect())?))
}

/// Names the longest of `spans`.
pub(crate) fn describe_spans(spans: Vec<Range<ClockTime>>) -> Option<String> {
    let rest = if spans.len() > MAX_NAMED {
        format!(", and in {} more places", spans.len() - MAX_NAMED)
    } else {
        String::new()
    };
    let longest = spans.iter().k_largest_by_key(MAX_NAMED, |span| span.end - span.start);
    let mut named = longest
        .sorted_by_key(|span| span.start)
        .map(|span| format!("from {:.2} to {:.2} s", span.start.seconds_f64(), span.end.seconds_f64()));
    (!spans.is_empty()).then(|| named.join(", ") + &rest)
}
