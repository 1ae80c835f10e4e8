//! Deals frames round-robin to the lanes, and gives them back in order.

mod chroma;
mod executor;
mod follower;
mod instances;
mod lanes;
mod painting;
mod planner;
mod probe;
mod relay;
mod report;
mod runner;
mod settings;
mod slot;
mod stats;
mod strips;
mod surveys;
mod volume;

use std::sync::Arc;

pub use lanes::Lanes;
use parking_lot::Mutex;
pub use report::{RegionReport, Report};
use ringbuf::HeapRb;
use ringbuf::traits::Observer;
pub use settings::Settings;
pub use stats::Latencies;
pub use volume::VolumeEngine;

use self::lanes::Lane;
use self::planner::Planner;
use self::relay::Relay;
use self::runner::Runner;
use self::slot::Slot;
use crate::device::Device;
pub use crate::device::cuda::HostMemory;
use crate::error::{Error, Result};
use crate::frame::{Frame, Picture};

/// Filters one stream of frames.
///
/// [`Engine::process`] does one picture at a time, with the least delay. [`Engine::push`] and
/// [`Engine::pop`] keep several frames of type `F` in flight, for the highest rate. Both give the
/// same bytes, on any number of lanes of one kind of device.
pub struct Engine<F = NoFrame> {
    planner: Planner,
    relay: Relay,
    /// Slots circle through these two queues. Neighbours belong to different lanes.
    idle: HeapRb<Slot<F>>,
    busy: HeapRb<Slot<F>>,
}

/// The frame type of an [`Engine`] that only ever does one picture at a time.
pub enum NoFrame {}

impl Frame for NoFrame {
    fn picture(&mut self) -> Result<Picture<'_>> {
        match *self {}
    }
}

impl Engine {
    /// An engine for [`Engine::process`].
    pub fn new(lanes: &Lanes, settings: Settings) -> Self {
        Self::with_depth(lanes, settings, 1)
    }
}

impl<F: Frame> Engine<F> {
    /// An engine that holds up to `depth` frames in flight. [`Lanes::depth`] is a good number.
    pub fn with_depth(lanes: &Lanes, settings: Settings, depth: usize) -> Self {
        let depth = depth.max(1);
        let runner = |lane: &Arc<Lane>| Arc::new(Mutex::new(Runner::new(lane, lanes)));
        let shared: Vec<_> = lanes.lanes.iter().map(|lane| (lane, runner(lane))).collect();
        let count = depth.next_multiple_of(shared.len());
        let mut idle = HeapRb::new(count);
        idle.push_iter_overwrite(shared.iter().cycle().take(count).map(|(lane, shared)| {
            Slot::new(if matches!(lane.device, Device::Cpu(_)) { shared.clone() } else { runner(lane) })
        }));
        let relay = Relay::new(shared[lanes.next_home()].1.clone());
        Self { planner: Planner::new(settings, lanes), relay, idle, busy: HeapRb::new(depth) }
    }

    /// Applies to the frames that come after the call.
    pub fn set(&mut self, settings: Settings) {
        self.planner.set(settings);
    }

    /// Forgets what earlier frames showed, as after a seek.
    pub fn forget(&mut self) {
        self.planner.forget();
    }

    /// Whether the last frame's result may stand in for that of a repeat. It may not while a survey is
    /// due, since only frames bring that on.
    pub fn is_settled(&self) -> bool {
        self.planner.is_settled()
    }

    /// Filters a picture on the next lane, and waits for it.
    pub fn process(&mut self, mut picture: Picture<'_>) -> Result<Report> {
        let order = self.planner.plan(&mut picture)?;
        let slot = self.take_slot()?;
        let report = slot.run_here(
            picture,
            &order,
            &mut |picture| self.planner.noise(picture),
            self.relay.leg(&order),
        );
        self.idle.push_overwrite(slot);
        report
    }

    /// Starts a frame on the next lane. If the engine is full, [`Engine::pop`] must come first.
    pub fn push(&mut self, mut frame: F) -> Result<()> {
        let mut slot = self.take_slot()?;
        let planned = frame
            .picture()
            .and_then(|mut picture| Ok((self.planner.plan(&mut picture)?, self.planner.noise(&picture))));
        let started =
            planned.and_then(|(order, noise)| slot.start(frame, self.relay.leg(&order), order, noise));
        if started.is_ok() { &mut self.busy } else { &mut self.idle }.push_overwrite(slot);
        started
    }

    /// Waits for the oldest frame in flight. `None` when there is none.
    pub fn pop(&mut self) -> Option<Result<(F, Report)>> {
        let slot = self.busy.try_pop()?;
        let finished = slot.finish();
        self.idle.push_overwrite(slot);
        Some(finished)
    }

    /// As [`Engine::pop`], but only if the oldest frame is finished or the engine is full. Call it
    /// until it gives `None` after each push, and there is always room for the next.
    pub fn pop_due(&mut self) -> Option<Result<(F, Report)>> {
        let due = self.busy.is_full() || self.busy.first().is_some_and(Slot::is_done);
        due.then(|| self.pop()).flatten()
    }

    fn take_slot(&mut self) -> Result<Slot<F>> {
        let slot = if self.busy.is_full() { None } else { self.idle.try_pop() };
        slot.ok_or_else(|| Error::Frame("the engine is full: pop a frame first".into()))
    }
}
