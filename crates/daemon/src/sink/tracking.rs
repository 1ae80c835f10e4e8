//! Remembers the poses and values that have lately passed, so that a recording can give each frame its own.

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
pub(super) struct TrackingLog(BTreeMap<String, VecDeque<Entry>>);

impl TrackingLog {
    pub fn add(&mut self, message: &Message) {
        let is_brief = |(name, reading): &(String, Reading)| match reading {
            Reading::Pose(Pose { status: text, .. }) | Reading::Text(text) => {
                name.len().max(text.len()) <= LONGEST_TEXT
            }
        };
        for (name, reading) in message.readings().into_iter().filter(is_brief).take(MAX_DEVICES) {
            let history = self.0.entry(name).or_default();
            history.push_back(Entry { reading, seconds: message.seconds(), passed: SystemTime::now() });
            history.drain(..history.len().saturating_sub(HISTORY));
        }
        while self.0.len() > MAX_DEVICES {
            let stalest = self.0.iter().min_by_key(|(_, history)| history.back().map(|last| last.passed));
            stalest.map(|(name, _)| name.clone()).and_then(|name| self.0.remove(&name));
        }
    }

    /// The fields that Plus would give a frame that came in `envelope`, and was sent on at the time `sent`.
    pub fn fields(&self, envelope: &Envelope, sent: SystemTime) -> Vec<(String, String)> {
        let (label, mut fields) = (envelope.label(), Vec::new());
        let offsets = |entry: &Entry| {
            let apart = entry.passed.duration_since(sent).unwrap_or_else(|before| before.duration());
            ((entry.seconds - label.seconds()).abs(), apart)
        };
        for (name, history) in &self.0 {
            let is_nearer = |a: &&Entry, b: &&Entry| {
                offsets(a).0.total_cmp(&offsets(b).0).then(offsets(a).1.cmp(&offsets(b).1))
            };
            let Some(nearest) = history.iter().min_by(is_nearer) else { continue };
            // Without timestamps, only the time of their passing tells.
            let offset =
                if label.seconds() == 0.0 { offsets(nearest).1.as_secs_f64() } else { offsets(nearest).0 };
            match &nearest.reading {
                Reading::Pose(pose) if offset <= MAX_OFFSET => fields.extend(pose_fields(name, pose)),
                Reading::Pose(pose) => {
                    fields.extend(pose_fields(name, &Pose { status: "MISSING".into(), ..*pose }))
                }
                Reading::Text(text) if offset <= MAX_OFFSET => fields.push((name.clone(), text.clone())),
                Reading::Text(_) => {}
            }
        }
        // Plus names an image for the two ends of its transform, as in Image_Reference.
        let name = label.full_name();
        let (from, to) = name.split_once('_').unwrap_or((&name, "Reference"));
        fields.extend(pose_fields(&format!("{from}To{to}"), &envelope.pose()));
        fields.extend(label.metadata().into_iter().take(MAX_DEVICES));
        fields
    }
}

fn pose_fields(name: &str, pose: &Pose) -> [(String, String); 2] {
    let rows = (0..3).flat_map(|row| pose.columns.map(|column| column[row]));
    let name = name.strip_suffix("Transform").unwrap_or(name);
    [
        (format!("{name}Transform"), format!("{} 0 0 0 1", rows.format(" "))),
        (format!("{name}TransformStatus"), pose.status.clone()),
    ]
}
