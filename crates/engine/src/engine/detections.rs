//! Decides when each detection of the screen runs, and when it takes effect.
//!
//! A frame that may show a new layout waits for its own detection. Any other detection runs beside the frames
//! and takes effect a fixed number of them later, so that timing cannot change a byte. Only a live
//! stream goes on without one that is late.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Settings;
use super::worker::Worker;
use crate::device::cpu::Cpu;
use crate::device::cuda::Remote;
use crate::device::{Device, Lane};
use crate::error::Result;
use crate::frame::{Picture, PictureRef, Range, SharedFrame};
use crate::scene::{Change, Detector, Held, Judged, Reason, ScreenTracker, Snapshot};

/// Frames until a detection takes effect: one that a drift called for, and a routine one.
const SOON: u32 = 3;
const AT_LEISURE: u32 = 64;

pub(super) struct DetectionScheduler {
    lane: Arc<Lane>,
    detector: Arc<Mutex<Detector>>,
    /// Started by the first detection that runs beside the frames, and kept, since that delays a frame.
    worker: Option<DetectionWorker>,
    pending: Option<Pending>,
}

type DetectionWorker = Worker<(Kept, Held, Reason), Judged>;

struct Pending {
    reason: Reason,
    frames_left: u32,
}

/// A frame that a detection can look at after the frame has gone on.
enum Kept {
    Copy(Snapshot),
    /// The copy can then wait for the detection's own thread.
    Shared(Arc<dyn SharedFrame>, Range),
}

impl Kept {
    fn of(picture: &Picture<'_>) -> Self {
        match picture.shared {
            Some(frame) => Self::Shared(frame.clone(), picture.input().format().range),
            None => Self::Copy(Snapshot::of(picture.view())),
        }
    }

    fn into_snapshot(self) -> Result<Snapshot> {
        match self {
            Self::Copy(snapshot) => Ok(snapshot),
            Self::Shared(frame, range) => frame
                .view()
                .map(|view| Snapshot::of(PictureRef { plane: view.plane.with_range(range), ..view })),
        }
    }
}

impl DetectionScheduler {
    pub fn new(lane: Arc<Lane>, detector: Arc<Mutex<Detector>>) -> Self {
        Self { lane, detector, worker: None, pending: None }
    }

    /// Shows `tracker` the next frame, and any detection that is due with it.
    pub fn advance(
        &mut self,
        tracker: &mut ScreenTracker,
        picture: &mut Picture<'_>,
        remote: &mut Remote<'_>,
        settings: &Settings,
    ) -> Result<Change> {
        let reason = tracker.watch(picture.input(), settings.blank_outside);
        if reason == Some(Reason::Alarm) {
            tracing::debug!("the layout may have changed, so this frame waits for a detection");
            self.collect().transpose()?;
            tracker.note_detection();
            remote.fetch_all(picture)?;
            let snapshot = Snapshot::of(picture.view());
            let detection = self.lane.blame(self.detector.lock().detect(&self.lane.device, &snapshot))?;
            return Ok(tracker.accept(tracker.held().judge(detection, Reason::Alarm), picture.input()));
        }
        let Some(pending) = &mut self.pending else {
            if let Some(reason) = reason {
                tracker.note_detection();
                remote.fetch_all(picture)?;
                self.start(tracker, Kept::of(picture), reason)?;
            }
            return Ok(Change::None);
        };
        let is_in_the_way = reason == Some(Reason::Drift) && pending.reason == Reason::Routine;
        pending.frames_left = if is_in_the_way { 0 } else { pending.frames_left.saturating_sub(1) };
        if pending.frames_left > 0 || settings.live && !self.worker.as_ref().is_some_and(Worker::is_done) {
            return Ok(Change::None);
        }
        let Some(judged) = self.collect().transpose()? else { return Ok(Change::None) };
        if judged.change != Change::None {
            remote.fetch_all(picture)?;
        }
        Ok(tracker.accept(judged, picture.input()))
    }

    /// Whether the detection that a drift called for has yet to take effect.
    pub fn is_following_drift(&self) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.reason == Reason::Drift)
    }

    fn start(&mut self, tracker: &ScreenTracker, frame: Kept, reason: Reason) -> Result<()> {
        let worker = self.worker.take().map_or_else(|| self.spawn(), Ok)?;
        self.worker.insert(worker).start((frame, tracker.held(), reason));
        let frames_left = if reason == Reason::Drift { SOON } else { AT_LEISURE };
        self.pending = Some(Pending { reason, frames_left });
        Ok(())
    }

    /// Waits for the pending detection, if there is one.
    fn collect(&mut self) -> Option<Result<Judged>> {
        self.pending.take()?;
        self.worker.as_ref().map(Worker::wait)
    }

    fn spawn(&self) -> Result<DetectionWorker> {
        let (lane, detector) = (self.lane.clone(), self.detector.clone());
        // The lane's own threads are for the frames.
        let own = match &lane.device {
            Device::Cpu(cpu) => Some(Device::Cpu(Cpu::new(1, cpu.level())?)),
            Device::Cuda(_) => None,
        };
        Worker::spawn("despeckle-detect", move |(frame, held, reason): (Kept, Held, _)| {
            let (device, snapshot) = (own.as_ref().unwrap_or(&lane.device), frame.into_snapshot()?);
            lane.blame(detector.lock().detect(device, &snapshot))
                .map(|detection| held.judge(detection, reason))
        })
    }
}
