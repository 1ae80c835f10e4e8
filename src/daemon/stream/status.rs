//! A stream's state and statistics, as the API gives them.

use std::time::Duration;

use serde::Serialize;

use super::Stream;
use super::feed::Signal;
use crate::daemon::sink::{Sink, SinkStatus};

/// A picture that has not moved for this long is frozen.
const STILL: Duration = Duration::from_secs(1);

#[derive(Serialize)]
pub(in crate::daemon) struct Status {
    pub name: String,
    pub state: &'static str,
    pub frames_in: u64,
    pub frames_out: u64,
    pub dropped: u64,
    pub repeated: u64,
    pub reused: u64,
    pub blanked: u64,
    pub fps: f64,
    pub latency_ms: Percentiles,
    pub overloaded: bool,
    /// The most that any stage does now.
    pub iterations: u32,
    size: Option<[u32; 2]>,
    sigma: Option<f32>,
    findings: serde_json::Map<String, serde_json::Value>,
    region: Option<serde_json::Value>,
    chain: String,
    preset: Option<String>,
    bypass: bool,
    error: Option<String>,
    warning: Option<&'static str>,
    pub sinks: Vec<SinkStatus>,
}

#[derive(Serialize)]
pub(in crate::daemon) struct Percentiles {
    pub p50: f64,
    pub p99: f64,
}

impl Status {
    pub const STATES: [&str; 4] = ["starting", "live", "frozen", "lost"];

    pub fn has_signal(&self) -> bool {
        matches!(self.state, "live" | "frozen")
    }
}

impl Stream {
    pub fn status(&self) -> Status {
        let (controls, (frames_in, dropped)) = (self.controls.lock().clone(), self.feed.counts());
        let sinks = self.sinks.iter().map(Sink::status).collect();
        let mut outlet = self.outlet.lock();
        let [p50, p99] = outlet.latencies.p50_p99().map(|time| 1e3 * time.as_secs_f64());
        let period = outlet.pacer.budget();
        let effort = self.effort.lock();
        Status {
            name: self.config.name.clone(),
            state: match self.feed.signal() {
                Signal::Starting => "starting",
                Signal::Lost => "lost",
                Signal::Present if outlet.latest.is_none() => "starting",
                Signal::Present if effort.last_motion.elapsed() > STILL + 2 * period => "frozen",
                Signal::Present => "live",
            },
            frames_in,
            frames_out: outlet.frames,
            dropped,
            repeated: outlet.repeated,
            reused: effort.reused,
            blanked: effort.blanked,
            fps: outlet.fps(),
            latency_ms: Percentiles { p50, p99 },
            overloaded: effort.overloaded,
            iterations: effort.iterations.unwrap_or(u32::MAX).min(controls.chain.most_iterations()),
            size: outlet
                .latest
                .as_ref()
                .map(|last| &last.pair.filtered.info)
                .map(|info| [info.width(), info.height()]),
            sigma: effort.sigma,
            findings: effort.findings.clone(),
            region: effort.region.map(|region| region.to_json()),
            chain: controls.chain.to_string(),
            preset: controls.preset,
            bypass: controls.bypass,
            error: self.feed.trouble.current().or_else(|| self.trouble.current()),
            warning: effort.warning,
            sinks,
        }
    }
}
