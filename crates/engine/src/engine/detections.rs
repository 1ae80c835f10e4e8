//! Decides when each detection of the screen runs, and when it takes effect.
//!
//! A frame that may show a new layout waits for its own detection. Any other detection runs beside the frames
//! and takes effect a fixed number of them later, so that timing cannot change a byte. Only a live
//! stream goes on without one that is late.

use std::sync::Arc;
use std::thread::JoinHandle;

use super::Settings;
use crate::device::cpu::Cpu;
use crate::device::cuda::Remote;
use crate::device::{Device, Lane};
use crate::error::{Error, Result};
use crate::frame::{Picture, PictureRef, Range, SharedFrame};
use crate::scene::{Change, Detector, Judged, Reason, ScreenTracker, Snapshot};

/// Frames until a detection takes effect: one that a drift called for, and a routine one.
const SOON: u32 = 3;
const AT_LEISURE: u32 = 64;

pub(super) struct DetectionScheduler {
    lane: Arc<Lane>,
    /// It is away while a detection is pending.
    detector: Detector,
    pending: Option<Pending>,
}

struct Pending {
    thread: JoinHandle<(Detector, Result<Judged>)>,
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
    pub fn new(lane: Arc<Lane>) -> Self {
        Self { lane, detector: Detector::default(), pending: None }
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
            let detection =
                self.lane.blame(self.detector.detect(&self.lane.device, &Snapshot::of(picture.view())))?;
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
        if pending.frames_left > 0 || settings.live && !pending.thread.is_finished() {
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
        let (lane, held, mut detector) =
            (self.lane.clone(), tracker.held(), std::mem::take(&mut self.detector));
        let work = move || {
            let detection = frame.into_snapshot().and_then(|snapshot| match &lane.device {
                // The lane's own threads are for the frames.
                Device::Cpu(cpu) => detector.detect(&Device::Cpu(Cpu::new(1, cpu.level())?), &snapshot),
                gpu => lane.blame(detector.detect(gpu, &snapshot)),
            });
            (detector, detection.map(|detection| held.judge(detection, reason)))
        };
        let thread = std::thread::Builder::new().name("despeckle-detect".into()).spawn(work);
        let thread =
            thread.map_err(|error| Error::Device(format!("cannot start a detection's thread: {error}")))?;
        let frames_left = if reason == Reason::Drift { SOON } else { AT_LEISURE };
        self.pending = Some(Pending { thread, reason, frames_left });
        Ok(())
    }

    /// Waits for the pending detection, if there is one.
    fn collect(&mut self) -> Option<Result<Judged>> {
        let Ok((detector, detection)) = self.pending.take()?.thread.join() else {
            return Some(Err(Error::panicked()));
        };
        self.detector = detector;
        Some(detection)
    }
}

impl Drop for DetectionScheduler {
    fn drop(&mut self) {
        // No thread may be in the driver when the program ends.
        self.collect();
    }
}
