//! A place for one frame in flight, with the thread that runs it.

use super::Report;
use super::planner::FramePlan;
use super::processor::{Processor, Turn};
use super::worker::Worker;
use crate::device::Lanes;
use crate::error::{Error, Result};
use crate::frame::Frame;

type Request<F> = (F, FramePlan, Turn);

pub(super) struct Slot<F> {
    /// Started by the first frame that is not run on the caller's own thread.
    worker: Option<Worker<Request<F>, (F, Report)>>,
}

impl<F: Frame> Slot<F> {
    pub fn new() -> Self {
        Self { worker: None }
    }

    /// Starts the thread, unless it runs already.
    pub fn wake(&mut self, lanes: &Lanes) -> Result<()> {
        if self.worker.is_none() {
            let lanes = lanes.clone();
            self.worker =
                Some(Worker::spawn("despeckle-slot", move |(mut frame, plan, turn): Request<F>| {
                    Processor::take_turn(&lanes, turn, |processor| {
                        processor.run(frame.picture()?, &plan, None)
                    })
                    .map(|report| (frame, report))
                })?);
        }
        Ok(())
    }

    /// Hands a frame to the thread. [`Slot::finish`] must come before the next, and tells of any failure.
    pub fn start(&self, frame: F, plan: FramePlan, turn: Turn) {
        if let Some(worker) = &self.worker {
            worker.start((frame, plan, turn));
        }
    }

    pub fn is_done(&self) -> bool {
        self.worker.as_ref().is_some_and(Worker::is_done)
    }

    pub fn finish(&self) -> Result<(F, Report)> {
        self.worker.as_ref().ok_or_else(Error::panicked)?.wait()
    }
}
