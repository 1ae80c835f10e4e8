//! A stream's state and statistics, as the API gives them.

use std::time::Duration;

use serde::Serialize;

use super::state::Stream;
use crate::frame::LiveFrame;
use crate::sink::{Sink, SinkStatus};
use crate::source::{NO_FRAMES, Signal};

/// A picture that has not moved for this long is frozen, and a source that has sent none is waited for.
const STILL_AFTER: Duration = Duration::from_secs(1);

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
    /// A pixel's width over its height.
    pixel_aspect: Option<f64>,
    sigma: Option<f32>,
    estimates: serde_json::Map<String, serde_json::Value>,
    findings: serde_json::Map<String, serde_json::Value>,
    region: Option<serde_json::Value>,
    /// It changes when the region's pixels do.
    region_serial: u64,
    region_setting: String,
    marks: String,
    draw_region: bool,
    blank_outside: bool,
    chain: String,
    preset: Option<String>,
    pub bypass: bool,
    unsaved: Vec<&'static str>,
    /// `None` if no recording is manual.
    recording: Option<bool>,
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
    pub const STATES: [&str; 5] = ["starting", "live", "frozen", "waiting", "lost"];

    /// All that makes the stream unhealthy.
    pub fn faults(&self) -> Vec<String> {
        let signal = matches!(self.state, "starting" | "lost").then(|| "there is no signal".to_owned());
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
        let (stats, live) = (self.stats.lock(), &controls.live);
        let (still, is_present) = (STILL_AFTER + 2 * period, signal == Signal::Present);
        let shown = dispatcher.latest.as_ref().map(|last| &last.pair.filtered);
        let estimates = stats.estimates.filter(|_| is_present).into_iter().flatten();
        Status {
            name: self.config.name.clone(),
            state: match signal {
                Signal::Starting => "starting",
                Signal::Lost => "lost",
                Signal::Present if dispatcher.latest.is_none() => "starting",
                Signal::Present if self.mailbox.last_arrival().elapsed() > still => "waiting",
                Signal::Present if stats.last_frame - stats.last_motion > still => "frozen",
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
            overloaded: stats.overloaded && is_present,
            iterations: stats.iterations.unwrap_or(u32::MAX).min(live.settings.chain.most_iterations()),
            size: shown.map(|frame| [frame.info.width(), frame.info.height()]),
            pixel_aspect: shown.map(LiveFrame::pixel_aspect),
            sigma: stats.sigma.filter(|_| is_present),
            estimates: estimates.map(|(name, value)| (name.to_owned(), value.into())).collect(),
            findings: if is_present { stats.findings.clone() } else { Default::default() },
            region: stats.region.filter(|_| is_present).map(|region| region.to_json()),
            region_serial: stats.areas.1,
            region_setting: live.region_text(),
            marks: live.settings.marks_in_force().to_string(),
            draw_region: live.settings.draw_region,
            blank_outside: live.settings.blank_outside,
            chain: live.settings.chain.to_string(),
            preset: live.preset.clone(),
            bypass: live.bypass,
            unsaved: live.differences(&controls.saved),
            recording: self.has_manual_recording().then_some(controls.is_recording),
            error: self.mailbox.errors.current().or(silence).or_else(|| filter_error.clone()),
            filter_error,
            warning: stats.warning.filter(|_| is_present),
            sinks,
        }
    }
}
