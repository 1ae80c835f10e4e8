//! A place for one frame on a lane.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::Mutex;

use super::Report;
use super::planner::Order;
use super::relay::Leg;
use super::runner::{Measure, Runner};
use crate::error::{Error, Result};
use crate::frame::{Frame, Picture};
use crate::scene::Noise;

pub(super) struct Slot<F> {
    /// A CPU lane does one frame at a time, so its slots share a runner and the memory in it.
    runner: Arc<Mutex<Runner>>,
    /// Started by the first frame that is not run on the caller's own thread.
    worker: Option<Worker<F>>,
}

struct Worker<F> {
    orders: Sender<(F, Option<Leg>, Order, Noise)>,
    results: Receiver<Result<(F, Report)>>,
    thread: JoinHandle<()>,
}

/// A fault in a stage fails its frame, and not the program that hosts the engine.
fn run(
    runner: &Mutex<Runner>,
    picture: Picture<'_>,
    order: &Order,
    noise: Measure<'_>,
    leg: Option<Leg>,
) -> Result<Report> {
    let mut runner = leg.as_ref().map_or(runner, Leg::wait).lock();
    let outcome = catch_unwind(AssertUnwindSafe(|| runner.run(picture, order, noise)));
    // Some of its stages have seen the frame, and others have not.
    outcome.unwrap_or_else(|_| Err(stopped())).inspect_err(|_| runner.reset())
}

pub(super) fn stopped() -> Error {
    Error::Device("a lane stopped on an internal error".into())
}

impl<F: Frame> Slot<F> {
    pub fn new(runner: Arc<Mutex<Runner>>) -> Self {
        Self { runner, worker: None }
    }

    /// Filters a picture on this thread, which saves waking another.
    pub fn run_here(
        &self,
        picture: Picture<'_>,
        order: &Order,
        noise: Measure<'_>,
        leg: Option<Leg>,
    ) -> Result<Report> {
        run(&self.runner, picture, order, noise, leg)
    }

    /// Hands a frame to the slot's thread. [`Slot::finish`] must come before the next.
    pub fn start(&mut self, frame: F, leg: Option<Leg>, order: Order, noise: Noise) -> Result<()> {
        let worker = match &mut self.worker {
            Some(worker) => worker,
            none => none.insert(Worker::spawn(self.runner.clone())?),
        };
        worker.orders.send((frame, leg, order, noise)).map_err(|_| stopped())
    }

    pub fn is_done(&self) -> bool {
        self.worker.as_ref().is_some_and(|worker| !worker.results.is_empty())
    }

    pub fn finish(&self) -> Result<(F, Report)> {
        self.worker.as_ref().and_then(|worker| worker.results.recv().ok()).ok_or_else(stopped)?
    }
}

impl<F: Frame> Worker<F> {
    fn spawn(runner: Arc<Mutex<Runner>>) -> Result<Self> {
        let ((orders, inbox), (outbox, results)) = (bounded::<(F, _, Order, _)>(1), bounded(1));
        let work = move || {
            for (mut frame, leg, order, noise) in inbox {
                let report =
                    frame.picture().and_then(|picture| run(&runner, picture, &order, &mut |_| noise, leg));
                if outbox.send(report.map(|report| (frame, report))).is_err() {
                    break;
                }
            }
        };
        let thread = std::thread::Builder::new().name("despeckle-slot".into()).spawn(work);
        let thread =
            thread.map_err(|error| Error::Device(format!("cannot start a lane's thread: {error}")))?;
        Ok(Self { orders, results, thread })
    }
}

impl<F> Drop for Slot<F> {
    fn drop(&mut self) {
        if let Some(Worker { orders, thread, .. }) = self.worker.take() {
            drop(orders);
            // A panic there has already been reported, as its frame's error.
            let _ = thread.join();
        }
    }
}
