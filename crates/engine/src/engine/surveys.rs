//! Decides when each survey of the screen runs, and when it takes effect.
//!
//! A frame that may show a new layout waits for its own survey. Any other survey runs beside the frames
//! and takes effect a fixed number of them later, so that timing cannot change a byte. Only a live
//! stream goes on without one that is late.

use std::sync::Arc;
use std::thread::JoinHandle;

use super::Settings;
use super::lanes::Lane;
use super::slot::stopped;
use crate::device::Device;
use crate::device::cpu::Cpu;
use crate::error::{Error, Result};
use crate::frame::Picture;
use crate::scene::{Change, Reason, ScreenTracker, Snapshot, Survey, Surveyor};

/// Frames until a survey takes effect: one that a drift called for, and a routine one.
const SOON: u32 = 3;
const AT_LEISURE: u32 = 64;

pub(super) struct Surveys {
    lane: Arc<Lane>,
    /// It is away while a survey is pending.
    surveyor: Surveyor,
    pending: Option<Pending>,
}

struct Pending {
    thread: JoinHandle<(Surveyor, Result<Survey>)>,
    reason: Reason,
    frames_left: u32,
}

impl Surveys {
    pub fn new(lane: Arc<Lane>) -> Self {
        Self { lane, surveyor: Surveyor::default(), pending: None }
    }

    /// Shows `tracker` the next frame, and any survey that is due with it.
    pub fn advance(
        &mut self,
        tracker: &mut ScreenTracker,
        picture: &Picture<'_>,
        settings: &Settings,
    ) -> Result<Change> {
        let (plane, reason) = (picture.input(), tracker.watch(picture.input(), settings.blank_outside));
        if reason == Some(Reason::Alarm) {
            self.collect().transpose()?;
            tracker.note_survey();
            let survey = self.lane.blame(self.surveyor.survey(&self.lane.device, &Snapshot::of(picture)))?;
            return Ok(tracker.accept(survey, Reason::Alarm, plane));
        }
        let Some(pending) = &mut self.pending else {
            if let Some(reason) = reason {
                tracker.note_survey();
                self.start(Snapshot::of(picture), reason)?;
            }
            return Ok(Change::None);
        };
        let is_in_the_way = reason == Some(Reason::Drift) && pending.reason == Reason::Routine;
        pending.frames_left = if is_in_the_way { 0 } else { pending.frames_left.saturating_sub(1) };
        if pending.frames_left > 0 || settings.live && !pending.thread.is_finished() {
            return Ok(Change::None);
        }
        let reason = pending.reason;
        Ok(self.collect().transpose()?.map_or(Change::None, |survey| tracker.accept(survey, reason, plane)))
    }

    /// Whether the survey that a drift called for has yet to take effect.
    pub fn is_following_drift(&self) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.reason == Reason::Drift)
    }

    fn start(&mut self, snapshot: Snapshot, reason: Reason) -> Result<()> {
        let (lane, mut surveyor) = (self.lane.clone(), std::mem::take(&mut self.surveyor));
        let work = move || {
            let survey = match &lane.device {
                // The lane's own threads are for the frames.
                Device::Cpu(cpu) => {
                    Cpu::new(1, cpu.level()).and_then(|cpu| surveyor.survey(&Device::Cpu(cpu), &snapshot))
                }
                gpu => lane.blame(surveyor.survey(gpu, &snapshot)),
            };
            (surveyor, survey)
        };
        let thread = std::thread::Builder::new().name("despeckle-survey".into()).spawn(work);
        let thread =
            thread.map_err(|error| Error::Device(format!("cannot start a survey's thread: {error}")))?;
        let frames_left = if reason == Reason::Drift { SOON } else { AT_LEISURE };
        self.pending = Some(Pending { thread, reason, frames_left });
        Ok(())
    }

    /// Waits for the pending survey, if there is one.
    fn collect(&mut self) -> Option<Result<Survey>> {
        let Ok((surveyor, survey)) = self.pending.take()?.thread.join() else { return Some(Err(stopped())) };
        self.surveyor = surveyor;
        Some(survey)
    }
}

impl Drop for Surveys {
    fn drop(&mut self) {
        // No thread may be in the driver when the program ends.
        self.collect();
    }
}
