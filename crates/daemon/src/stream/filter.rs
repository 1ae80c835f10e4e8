//! The thread that takes a stream's frames through the engine.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use despeckle_engine::frame::{Plane, Rect, describe};
use despeckle_engine::{Chain, Engine, Lanes, Picture, Range, Report, Settings};
use gst_video::VideoInfo;
use tracing::{info, warn};

use super::motion::MotionDetector;
use super::overload::OverloadControl;
use super::pool::BufferPool;
use super::state::Stream;
use crate::bit_depth;
use crate::devices::Devices;
use crate::frame::{FramePair, LiveFrame};
use crate::source::Signal;
use crate::threads::{POLL_INTERVAL, StopToken};

pub(super) fn run(stream: &Stream, devices: &Devices, stop: &StopToken) {
    stop.retry(
        Duration::from_secs(1),
        || Filter::new(stream, devices.lanes()?).run(devices, stop),
        |error| stream.errors.report(&error),
    );
}

/// It lasts until a lane fails or comes back.
struct Filter<'a> {
    stream: &'a Stream,
    engine: Engine,
    lanes: Lanes,
    /// The chain that the engine has, the cap on its iterations, and the source's scan areas.
    chain: Option<(Arc<Chain>, u32, Vec<Rect>)>,
    /// The values that 16-bit frames of this format have used since the signal came.
    range: Option<(Arc<VideoInfo>, Range)>,
    /// The last frame that this chain filtered.
    last: Option<FramePair>,
    overload: OverloadControl,
    motion: MotionDetector,
    pool: BufferPool,
}

impl<'a> Filter<'a> {
    fn new(stream: &'a Stream, lanes: Lanes) -> Self {
        Self {
            stream,
            engine: Engine::new(&lanes, Settings::default()),
            lanes,
            chain: None,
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
            let (messages, arrival) = stream.mailbox.take(earliest.unwrap_or(now), now + POLL_INTERVAL);
            for message in messages.into_iter().map(Arc::new) {
                stream.sinks.iter().for_each(|sink| sink.forward(&message));
            }
            match arrival {
                Some((frame, arrived)) => self.handle(frame, arrived)?,
                // A grabber cannot be opened again while its buffers are held.
                None if stream.mailbox.signal() == Signal::Lost => {
                    (self.last, self.range) = (None, None);
                    self.engine.forget();
                }
                None => {}
            }
        }
        Ok(())
    }

    fn handle(&mut self, mut frame: LiveFrame, arrived: Instant) -> Result<()> {
        let (stream, start) = (self.stream, Instant::now());
        if frame.range.is_none() && bit_depth::is_16_bit(frame.info.format()) {
            let before = self.range.take().filter(|before| before.0 == frame.info);
            let range =
                before.map_or(Range::Used, |before| before.1).union(bit_depth::used_range(&frame.map()?)?);
            (frame.range, self.range) = (Some(range), Some((frame.info.clone(), range)));
        }
        let (chain, bypass) = {
            let controls = stream.controls.lock();
            (controls.chain.clone(), controls.bypass)
        };
        let wanted = chain.most_iterations();
        let Settings { draw_region, blank_outside, .. } = stream.config.settings;
        let outcome = if bypass || chain.steps().is_empty() && !draw_region && !blank_outside {
            self.engine.forget();
            Ok(None)
        } else {
            self.filter(&frame, chain, self.overload.iterations.unwrap_or(wanted).min(wanted)).map(Some)
        };
        let filtered = match outcome {
            Ok(filtered) => {
                stream.errors.clear();
                filtered
            }
            Err(error) => {
                let fate = if blank_outside { "frames are made black" } else { "frames pass unfiltered" };
                stream.errors.report(&error.context(fate));
                stream.stats.lock().failed += 1;
                None
            }
        };
        let pair = filtered.map_or_else(|| self.unfiltered(&frame), Ok)?;
        let is_black = pair.blanking.as_ref().is_some_and(|report| report.areas().is_empty());
        stream.stats.lock().blanked += u64::from(is_black);

        let mut dispatcher = stream.dispatcher.lock();
        dispatcher.pacer.observe(stream.mailbox.rate());
        let budget = dispatcher.pacer.budget();
        if stream.mailbox.signal() == Signal::Present {
            dispatcher.send_new(pair, arrived, &stream.sinks)?;
        }
        drop(dispatcher);

        let now = Instant::now();
        if let Some(change) = self.overload.record(now, now - start, budget, wanted) {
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
        stats.last_motion = if moved { now } else { stats.last_motion };
        Ok(())
    }

    /// A live picture with its speckle is better than an old one. But no region is known in it, so
    /// blanking leaves nothing.
    fn unfiltered(&mut self, frame: &LiveFrame) -> Result<FramePair> {
        self.last = None;
        self.stream.stats.lock().set_region(None, &self.stream.config.name);
        if !self.stream.config.settings.blank_outside {
            return Ok(FramePair::unchanged(frame.clone()));
        }
        let nothing = Arc::new(Report::default());
        Ok(FramePair {
            unfiltered: frame.clone(),
            filtered: frame.blanked(&nothing)?,
            blanking: Some(nothing),
        })
    }

    fn filter(&mut self, frame: &LiveFrame, chain: Arc<Chain>, iterations: u32) -> Result<FramePair> {
        let areas = self.stream.mailbox.scan_areas.lock().clone();
        if self.chain.as_ref().is_none_or(|held| held.0 != chain || held.1 != iterations || held.2 != areas) {
            let settings = &self.stream.config.settings;
            let region = settings.region.guided_by(&areas);
            let capped = Chain::clone(&chain).with_iterations_up_to(iterations);
            self.engine.set(settings.clone().with_chain(capped).with_region(region));
            (self.chain, self.last) = (Some((chain, iterations, areas)), None);
        }
        let (mut buffer, blanking) = match self
            .last
            .take()
            .filter(|last| self.engine.is_settled() && last.unfiltered.has_pixels_of(frame))
        {
            Some(last) => {
                self.stream.stats.lock().reused += 1;
                (last.filtered.buffer, last.blanking)
            }
            None => self.compute(frame)?,
        };
        if buffer.flags() != frame.buffer.flags() {
            buffer.make_mut().unset_flags(gst::BufferFlags::all());
            buffer.make_mut().set_flags(frame.buffer.flags());
        }
        let filtered = LiveFrame { buffer, ..frame.clone() };
        Ok(self.last.insert(FramePair { unfiltered: frame.clone(), filtered, blanking }).clone())
    }

    /// Filters into a buffer of the lanes' own memory, and leaves the frame for unfiltered sinks.
    /// Also returns [`FramePair::blanking`].
    fn compute(&mut self, frame: &LiveFrame) -> Result<(gst::Buffer, Option<Arc<Report>>)> {
        let (stride, format) = describe(&frame.map()?)?;
        let (len, source) = (frame.info.size(), frame.buffer.map_readable()?);
        let mut memory = self.pool.acquire(&self.lanes, len)?;

        // The planes after the first hold chroma and alpha.
        let first_plane =
            frame.info.offset().iter().copied().filter(|&offset| offset > 0).min().unwrap_or(len);
        let (luma, rest) = memory.as_mut().split_at_mut(first_plane);
        rest.copy_from_slice(&source[first_plane..len]);
        // A pixel of packed YUV shares its chroma with the next, which at an odd width is padding.
        for (to, from) in
            luma.chunks_mut(stride).zip(source.chunks(stride)).filter(|_| stride > format.row_bytes())
        {
            let padding = format.row_bytes()..to.len();
            to[padding.clone()].copy_from_slice(&from[padding]);
        }
        let second_plane = frame.info.offset().get(2).map_or(len, |&offset| offset.max(first_plane));
        let chroma = rest.split_at_mut(second_plane - first_plane).into();
        let picture = Picture::new(luma, stride, format)?.with_chroma(&frame.info, chroma)?;
        let mut report = self.engine.process(picture.reading(&source[..first_plane])?)?;
        let mut stats = self.stream.stats.lock();
        (stats.sigma, stats.findings) = (report.sigma, std::mem::take(&mut report.findings));
        stats.set_region(Some(&report), &self.stream.config.name);
        Ok((
            gst::Buffer::from_mut_slice(memory),
            self.stream.config.settings.blank_outside.then(|| report.into()),
        ))
    }
}
