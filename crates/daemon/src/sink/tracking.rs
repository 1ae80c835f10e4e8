//! Remembers the poses and values that have lately passed, so that a recording can give each frame its own.

use std::cmp::Ordering;
use std::collections::{BTreeMap, VecDeque};
use std::time::SystemTime;

use despeckle_media::igtl::{Envelope, Message, Pose, Reading};
use itertools::Itertools;

/// For each device. It outlasts a recording's queue at a tracker's highest rate.
const HISTORY: usize = 1024;
const MAX_DEVICES: usize = 64;
const LONGEST_TEXT: usize = 1024;
/// A pose that is further from a frame than this many seconds says nothing of it.
const MAX_OFFSET: f64 = 0.1;

struct Entry {
    reading: Reading,
    /// On the sender's clock.
    seconds: f64,
    passed: SystemTime,
}

#[derive(Default)]
pub(super) struct TrackingLog {
    devices: BTreeMap<String, VecDeque<Entry>>,
    /// The timestamps of the latest frames.
    frames: VecDeque<f64>,
}

impl TrackingLog {
    pub fn add(&mut self, message: &Message) {
        let is_brief = |(name, reading): &(String, Reading)| match reading {
            Reading::Pose(Pose { status: text, .. }) | Reading::Text(text) => {
                name.len().max(text.len()) <= LONGEST_TEXT
            }
        };
        for (name, reading) in message.readings().into_iter().filter(is_brief).take(MAX_DEVICES) {
            let history = self.devices.entry(name).or_default();
            history.push_back(Entry { reading, seconds: message.seconds(), passed: SystemTime::now() });
            history.drain(..history.len().saturating_sub(HISTORY));
        }
        while self.devices.len() > MAX_DEVICES {
            let stalest =
                self.devices.iter().min_by_key(|(_, history)| history.back().map(|last| last.passed));
            stalest.map(|(name, _)| name.clone()).and_then(|name| self.devices.remove(&name));
        }
    }

    pub fn add_frame(&mut self, envelope: &Envelope) {
        self.frames.push_back(envelope.label().seconds());
        self.frames.drain(..self.frames.len().saturating_sub(HISTORY));
    }

    /// The fields that Plus would give a frame that came in `envelope`, and was sent on at the time `sent`. Of two
    /// with one key, the first counts.
    pub fn fields(&self, envelope: &Envelope, sent: SystemTime) -> Vec<(String, String)> {
        let (label, mut fields) = (envelope.label(), Vec::new());
        for (name, history) in &self.devices {
            match self.nearest(history, label.seconds(), sent) {
                Some((Reading::Pose(pose), true)) => fields.extend(pose_fields(name, pose)),
                Some((Reading::Pose(pose), false)) => {
                    fields.extend(pose_fields(name, &Pose { status: "MISSING".into(), ..*pose }))
                }
                Some((Reading::Text(text), true)) => fields.push((name.clone(), text.clone())),
                _ => {}
            }
        }
        fields.extend(label.metadata().into_iter().take(2 * MAX_DEVICES));

        // Plus names an image for the two ends of its transform, as in Image_Reference. It makes that transform
        // from the poses of the probe and the reference, and does not say when they were missing.
        let (name, mut pose) = (label.full_name(), envelope.pose());
        let (from, to) = name.split_once('_').unwrap_or((&name, "Reference"));
        let is_needed = |key: &str| key.starts_with("Probe") || key.starts_with(&format!("{to}To"));
        if ![from, "Probe"].contains(&to)
            && fields.iter().any(|field| is_invalid(field) && is_needed(&field.0))
        {
            pose.status = "INVALID".into();
        }
        fields.extend(pose_fields(&format!("{from}To{to}"), &pose));
        // Whatever says that a pose is not valid has the last word.
        let doubts = Vec::from_iter(fields.iter().filter(|field| is_invalid(field)).cloned());
        for field in &mut fields {
            doubts
                .iter()
                .filter(|doubt| doubt.0 == field.0)
                .take(1)
                .for_each(|doubt| field.1.clone_from(&doubt.1));
        }
        fields
    }

    /// The reading that is nearest to a frame with this timestamp, and whether it holds for that frame.
    fn nearest<'a>(
        &self,
        history: &'a VecDeque<Entry>,
        seconds: f64,
        sent: SystemTime,
    ) -> Option<(&'a Reading, bool)> {
        let offsets = |entry: &Entry| {
            let apart = entry.passed.duration_since(sent).unwrap_or_else(|before| before.duration());
            ((entry.seconds - seconds).abs(), apart.as_secs_f64())
        };
        let nearest =
            history.iter().min_by(|a, b| offsets(a).partial_cmp(&offsets(b)).unwrap_or(Ordering::Equal))?;
        // Plus stamps each pose as its frame, and sends none while a tool is hidden.
        let is_in_step =
            history.iter().rev().take(8).chain([nearest]).any(|entry| self.frames.contains(&entry.seconds));
        let holds = match offsets(nearest) {
            // Without timestamps, only the time of their passing tells.
            (_, apart) if seconds == 0.0 => apart <= MAX_OFFSET,
            (offset, _) => offset <= if is_in_step { 0.0 } else { MAX_OFFSET },
        };
        Some((&nearest.reading, holds))
    }
}

fn is_invalid((key, value): &(String, String)) -> bool {
    key.ends_with("TransformStatus") && value != "OK"
}

fn pose_fields(name: &str, pose: &Pose) -> [(String, String); 2] {
    let rows = (0..3).flat_map(|row| pose.columns.map(|column| column[row]));
    let name = name.strip_suffix("Transform").unwrap_or(name);
    [
        (format!("{name}Transform"), format!("{} 0 0 0 1", rows.format(" "))),
        (format!("{name}TransformStatus"), pose.status.clone()),
    ]
}
