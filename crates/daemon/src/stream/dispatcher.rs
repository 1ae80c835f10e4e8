//! Timestamps frames and sends them to the sinks: new ones, repeats, and the "no signal" image.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use despeckle_engine::Latencies;
use tracing::{info, warn};

use super::no_signal;
use super::pacer::Pacer;
use crate::config::Tuning;
use crate::frame::{Content, Epoch, FramePair, OutputFrame};
use crate::sink::Sink;
use crate::source::Signal;

/// The latency's percentiles cover this many frames.
const LATENCY_WINDOW: usize = 600;
const RATE_WINDOW: Duration = Duration::from_secs(2);

pub(super) struct Dispatcher {
    /// The stream's name, for the log.
    name: String,
    pub pacer: Pacer,
    epoch: Epoch,
    pub latest: Option<Arc<OutputFrame>>,
    /// Whether `latest` is the "no signal" image.
    showing_no_signal: bool,
    pub frames: u64,
    pub repeated: u64,
    /// From a frame's arrival until the sinks have it.
    pub latencies: Latencies,
    /// The sum of all of them, and their count.
    pub total_latency: (Duration, u64),
    recent: VecDeque<Instant>,
}

impl Dispatcher {
    pub fn new(name: &str, fps: Option<gst::Fraction>, epoch: Epoch) -> Self {
        Self {
            name: name.to_owned(),
            pacer: Pacer::new(fps, epoch.instant),
            epoch,
            latest: None,
            showing_no_signal: false,
            frames: 0,
            repeated: 0,
            latencies: Latencies::new(LATENCY_WINDOW),
            total_latency: Default::default(),
            recent: VecDeque::new(),
        }
    }

    pub fn send_new(
        &mut self,
        pair: FramePair,
        tuning: Arc<Tuning>,
        arrived: Instant,
        sinks: &[Sink],
    ) -> Result<()> {
        self.send(pair, Content::New(tuning), sinks)?;
        if std::mem::take(&mut self.showing_no_signal) {
            info!("{}: there is a signal", self.name);
        }
        let latency = arrived.elapsed();
        self.latencies.record(latency);
        self.total_latency = (self.total_latency.0 + latency, self.total_latency.1 + 1);
        Ok(())
    }

    fn send(&mut self, pair: FramePair, content: Content, sinks: &[Sink]) -> Result<()> {
        let (now, is_new) = (Instant::now(), matches!(content, Content::New(_)));
        let moment = gst::ClockTime::try_from(self.pacer.send(now, is_new) - self.epoch.instant)?;
        let (info, fps) = (&pair.filtered.info, self.pacer.rate().unwrap_or_else(|| 0.into()));
        let same = |last: &&Arc<OutputFrame>| {
            last.pair.filtered.info == *info
                && last.caps.structure(0).is_some_and(|fields| fields.get("framerate") == Ok(fps))
        };
        let caps = match self.latest.as_ref().filter(same) {
            Some(last) => last.caps.clone(),
            None => {
                let mut caps = info.to_caps()?;
                caps.make_mut().set("framerate", fps);
                caps
            }
        };
        let output = Arc::new(OutputFrame {
            time: self.latest.as_ref().map_or(moment, |last| moment.max(last.time + gst::ClockTime::MSECOND)),
            duration: self.pacer.period().try_into()?,
            wall_time: SystemTime::now(),
            pair,
            content,
            caps,
        });
        sinks.iter().for_each(|sink| sink.send(&output));
        self.latest = Some(output);
        self.frames += 1;
        self.recent.push_back(now);
        while self.recent.len() > 2 && now - self.recent[0] > RATE_WINDOW {
            self.recent.pop_front();
        }
        Ok(())
    }

    /// Frames sent a second, over the last [`RATE_WINDOW`].
    pub fn fps(&self) -> f64 {
        let span =
            self.recent.front().zip(self.recent.back()).map(|(first, last)| (*last - *first).as_secs_f64());
        span.filter(|&span| span > 0.0).map_or(0.0, |span| (self.recent.len() - 1) as f64 / span)
    }

    /// Sends the last frame again if one is overdue, or the "no signal" image if the signal is lost.
    pub fn fill(&mut self, signal: Signal, live: &Arc<Tuning>, sinks: &[Sink]) -> Result<()> {
        let last = self.latest.clone();
        if signal == Signal::Lost && !self.showing_no_signal {
            warn!("{}: the signal is lost", self.name);
            self.showing_no_signal = true;
            let image = no_signal::draw(last.as_ref().map(|last| &last.pair.filtered))?;
            return self.send(FramePair::unchanged(image), Content::NoSignal, sinks);
        }
        let Some(last) = last.filter(|_| Instant::now() >= self.pacer.repeat_at()) else { return Ok(()) };
        self.repeated += u64::from(!self.showing_no_signal);
        if last.content.tuning().is_some_and(|then| live.may_hide_more_than(then)) {
            return self.send(FramePair::black(&last.pair.unfiltered)?, Content::Repeat(live.clone()), sinks);
        }
        let content = last.content.tuning().cloned().map_or(Content::NoSignal, Content::Repeat);
        self.send(last.pair.clone(), content, sinks)
    }
}
