//! A stream's state and statistics, as the API gives them.

use std::time::Duration;

use serde::Serialize;

use super::state::Stream;
use crate::sink::{Sink, SinkStatus};
use crate::source::{NO_FRAMES, Signal};

/// A picture that has not moved for this long is frozen.
const FROZEN_AFTER: Duration = Duration::from_secs(1);

#[derive(Serialize)]
pub(crate) struct Status {
    pub name: String,
    pub state: &'static str,
    pub frames_in: u64,
    pub frames_out: u64,
    pub dropped: u64,
    pub repeated: u64,
    pub reused: u64,
    pub blanked: u64,
    pub failed: u64,
    pub fps: f64,
    pub latency_ms: Percentiles,
    #[serde(skip)]
    pub total_latency: (Duration, u64),
    pub overloaded: bool,
    /// The most that any stage does now.
    pub iterations: u32,
    size: Option<[u32; 2]>,
    sigma: Option<f32>,
    findings: serde_json::Map<String, serde_json::Value>,
    region: Option<serde_json::Value>,
    chain: String,
    preset: Option<String>,
    pub bypass: bool,
    error: Option<String>,
    #[serde(skip)]
    pub filter_error: Option<String>,
    warning: Option<&'static str>,
    pub sinks: Vec<SinkStatus>,
}

#[derive(Serialize)]
pub(crate) struct Percentiles {
    pub p50: f64,
    pub p99: f64,
}

impl Status {
    pub const STATES: [&str; 4] = ["starting", "live", "frozen", "lost"];

    /// All that makes the stream unhealthy.
    pub fn faults(&self) -> Vec<String> {
        let signal = (!matches!(self.state, "live" | "frozen")).then(|| "there is no signal".to_owned());
        let sinks = self
            .sinks
            .iter()
            .filter_map(|sink| Some(format!("sink {}: {}", sink.sink, sink.error.as_ref()?)));
        signal.into_iter().chain(self.filter_error.clone()).chain(sinks).collect()
    }
}

impl Stream {
    pub fn status(&self) -> Status {
        let (controls, (frames_in, dropped)) = (self.controls.lock().clone(), self.mailbox.counts());
        let sinks = self.sinks.iter().map(Sink::status).collect();
        let stuck = (!self.is_responsive()).then(|| "the filter does not respond".to_owned());
        let (filter_error, signal) = (stuck.or_else(|| self.errors.current()), self.mailbox.signal());
        let silence = (signal == Signal::Lost).then(|| NO_FRAMES.to_owned());
        let mut dispatcher = self.dispatcher.lock();
        let [p50, p99] = dispatcher.latencies.p50_p99().map(|time| 1e3 * time.as_secs_f64());
        let period = dispatcher.pacer.budget();
        let stats = self.stats.lock();
        Status {
            name: self.config.name.clone(),
            state: match signal {
                Signal::Starting => "starting",
                Signal::Lost => "lost",
                Signal::Present if dispatcher.latest.is_none() => "starting",
                Signal::Present if stats.last_motion.elapsed() > FROZEN_AFTER + 2 * period => "frozen",
                Signal::Present => "live",
            },
            frames_in,
            frames_out: dispatcher.frames,
            dropped,
            repeated: dispatcher.repeated,
            reused: stats.reused,
            blanked: stats.blanked,
            failed: stats.failed,
            fps: dispatcher.fps(),
            latency_ms: Percentiles { p50, p99 },
            total_latency: dispatcher.total_latency,
            overloaded: stats.overloaded,
            iterations: stats.iterations.unwrap_or(u32::MAX).min(controls.chain.most_iterations()),
            size: dispatcher
                .latest
                .as_ref()
                .map(|last| &last.pair.filtered.info)
                .map(|info| [info.width(), info.height()]),
            sigma: stats.sigma,
            findings: stats.findings.clone(),
            region: stats.region.map(|region| region.to_json()),
            chain: controls.chain.to_string(),
            preset: controls.preset,
            bypass: controls.bypass,
            error: self.mailbox.errors.current().or(silence).or_else(|| filter_error.clone()),
            filter_error,
            warning: stats.warning,
            sinks,
        }
    }
}
