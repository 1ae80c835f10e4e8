//! The thread that takes a stream's frames through the engine.
//!
//! It filters one frame at a time, on this thread, for the least delay. When that cannot hold the
//! stream's rate, it keeps as many in flight as the lanes can work on at once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use despeckle_engine::frame::{Plane, Rect, describe};
use despeckle_engine::{Engine, Frame, Lanes, Range, Report, Settings};
use gst_video::VideoInfo;
use tracing::{info, warn};

use super::job::Job;
use super::motion::MotionDetector;
use super::overload::OverloadControl;
use super::pool::BufferPool;
use super::state::Stream;
use crate::bit_depth;
use crate::config::Tuning;
use crate::devices::{Claim, Devices};
use crate::frame::{FramePair, LiveFrame};
use crate::source::{Arrival, Signal};
use crate::threads::{POLL_INTERVAL, StopToken};

/// Frames overlap when each takes more than this share of the time that there is for it.
const OVERLAP_ABOVE: f64 = 0.8;
/// How often frames in flight are looked at, while the next one is awaited.
const IN_FLIGHT_POLL: Duration = Duration::from_micros(250);

pub(super) fn run(stream: &Stream, devices: &Devices, stop: &StopToken) {
    stop.retry(
        Duration::from_secs(1),
        || Filter::new(stream, devices.lanes()?).run(devices, stop),
        |error| stream.errors.report(&error),
    );
}

/// A frame that has been taken from the mailbox.
struct Taken {
    frame: LiveFrame,
    arrived: Instant,
    started: Instant,
    /// The settings that were in force when it was taken.
    tuning: Arc<Tuning>,
}

/// It lasts until a lane fails or comes back.
struct Filter<'a> {
    stream: &'a Stream,
    engine: Engine<Job>,
    /// Those in the engine, the oldest first.
    in_flight: VecDeque<Taken>,
    /// How long frames have lately taken from start to finish, and when the last one finished.
    delay: Duration,
    last_finish: Instant,
    /// There while `delay` is too long for one frame at a time.
    claim: Option<Claim>,
    lanes: Lanes,
    /// The settings that the engine has, the cap on their iterations, and the source's scan areas.
    in_force: Option<(Arc<Tuning>, u32, Vec<Rect>)>,
    /// The values that 16-bit frames of this format have used since the signal came.
    range: Option<(Arc<VideoInfo>, Range)>,
    /// The last frame that these settings filtered.
    last: Option<FramePair>,
    overload: OverloadControl,
    motion: MotionDetector,
    pool: BufferPool,
}

impl<'a> Filter<'a> {
    fn new(stream: &'a Stream, lanes: Lanes) -> Self {
        Self {
            stream,
            engine: Engine::with_depth(&lanes, Settings::default(), lanes.depth()),
            in_flight: VecDeque::new(),
            delay: Duration::ZERO,
            last_finish: Instant::now(),
            claim: None,
            lanes,
            in_force: None,
            range: None,
            last: None,
            overload: OverloadControl::new(stream.config.min_iterations),
            motion: MotionDetector::default(),
            pool: BufferPool::new(),
        }
    }

    fn run(mut self, devices: &Devices, stop: &StopToken) -> Result<()> {
        let stream = self.stream;
        while !stop.requested() && devices.are_current(&self.lanes) {
            let now = Instant::now();
            stream.stats.lock().heartbeat = now;
            let earliest = stream.dispatcher.lock().pacer.start_at(self.overload.cost);
            let wait = if self.in_flight.is_empty() { POLL_INTERVAL } else { IN_FLIGHT_POLL };
            let arrival = stream.mailbox.take(earliest.unwrap_or(now), now + wait);
            self.collect(usize::MAX)?;
            // A grabber cannot be opened again while its buffers are held.
            if !matches!(arrival, Some(Arrival::Frame(..))) && stream.mailbox.signal() == Signal::Lost {
                self.collect(0)?;
                (self.last, self.range, self.claim) = (None, None, None);
                self.engine.forget();
            }
            match arrival {
                Some(Arrival::Message(message)) => {
                    // A pose must not overtake the image before it.
                    self.collect(0)?;
                    let blanks = stream.controls.lock().live.settings.blank_outside;
                    stream.sinks.iter().for_each(|sink| sink.forward(&message, blanks));
                }
                Some(Arrival::Frame(frame, arrived)) => {
                    let limit = stream.dispatcher.lock().pacer.budget().mul_f64(OVERLAP_ABOVE);
                    self.claim =
                        (self.delay > limit).then(|| self.claim.take().unwrap_or_else(|| devices.claim()));
                    self.handle(frame, arrived)?;
                }
                None => {}
            }
            // The next frame stays in the mailbox until it can start, so that it is the newest.
            self.collect(self.most_in_flight() - 1)?;
        }
        self.collect(0)
    }

    fn most_in_flight(&self) -> usize {
        let share = self.claim.as_ref().map_or(1, |claim| claim.share_of(self.engine.concurrency()));
        share.min(self.lanes.depth())
    }

    /// Sends on the frames that are finished, and waits until no more than `most` are in flight.
    fn collect(&mut self, most: usize) -> Result<()> {
        loop {
            let finished =
                if self.in_flight.len() > most { self.engine.pop() } else { self.engine.pop_due() };
            let Some((finished, taken)) = finished.and_then(|done| Some((done, self.in_flight.pop_front()?)))
            else {
                return Ok(());
            };
            let pair = finished.map(|(job, report)| self.accept(&taken, job, report));
            self.finish(taken, pair.map(Some).map_err(Into::into))?;
        }
    }

    fn handle(&mut self, mut frame: LiveFrame, arrived: Instant) -> Result<()> {
        let (stream, started) = (self.stream, Instant::now());
        if frame.range.is_none() && bit_depth::is_16_bit(frame.info.format()) {
            let before = self.range.take().filter(|before| before.0 == frame.info);
            let range =
                before.map_or(Range::Used, |before| before.1).union(bit_depth::used_range(&frame.map()?)?);
            (frame.range, self.range) = (Some(range), Some((frame.info.clone(), range)));
        }
        let tuning = stream.controls.lock().live.clone();
        let taken = Taken { frame, arrived, started, tuning: tuning.clone() };
        let Settings { chain, draw_region, blank_outside, .. } = &tuning.settings;
        if tuning.bypass || chain.steps().is_empty() && !draw_region && !blank_outside {
            self.collect(0)?;
            self.engine.forget();
            return self.finish(taken, Ok(None));
        }
        self.apply(&tuning, self.overload.iterations.unwrap_or(u32::MAX).min(chain.most_iterations()))?;
        if let Some(pair) = self.reuse(&taken.frame)? {
            return self.finish(taken, Ok(Some(pair)));
        }
        let job = self
            .pool
            .acquire(&self.lanes, taken.frame.info.size())
            .and_then(|target| Job::new(&taken.frame, target));
        let outcome = if self.most_in_flight() > 1 {
            match job.and_then(|job| Ok(self.engine.push(job).map_err(|refused| refused.error)?)) {
                Ok(()) => {
                    self.in_flight.push_back(taken);
                    tracing::trace!("{}: {} frames are in flight", stream.config.name, self.in_flight.len());
                    return Ok(());
                }
                Err(error) => self.collect(0).and(Err(error)),
            }
        } else {
            self.collect(0)?;
            job.and_then(|mut job| {
                let report = self.engine.process(job.picture()?)?;
                Ok(Some(self.accept(&taken, job, report)))
            })
        };
        self.finish(taken, outcome)
    }

    /// Sends a frame to the sinks. `outcome` has no pair if it is not to be filtered.
    fn finish(
        &mut self,
        Taken { frame, arrived, started, mut tuning }: Taken,
        outcome: Result<Option<FramePair>>,
    ) -> Result<()> {
        let (stream, blank_outside) = (self.stream, tuning.settings.blank_outside);
        let wanted = tuning.settings.chain.most_iterations();
        let filtered = match outcome {
            Ok(filtered) => {
                stream.errors.clear();
                filtered
            }
            Err(error) => {
                let fate = if blank_outside { "frames are made black" } else { "frames pass unfiltered" };
                stream.errors.report(&error.context(fate));
                stream.stats.lock().failed += 1;
                // So that snapshots and recordings do not call it filtered.
                Arc::make_mut(&mut tuning).bypass = true;
                None
            }
        };
        let pair = filtered.map_or_else(|| self.unfiltered(&frame, blank_outside), Ok)?;
        let is_black = pair.blanking.as_ref().is_some_and(|report| report.areas().is_empty());
        stream.stats.lock().blanked += u64::from(is_black);

        let mut dispatcher = stream.dispatcher.lock();
        dispatcher.pacer.observe(stream.mailbox.rate());
        let budget = dispatcher.pacer.budget();
        if stream.mailbox.signal() == Signal::Present {
            dispatcher.send_new(pair, tuning, arrived, &stream.sinks)?;
        } else {
            stream.mailbox.count_drop();
        }
        drop(dispatcher);

        let now = Instant::now();
        tracing::trace!(
            "{}: a frame waited {:.0?}, and took {:.0?}",
            stream.config.name,
            started - arrived,
            now - started
        );
        // One slow frame, such as the first, says little.
        self.delay = (7 * self.delay + (now - started).min(2 * budget)) / 8;
        // Frames that overlap share their time.
        let cost = now - started.max(std::mem::replace(&mut self.last_finish, now));
        if let Some(change) = self.overload.record(now, cost, budget, wanted) {
            match self.overload.overloaded {
                true => warn!("{}: {change}", stream.config.name),
                false => info!("{}: {change}", stream.config.name),
            }
        }
        let mapped = frame.map()?;
        let (stride, format) = describe(&mapped)?;
        let moved = self.motion.has_moved(Plane::new(mapped.plane_data(0)?, stride, format)?, now);
        let mut stats = stream.stats.lock();
        (stats.overloaded, stats.iterations) = (self.overload.overloaded, self.overload.iterations);
        (stats.last_frame, stats.last_motion) = (now, if moved { now } else { stats.last_motion });
        Ok(())
    }

    /// A live picture with its speckle is better than an old one. But no region is known in it, so
    /// blanking leaves nothing.
    fn unfiltered(&mut self, frame: &LiveFrame, blank_outside: bool) -> Result<FramePair> {
        self.last = None;
        self.stream.stats.lock().set_region(None, &self.stream.config.name);
        if blank_outside { FramePair::black(frame) } else { Ok(FramePair::unchanged(frame.clone())) }
    }

    fn apply(&mut self, tuning: &Arc<Tuning>, iterations: u32) -> Result<()> {
        let (areas, settings) = (self.stream.mailbox.scan_areas.lock().clone(), &tuning.settings);
        let is_same = |held: &Arc<Tuning>| Arc::ptr_eq(held, tuning) || held.settings == *settings;
        if self
            .in_force
            .as_ref()
            .is_none_or(|held| !is_same(&held.0) || held.1 != iterations || held.2 != areas)
        {
            self.collect(0)?;
            let capped = settings.chain.clone().with_iterations_up_to(iterations);
            self.engine
                .set(settings.clone().with_chain(capped).with_region(settings.region.guided_by(&areas)));
            self.last = None;
        }
        self.in_force = Some((tuning.clone(), iterations, areas));
        Ok(())
    }

    /// The last result again, if `frame` repeats the frame before it.
    fn reuse(&mut self, frame: &LiveFrame) -> Result<Option<FramePair>> {
        let before = self
            .in_flight
            .back()
            .map(|taken| &taken.frame)
            .or(self.last.as_ref().map(|last| &last.unfiltered));
        if !self.engine.is_settled() || !before.is_some_and(|before| before.has_pixels_of(frame)) {
            return Ok(None);
        }
        self.collect(0)?;
        let Some(last) = self.last.take() else { return Ok(None) };
        self.stream.stats.lock().reused += 1;
        Ok(Some(self.pair(frame, last.filtered.buffer, last.blanking)))
    }

    fn accept(&mut self, taken: &Taken, job: Job, mut report: Report) -> FramePair {
        let (stream, mut stats) = (self.stream, self.stream.stats.lock());
        (stats.sigma, stats.findings) = (report.sigma, std::mem::take(&mut report.findings));
        stats.estimates = report.automatic_values();
        stats.set_region(Some(&report), &stream.config.name);
        let blanking = taken.tuning.settings.blank_outside.then(|| report.into());
        self.pair(&taken.frame, gst::Buffer::from_mut_slice(job.target), blanking)
    }

    fn pair(
        &mut self,
        frame: &LiveFrame,
        mut buffer: gst::Buffer,
        blanking: Option<Arc<Report>>,
    ) -> FramePair {
        if buffer.flags() != frame.buffer.flags() {
            buffer.make_mut().unset_flags(gst::BufferFlags::all());
            buffer.make_mut().set_flags(frame.buffer.flags());
        }
        let filtered = LiveFrame { buffer, ..frame.clone() };
        self.last.insert(FramePair { unfiltered: frame.clone(), filtered, blanking }).clone()
    }
}
