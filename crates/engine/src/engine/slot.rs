//! A place for one frame in flight, with the thread that runs it.

use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender, bounded};

use super::Report;
use super::planner::FramePlan;
use super::processor::{Processor, Turn};
use crate::device::Lanes;
use crate::error::{Error, Result};
use crate::frame::Frame;

pub(super) struct Slot<F> {
    /// Started by the first frame that is not run on the caller's own thread.
    thread: Option<Thread<F>>,
}

struct Thread<F> {
    frames: Sender<(F, FramePlan, Turn)>,
    results: Receiver<Result<(F, Report)>>,
    handle: JoinHandle<()>,
}

impl<F: Frame> Slot<F> {
    pub fn new() -> Self {
        Self { thread: None }
    }

    /// Starts the thread, unless it runs already.
    pub fn wake(&mut self, lanes: &Lanes) -> Result<()> {
        if self.thread.is_none() {
            self.thread = Some(Thread::spawn(lanes.clone())?);
        }
        Ok(())
    }

    /// Hands a frame to the thread. [`Slot::finish`] must come before the next, and tells of any failure.
    pub fn start(&self, frame: F, plan: FramePlan, turn: Turn) {
        if let Some(thread) = &self.thread {
            thread.frames.send((frame, plan, turn)).ok();
        }
    }

    pub fn is_done(&self) -> bool {
        self.thread.as_ref().is_some_and(|thread| !thread.results.is_empty())
    }

    pub fn finish(&self) -> Result<(F, Report)> {
        self.thread.as_ref().and_then(|thread| thread.results.recv().ok()).ok_or_else(Error::panicked)?
    }
}

impl<F: Frame> Thread<F> {
    fn spawn(lanes: Lanes) -> Result<Self> {
        let ((frames, inbox), (outbox, results)) = (bounded::<(F, _, _)>(1), bounded(1));
        let work = move || {
            for (mut frame, plan, turn) in inbox {
                let report = Processor::take_turn(&lanes, turn, |processor| {
                    processor.run(frame.picture()?, &plan, None)
                });
                if outbox.send(report.map(|report| (frame, report))).is_err() {
                    break;
                }
            }
        };
        let handle = std::thread::Builder::new().name("despeckle-slot".into()).spawn(work);
        let handle =
            handle.map_err(|error| Error::Device(format!("cannot start a lane's thread: {error}")))?;
        Ok(Self { frames, results, handle })
    }
}

impl<F> Drop for Slot<F> {
    fn drop(&mut self) {
        if let Some(Thread { frames, handle, .. }) = self.thread.take() {
            drop(frames);
            // A panic there has already been reported, as its frame's error.
            let _ = handle.join();
        }
    }
}
