//! The fields that Plus gives each frame of a sweep, as in `Seq_Frame0007_Timestamp`.

use std::collections::HashMap;

use gst::ClockTime;

use super::header::{Header, field};

/// The frame that a key belongs to, and the rest of the key.
fn split(key: &str) -> Option<(usize, &str)> {
    let (frame, name) = key.strip_prefix("Seq_Frame")?.split_once('_')?;
    Some((frame.parse().ok()?, name))
}

pub(super) fn is_one(header: &Header) -> bool {
    header.size.len() > 2 && header.fields.iter().any(|field| split(&field.0).is_some())
}

/// Each frame's time since the first, if all have one. A time that does not rise is put just after
/// the one before it.
pub(super) fn times(header: &Header) -> Option<Vec<ClockTime>> {
    let stamp = |(key, value): &(String, String)| match split(key)? {
        (frame, "Timestamp") => Some((frame, value.trim().parse::<f64>().ok()?)),
        _ => None,
    };
    let stamps: HashMap<_, _> = header.fields.iter().filter_map(stamp).collect();
    let (first, mut earliest) = (stamps.get(&0)?, ClockTime::ZERO);
    let time = |frame| {
        let seconds = Some(stamps.get(&frame)? - first).filter(|seconds| seconds.abs() < 1e7)?;
        let time = ClockTime::from_seconds_f64(seconds.max(0.0)).max(earliest);
        earliest = time + ClockTime::MSECOND;
        Some(time)
    };
    (0..header.slices()).map(time).collect()
}

/// Adds the fields of a frame that has a time and no tracking.
pub(super) fn add_frame(header: &mut Header, frame: usize, time: ClockTime) {
    if frame == 0 {
        // Rows run away from the probe, as on a screen.
        header.fields.push(field("UltrasoundImageOrientation", "MFA"));
    }
    header
        .fields
        .push(field(&format!("Seq_Frame{frame:04}_Timestamp"), format_args!("{:.6}", time.seconds_f64())));
    header.fields.push(field(&format!("Seq_Frame{frame:04}_ImageStatus"), "OK"));
}

/// Forgets all but the first `frames`.
pub(super) fn truncate(header: &mut Header, frames: usize) {
    header.fields.retain(|field| split(&field.0).is_none_or(|(frame, _)| frame < frames));
}
