//! One file of a recording, and when the next must begin.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use tracing::debug;

use super::segments::Segments;
use super::sequence_file::{SequenceFile, TrackedFrame};
use super::video_file::VideoFile;
use crate::config::{Recording, RecordingFormat, Tuning};
use crate::frame::OutputFrame;

/// Settings that have held for this long are no longer being changed.
const SETTLED_AFTER: Duration = Duration::from_secs(1);

/// What a segment says of how its frames were filtered.
#[derive(Clone, PartialEq)]
pub(super) enum Label {
    Unfiltered,
    Filtered(Arc<Tuning>),
    /// A slider is being dragged, which would otherwise make a segment of every few frames.
    Changing,
}

/// Follows a stream's settings from frame to frame.
#[derive(Default)]
pub(super) struct Labeller {
    /// The last frame's settings, since when they have held, and whether those before them were brief.
    last: Option<(Arc<Tuning>, gst::ClockTime, bool)>,
}

impl Labeller {
    pub fn label(&mut self, tuning: &Arc<Tuning>, time: gst::ClockTime) -> Label {
        let is_recent = |since: gst::ClockTime| Duration::from(time - since) < SETTLED_AFTER;
        let (_, since, follows_brief) = match self.last.take() {
            Some(last) if last.0 == *tuning => self.last.insert(last),
            last => self.last.insert((tuning.clone(), time, last.is_some_and(|last| is_recent(last.1)))),
        };
        if *follows_brief && is_recent(*since) { Label::Changing } else { Label::Filtered(tuning.clone()) }
    }
}

/// A frame that is ready to be written.
pub(super) struct Entry<'a> {
    pub output: &'a OutputFrame,
    /// Only for a sequence.
    pub tracked: Option<TrackedFrame>,
    /// The "no signal" image has none, and goes into any segment.
    pub label: Option<Label>,
    /// Which start of a manual recording it belongs to.
    pub take: u64,
}

/// A segment's path. A file that no more than a label could be written to is removed.
struct SegmentPath {
    path: PathBuf,
    label_len: u64,
}

impl SegmentPath {
    fn len(&self) -> Option<u64> {
        self.path.metadata().ok().map(|file| file.len())
    }
}

impl Drop for SegmentPath {
    fn drop(&mut self) {
        if self.len().is_some_and(|len| len <= self.label_len) {
            // If even that fails, such a file does no harm.
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

enum Writer {
    Video(VideoFile),
    Sequence(SequenceFile),
}

pub(super) struct Segment {
    // Declared first, so that the file is closed before it is looked at.
    writer: Writer,
    file: SegmentPath,
    start: gst::ClockTime,
    label: Label,
    pub take: u64,
}

impl Segment {
    pub fn open(
        segments: &Segments<'_>,
        config: &Recording,
        label: Label,
        first: &Entry<'_>,
    ) -> Result<Self> {
        let mut file = SegmentPath { path: segments.create(first.output.wall_time)?, label_len: u64::MAX };
        let settings = match &label {
            Label::Unfiltered => "unfiltered".to_owned(),
            Label::Filtered(tuning) => tuning.describe(),
            Label::Changing => "settings=changing".to_owned(),
        };
        let text =
            format!("despeckle-{}-{} {settings}", env!("CARGO_PKG_VERSION"), segments.tag(&file.path)?);
        let writer = match (config.format, &first.tracked) {
            (RecordingFormat::Sequence(format), Some(frame)) => {
                let times = [config.segment, first.output.duration.into()];
                Writer::Sequence(SequenceFile::create(&file.path, format, &text, frame, times)?)
            }
            (RecordingFormat::Video(format), _) => {
                Writer::Video(VideoFile::create(&file.path, format, &text, first.output)?)
            }
            _ => bail!("a sequence needs a tracked frame"),
        };
        file.label_len = file.len().unwrap_or_default();
        debug!("recording to {}", file.path.display());
        Ok(Self { writer, file, start: first.output.time, label, take: first.take })
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// Not after a change of format or settings, nor once someone has deleted the file.
    pub fn fits(&self, entry: &Entry<'_>) -> bool {
        let has_its_format = match &self.writer {
            Writer::Video(video) => video.fits(entry.output),
            Writer::Sequence(sequence) => entry.tracked.as_ref().is_some_and(|frame| sequence.fits(frame)),
        };
        let has_its_label = entry.label.as_ref().is_none_or(|label| *label == self.label);
        has_its_format && has_its_label && self.take == entry.take && self.file.len().is_some()
    }

    /// Under a limit on size, segments are kept small enough for the limit to be held by deleting them.
    pub fn is_full(&self, config: &Recording, next: &OutputFrame) -> bool {
        Duration::from(next.time - self.start) >= config.segment
            || config.max_bytes.is_some_and(|most| self.file.len() > Some(most / 4))
    }

    pub fn write(&mut self, entry: &Entry<'_>, unfiltered: bool) -> Result<()> {
        match &mut self.writer {
            Writer::Video(video) => video.write(entry.output, unfiltered),
            Writer::Sequence(sequence) => entry.tracked.iter().try_for_each(|frame| sequence.write(frame)),
        }
    }

    pub fn finish(self) -> Result<()> {
        match self.writer {
            Writer::Video(video) => video.finish(),
            Writer::Sequence(_) => Ok(()),
        }
    }
}
