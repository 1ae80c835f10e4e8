//! Deals frames round-robin to the lanes, and gives them back in order.

mod batch;
mod chroma;
mod dealer;
mod detections;
mod painting;
mod planner;
mod probe;
mod processor;
mod region;
mod report;
mod resident;
mod settings;
mod slot;
mod stats;
mod volume;
mod worker;

use std::collections::VecDeque;
use std::time::Instant;

pub use report::{RegionReport, Report};
use ringbuf::HeapRb;
use ringbuf::traits::Observer;
pub use settings::{Batching, Settings};
pub use stats::Latencies;
pub use volume::tall;

use self::batch::Batch;
use self::dealer::Dealer;
use self::planner::Planner;
use self::processor::Processor;
use self::slot::Slot;
use self::volume::VolumePasses;
use crate::device::Lanes;
use crate::device::cuda::{Carrier, Mirror, Remote};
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
    dealer: Dealer,
    /// For frames that are on a card.
    mirror: Option<Mirror>,
    /// Slots circle through these two queues.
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
        let (depth, settings) = (depth.max(1), settings.resolved());
        let mut idle = HeapRb::new(depth);
        idle.push_iter_overwrite((0..depth).map(|_| Slot::new()));
        Self {
            lanes: lanes.clone(),
            batch: Batch::suiting(lanes, &settings),
            planner: Planner::new(settings, lanes),
            dealer: Dealer::new(lanes, depth),
            mirror: None,
            idle,
            busy: HeapRb::new(depth),
            finished: VecDeque::new(),
        }
    }

    /// Applies to the frames that come after the call.
    pub fn set(&mut self, settings: Settings) {
        let settings = settings.resolved();
        if settings == *self.planner.settings() {
            return;
        }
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
        self.check_room()?;
        let start = Instant::now();
        let mut plan = self.planner.plan(&mut picture, &mut Remote::default())?;
        tracing::trace!("planned in {:.0?}", start.elapsed());
        plan.carrier = Carrier::Kernel;
        let (turn, noise) = (self.dealer.deal(&mut plan, true), self.planner.noise_tracker());
        // It runs on this thread, which saves waking another.
        Processor::take_turn(&self.lanes, turn, |processor| processor.run(picture, &plan, noise))
    }

    /// Filters all of each slice of a volume, and returns a report for each. The slices follow each
    /// other in `voxels`, with no gap between their rows.
    ///
    /// With [`Batching::Volume`], stages that go by a histogram take one of all the slices.
    pub fn process_volume(&mut self, voxels: &mut [u8], slice: Format) -> Result<Vec<Report>> {
        match &mut self.batch {
            Some(batch) => {
                batch.passes.forget();
                batch.passes.process(voxels, slice)
            }
            None => VolumePasses::new(&self.lanes, self.planner.settings()).process(voxels, slice),
        }
    }

    /// Starts a frame on the next lane. If the engine is full, or the frame does not suit the settings,
    /// the error hands it back.
    pub fn push(&mut self, mut frame: F) -> Result<(), PushError<F>> {
        if let Some(batch) = &mut self.batch {
            return batch.add(frame, &mut self.finished);
        }
        let Some(mut slot) = self.idle.try_pop() else { return Err(PushError { frame, error: Error::Full }) };
        let mut plan = || self.planner.plan_with_noise(&mut frame.picture()?, &mut Remote::default());
        match slot.wake(&self.lanes).and_then(|()| plan()) {
            Ok(mut plan) => {
                let turn = self.dealer.deal(&mut plan, self.busy.iter().all(Slot::is_done));
                slot.start(frame, plan, turn);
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

    /// As [`Engine::pop`], but only if the oldest frame is finished or the engine has all the frames that
    /// it can use. Call it until it gives `None` after each push, and there is always room for the next.
    pub fn pop_due(&mut self) -> Option<Result<(F, Report)>> {
        let has_enough = self.busy.is_full() || self.busy.occupied_len() >= 2 * self.concurrency();
        let due = !self.finished.is_empty() || has_enough || self.busy.first().is_some_and(Slot::is_done);
        due.then(|| self.pop()).flatten()
    }

    /// How many frames like the last one the lanes can work on at once. More than that wait their turn.
    pub fn concurrency(&self) -> usize {
        self.dealer.concurrency
    }

    fn check_room(&self) -> Result<()> {
        if self.busy.is_full() { Err(Error::Full) } else { Ok(()) }
    }
}
