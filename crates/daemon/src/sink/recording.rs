//! Records a stream in segments, from its first frame with a signal.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender};
use despeckle_media::igtl::Message;
use despeckle_system::disk;
use despeckle_system::pattern::folder_of;
use parking_lot::Mutex;

use super::retention::Retention;
use super::segment::{Entry, Label, Labeller, Segment};
use super::segments::Segments;
use super::sequence_file::TrackedFrame;
use super::state::{SinkInput, SinkState};
use super::tracking::TrackingLog;
use crate::config::{Recording, RecordingFormat};
use crate::frame::{Content, OutputFrame};
use crate::threads::{POLL_INTERVAL, StopToken};

/// Frames that may wait, to ride out a slow moment of the disk and the change of segment.
const QUEUED_FRAMES: usize = 30;
/// How long the frames that still wait at the end may take.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(400);
/// How often the limits on age and size are applied.
const PRUNE_INTERVAL: Duration = Duration::from_secs(1);
/// A frame's poses follow it. They have all come by the next frame, or else after this long.
const POSE_DELAY: Duration = Duration::from_millis(150);

/// A frame, and the take that it belongs to.
type Queued = (Arc<OutputFrame>, u64);

struct Input {
    frames: Sender<Queued>,
    take: Arc<AtomicU64>,
    /// Only for a sequence.
    tracking: Option<Arc<Mutex<TrackingLog>>>,
}

impl SinkInput for Input {
    fn push(&mut self, output: &Arc<OutputFrame>, _: bool) -> u64 {
        if let (Some(tracking), Some(envelope), Content::New(_)) =
            (&self.tracking, &output.pair.filtered.envelope, &output.content)
        {
            tracking.lock().add_frame(envelope);
        }
        let take = self.take.load(Ordering::Relaxed);
        // Each frame of a sequence has its own time, so a gap needs no filling.
        let is_wanted =
            take % 2 == 1 && (self.tracking.is_none() || matches!(output.content, Content::New(_)));
        (is_wanted && self.frames.try_send((output.clone(), take)).is_err()).into()
    }

    fn forward(&mut self, message: &Arc<Message>) -> u64 {
        self.tracking.iter().for_each(|tracking| tracking.lock().add(message));
        0
    }
}

pub(super) fn serve(config: &Recording, state: &SinkState, stop: &StopToken) -> Result<()> {
    let (sender, frames) = crossbeam_channel::bounded(QUEUED_FRAMES);
    let tracking = matches!(config.format, RecordingFormat::Sequence(_)).then(Arc::default);
    state.open(Input { frames: sender, take: state.take.clone(), tracking: tracking.clone() });
    let outcome = Segments::new(&config.path).and_then(|segments| {
        Recorder {
            config,
            state,
            segments: &segments,
            tracking,
            labeller: Labeller::default(),
            current: None,
        }
        .run(&frames, stop)
    });
    state.close();
    state.is_writing.store(false, Ordering::Relaxed);
    state.dropped.fetch_add(frames.len() as u64, Ordering::Relaxed);
    outcome
}

struct Recorder<'a> {
    config: &'a Recording,
    state: &'a SinkState,
    segments: &'a Segments<'a>,
    tracking: Option<Arc<Mutex<TrackingLog>>>,
    labeller: Labeller,
    current: Option<Segment>,
}

impl Recorder<'_> {
    fn run(mut self, frames: &Receiver<Queued>, stop: &StopToken) -> Result<()> {
        let (config, state) = (self.config, self.state);
        let mut retention = Retention::new(config, self.segments, &state.stream);
        let mut prune = |current: Option<&Segment>| {
            match retention.apply(current.map(Segment::path)) {
                Ok(()) => state.retention.clear(),
                Err(error) => drop(state.retention.report(&error)),
            }
            let free_bytes = disk::free_bytes(folder_of(&config.path));
            *state.free_bytes.lock() = free_bytes;
            Instant::now()
        };
        let (started, mut pruned, mut deadline) = (Instant::now(), prune(None), None);
        while deadline.is_none_or(|deadline| Instant::now() < deadline && !frames.is_empty()) {
            let take = state.take.load(Ordering::Relaxed);
            if let Ok((output, take)) = frames.recv_timeout(POLL_INTERVAL) {
                let may_get_poses =
                    || frames.is_empty() && output.wall_time.elapsed().is_ok_and(|age| age < POSE_DELAY);
                while self.tracking.is_some() && output.pair.filtered.envelope.is_some() && may_get_poses() {
                    std::thread::sleep(Duration::from_millis(5));
                }
                let written = self.write(&output, take, deadline.is_some());
                state.dropped.fetch_add(written.is_err().into(), Ordering::Relaxed);
                written?;
            } else {
                self.current.take_if(|segment| segment.take != take).map_or(Ok(()), Segment::finish)?;
            }
            state.is_writing.store(self.current.is_some(), Ordering::Relaxed);
            if pruned.elapsed() > PRUNE_INTERVAL {
                pruned = prune(self.current.as_ref());
            }
            state.clear_error_if_stable(started);
            if deadline.is_none() && stop.requested() {
                state.close();
                deadline = Some(Instant::now() + FLUSH_TIMEOUT);
            }
        }
        self.current.map_or(Ok(()), Segment::finish)
    }

    /// The last frames of all go into a segment that is full.
    fn write(&mut self, output: &OutputFrame, take: u64, is_ending: bool) -> Result<()> {
        let (config, unfiltered) = (self.config, self.state.config.unfiltered);
        let label =
            |tuning| if unfiltered { Label::Unfiltered } else { self.labeller.label(tuning, output.time) };
        let entry = Entry {
            output,
            label: output.content.tuning().map(label),
            tracked: self
                .tracking
                .as_ref()
                .map(|tracking| TrackedFrame::new(output, unfiltered, tracking))
                .transpose()?,
            take,
        };
        let ended = self
            .current
            .take_if(|segment| !is_ending && segment.is_full(config, output) || !segment.fits(&entry));
        ended.map_or(Ok(()), Segment::finish)?;
        let segment = match (&mut self.current, entry.label.clone()) {
            (Some(segment), _) => segment,
            (none, Some(label)) => none.insert(Segment::open(self.segments, config, label, &entry)?),
            (_, None) => return Ok(()),
        };
        segment.write(&entry, unfiltered)
    }
}
