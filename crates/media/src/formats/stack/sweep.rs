//! Frames in time: the fields that Plus gives each frame of a sweep, as in `Seq_Frame0007_Timestamp`,
//! and the list of times in a sequence of 3D Slicer's.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use gst::ClockTime;
use itertools::Itertools;

use super::header::{Fields, Header, NativeHeader, field, find};
use crate::error::NoPicture;

/// The frame that a key belongs to, and the rest of the key.
fn split(key: &str) -> Option<(usize, &str)> {
    let (frame, name) = key.strip_prefix("Seq_Frame")?.split_once('_')?;
    Some((frame.parse().ok()?, name))
}

pub(super) fn is_one(header: &Header) -> bool {
    header.size.len() > 2 && header.fields.iter().any(|field| split(&field.0).is_some())
}

/// Plus writes the poses alone in the same form, with frames of no size.
pub(super) fn check_pictures(size: &[usize], fields: &Fields) -> Result<()> {
    let is_bare =
        size.iter().take(2).any(|&side| side == 0) && fields.iter().any(|field| split(&field.0).is_some());
    ensure!(!is_bare, NoPicture("it holds tracking data and no pictures".into()));
    Ok(())
}

pub(super) fn has_transforms(header: &Header) -> bool {
    header.fields.iter().filter_map(|field| split(&field.0)).any(|(_, name)| name.ends_with("Transform"))
}

/// Whether a key is that of a sequence's index, as in `axis 0 index values`.
fn is_index(key: &str, part: &str) -> bool {
    key.strip_prefix("axis ").is_some_and(|rest| rest.get(1..) == Some(&format!(" index {part}")))
}

fn index_values(header: &Header) -> Option<&str> {
    header.fields.iter().find(|field| is_index(&field.0, "values")).map(|field| field.1.as_str())
}

/// Whether it is a sequence of pictures, and not of volumes.
pub(super) fn is_flat_sequence(header: &Header) -> bool {
    // A sequence of one volume has lost its list, which was the first axis.
    let listed = index_values(header).map(|values| values.split_whitespace().count());
    (header.is_interleaved || listed.as_ref() == header.size.last())
        && matches!(header.size[..], [_, _, _] | [_, _, 1, _])
}

/// Whether its slices follow each other in time, and not in space.
pub(super) fn is_video(header: &Header) -> bool {
    is_one(header) || is_flat_sequence(header)
}

impl Header {
    /// Why its voxels have no size in millimetres, if they have none.
    pub fn why_unmeasured(&self) -> Option<&'static str> {
        match () {
            () if has_transforms(self) => Some(
                "it is a tracked sweep, whose frames are no slices of a volume; reconstruct one from it first",
            ),
            () if is_video(self) => Some("it is a sweep of frames in time, which are no slices of a volume"),
            () => {
                self.lacks_spacing.then_some("its slices do not say how far apart their pixels or they are")
            }
        }
    }
}

/// The seconds of each frame of a sequence, unless its index is something other than time.
pub(super) fn listed_seconds(header: &Header) -> Option<Vec<f64>> {
    let labels = if let NativeHeader::Nrrd(own) = &header.native { find(own, &["labels"]) } else { None };
    let is_time = labels.is_none_or(|labels| labels.to_ascii_lowercase().contains("time"));
    let values = index_values(header).filter(|_| is_time)?.split_whitespace();
    let seconds: Vec<f64> = values.map(str::parse).try_collect().ok()?;
    (Some(&seconds.len()) == header.size.last()).then_some(seconds)
}

/// The mean step between a sequence's times, and whether a start at 0 and that step give them all.
pub(super) fn period(header: &Header) -> Option<(f64, bool)> {
    let seconds = listed_seconds(header)?;
    let step = Some((seconds.last()? - seconds[0]) / (seconds.len() - 1) as f64)
        .filter(|step| step.is_normal() && *step > 0.0)?;
    Some((step, (0_u32..).zip(seconds).all(|(frame, time)| (time - f64::from(frame) * step).abs() < 1e-4)))
}

/// Makes a flat sequence a stack of three axes with no times, for [`add_frame`] to give them.
pub(super) fn forget_sequence(header: &mut Header) {
    header.size = vec![header.size[0], header.size[1], header.slices()];
    header.fields.retain(|field| !is_index(&field.0, "values") && !is_index(&field.0, "type"));
    (header.is_interleaved, header.native) = (false, NativeHeader::None);
}

/// Each frame's time since the first, if all have one. A time that does not rise is put just after
/// the one before it.
pub(super) fn times(header: &Header) -> Option<Vec<ClockTime>> {
    let stamp = |(key, value): &(String, String)| match split(key)? {
        (frame, "Timestamp") => Some((frame, value.trim().parse::<f64>().ok()?)),
        _ => None,
    };
    let stamps: HashMap<_, _> = match listed_seconds(header).filter(|_| is_flat_sequence(header)) {
        Some(seconds) => seconds.into_iter().enumerate().collect(),
        None => header.fields.iter().filter_map(stamp).collect(),
    };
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

/// Forgets the first `frames`, and numbers the others from 0. Their timestamps stay on the tracker's clock.
pub(super) fn skip(header: &mut Header, frames: usize) {
    header.fields.retain_mut(|(key, values)| {
        if is_index(key, "values") {
            *values = values.split_whitespace().skip(frames).join(" ");
        }
        let Some((frame, name)) = split(key) else { return true };
        let renamed = frame.checked_sub(frames).map(|frame| format!("Seq_Frame{frame:04}_{name}"));
        renamed.map(|renamed| *key = renamed).is_some()
    });
}

/// Forgets all but the first `frames`.
pub(super) fn truncate(header: &mut Header, frames: usize) {
    header.fields.retain(|field| split(&field.0).is_none_or(|(frame, _)| frame < frames));
    for (_, values) in header.fields.iter_mut().filter(|field| is_index(&field.0, "values")) {
        *values = values.split_whitespace().take(frames).join(" ");
    }
}
