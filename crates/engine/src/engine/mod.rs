//! Deals frames round-robin to the lanes, and gives them back in order.

mod batch;
mod chroma;
mod detections;
mod painting;
mod planner;
mod probe;
mod processor;
mod region;
mod report;
mod settings;
mod slot;
mod stats;
mod volume;

use std::collections::VecDeque;

pub use report::{RegionReport, Report};
use ringbuf::HeapRb;
use ringbuf::traits::Observer;
pub use settings::{Batching, Settings};
pub use stats::Latencies;
pub use volume::tall;

use self::batch::Batch;
use self::planner::{FramePlan, Planner};
use self::processor::Processor;
use self::slot::Slot;
use self::volume::VolumePasses;
use crate::device::sequence::{Sequence, Ticket};
use crate::device::{Device, Lanes};
use crate::error::{Error, PushError, Result};
use crate::frame::{Format, Frame, Picture};

/// Filters one stream of frames.
///
/// [`Engine::process`] does one picture at a time, with the least delay. [`Engine::push`] and
/// [`Engine::pop`] keep several frames of type `F` in flight, for the highest rate. Both give the
/// same bytes, on any number of lanes of one kind of device.
pub struct Engine<F = NoFrame> {
    lanes: Lanes,
    planner: Planner,
    /// Each hands one processor from frame to frame. On a GPU every slot has its own, so that frames
    /// overlap. A CPU lane does one frame at a time, so its slots share one, and the memory in it.
    processors: Vec<Sequence<Box<Processor>>>,
    /// The lane, and the processor, for frames that must all go to the same one.
    home: usize,
    /// Slots circle through these two queues. Neighbours belong to different lanes.
    idle: HeapRb<Slot<F>>,
    busy: HeapRb<Slot<F>>,
    /// There while the settings have frames filtered several at once.
    batch: Option<Batch<F>>,
    /// Frames that are older than any in `busy` or `batch`.
    finished: VecDeque<Result<(F, Report)>>,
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
        let (depth, lane_count) = (depth.max(1), lanes.lanes.len());
        let count = depth.next_multiple_of(lane_count);
        let slot = |index: usize| {
            let lane = index % lane_count;
            Slot::new(lane, if matches!(lanes.lanes[lane].device, Device::Cpu(_)) { lane } else { index })
        };
        let mut idle = HeapRb::new(count);
        idle.push_iter_overwrite((0..count).map(slot));
        Self {
            lanes: lanes.clone(),
            batch: Batch::suiting(lanes, &settings),
            planner: Planner::new(settings, lanes),
            processors: std::iter::repeat_with(Sequence::default).take(count).collect(),
            home: lanes.next_home(),
            idle,
            busy: HeapRb::new(depth),
            finished: VecDeque::new(),
        }
    }

    /// Applies to the frames that come after the call.
    pub fn set(&mut self, settings: Settings) {
        let batch = Batch::suiting(&self.lanes, &settings);
        if batch.is_some() || self.batch.is_some() {
            self.finished = std::iter::from_fn(|| self.pop()).collect();
            self.batch = batch;
        }
        self.planner.set(settings);
    }

    /// Forgets what earlier frames showed, as after a seek.
    pub fn forget(&mut self) {
        self.planner.forget();
        if let Some(batch) = &mut self.batch {
            self.finished.extend(batch.flush());
            batch.passes.forget();
        }
    }

    /// Whether the last frame's result may stand in for that of a repeat. It may not while a detection is
    /// due, since only frames bring that on.
    #[doc(hidden)]
    pub fn is_settled(&self) -> bool {
        self.planner.is_settled()
    }

    /// Filters a picture on the next lane, and waits for it.
    pub fn process(&mut self, mut picture: Picture<'_>) -> Result<Report> {
        let slot = self.take_slot()?;
        // It runs on this thread, which saves waking another.
        let report = self.planner.plan(&mut picture).and_then(|plan| {
            let (lane, ticket) = self.assign(&slot, &plan);
            let noise = self.planner.noise_tracker();
            Processor::take_turn(&self.lanes, lane, ticket, |processor| processor.run(picture, &plan, noise))
        });
        self.idle.push_overwrite(slot);
        report
    }

    /// Filters all of each slice of a volume, and returns a report for each. The slices follow each
    /// other in `voxels`, with no gap between their rows.
    ///
    /// With [`Batching::Volume`], stages that go by a histogram take one of all the slices.
    pub fn process_volume(&mut self, voxels: &mut [u8], slice: Format) -> Result<Vec<Report>> {
        match &mut self.batch {
            Some(batch) => batch.passes.process(voxels, slice),
            None => VolumePasses::new(&self.lanes, self.planner.settings()).process(voxels, slice),
        }
    }

    /// Starts a frame on the next lane. If the engine is full, or the frame does not suit the settings,
    /// the error hands it back.
    pub fn push(&mut self, mut frame: F) -> Result<(), PushError<F>> {
        if let Some(batch) = &mut self.batch {
            if batch.add(frame)? {
                self.finished.extend(batch.flush());
            }
            return Ok(());
        }
        let mut slot = match self.take_slot() {
            Ok(slot) => slot,
            Err(error) => return Err(PushError { frame, error }),
        };
        let planned =
            slot.wake(&self.lanes).and_then(|()| self.planner.plan_with_noise(&mut frame.picture()?));
        match planned {
            Ok(plan) => {
                let (lane, ticket) = self.assign(&slot, &plan);
                slot.start(frame, plan, lane, ticket);
                self.busy.push_overwrite(slot);
                Ok(())
            }
            Err(error) => {
                self.idle.push_overwrite(slot);
                Err(PushError { frame, error })
            }
        }
    }

    /// Waits for the oldest frame in flight. `None` when there is none.
    pub fn pop(&mut self) -> Option<Result<(F, Report)>> {
        if let Some(batch) = self.batch.as_mut().filter(|_| self.finished.is_empty()) {
            self.finished.extend(batch.flush());
        }
        self.finished.pop_front().or_else(|| {
            let slot = self.busy.try_pop()?;
            let finished = slot.finish();
            self.idle.push_overwrite(slot);
            Some(finished)
        })
    }

    /// As [`Engine::pop`], but only if the oldest frame is finished or the engine is full. Call it
    /// until it gives `None` after each push, and there is always room for the next.
    pub fn pop_due(&mut self) -> Option<Result<(F, Report)>> {
        let due =
            !self.finished.is_empty() || self.busy.is_full() || self.busy.first().is_some_and(Slot::is_done);
        due.then(|| self.pop()).flatten()
    }

    fn take_slot(&mut self) -> Result<Slot<F>> {
        if self.busy.is_full() { None } else { self.idle.try_pop() }.ok_or(Error::Full)
    }

    /// The frame's lane, and its turn at a processor there.
    ///
    /// What a stage remembers is several times the size of a frame, so handing it from card to card would
    /// cost more than the other lanes could save. Such frames all go to one processor. So do frames that
    /// are split into strips, since each needs every lane.
    fn assign(&mut self, slot: &Slot<F>, plan: &FramePlan) -> (usize, Ticket<Box<Processor>>) {
        let stays_home = plan.chain.remembers() || plan.in_strips;
        let (lane, processor) = if stays_home { (self.home, self.home) } else { (slot.lane, slot.processor) };
        (lane, self.processors[processor].next())
    }
}
