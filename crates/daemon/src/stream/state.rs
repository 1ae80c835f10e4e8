//! What a stream's threads and the HTTP server share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use despeckle_engine::scene::Area;
use despeckle_engine::{RegionReport, Report};
use parking_lot::Mutex;
use tracing::warn;

use super::dispatcher::Dispatcher;
use crate::config::{Tuning, Wiring};
use crate::error_state::ErrorState;
use crate::frame::{Epoch, OutputFrame};
use crate::sink::Sink;
use crate::source::Mailbox;

/// What the console may change.
#[derive(Clone)]
pub(crate) struct Controls {
    /// Shared, because the filter takes it for every frame.
    pub live: Arc<Tuning>,
    /// As the file or the flags have it.
    pub saved: Arc<Tuning>,
    /// Whether the manual recordings are on.
    pub is_recording: bool,
}

impl Controls {
    pub fn new(saved: &Tuning) -> Self {
        let saved = Arc::new(saved.clone());
        Self { live: saved.clone(), saved, is_recording: false }
    }

    pub fn reload(&mut self, new: &Tuning) {
        (self.live, self.saved) = (self.live.rebased(&self.saved, new).into(), new.clone().into());
    }
}

/// What the filter thread reports, for the API and the watchdog.
pub(super) struct FilterStats {
    pub overloaded: bool,
    /// The cap on iterations that overload has brought, if any.
    pub iterations: Option<u32>,
    pub sigma: Option<f32>,
    /// What `auto` stands for in each parameter that has it.
    pub estimates: Option<[(&'static str, f32); 3]>,
    /// In the last frame that was filtered.
    pub findings: serde_json::Map<String, serde_json::Value>,
    /// Frames that were the same as the one before, and were not computed.
    pub reused: u64,
    /// Frames that blanking made all black.
    pub blanked: u64,
    /// Frames that an error kept from being filtered.
    pub failed: u64,
    /// In the last frame, unless it passed the engine by.
    pub region: Option<RegionReport>,
    /// The pixels of that region, and how often they have changed.
    pub areas: (Arc<[Area]>, u64),
    pub warning: Option<&'static str>,
    pub last_frame: Instant,
    pub last_motion: Instant,
    pub heartbeat: Instant,
}

impl FilterStats {
    fn new(now: Instant) -> Self {
        Self {
            overloaded: false,
            iterations: None,
            sigma: None,
            estimates: None,
            findings: Default::default(),
            reused: 0,
            blanked: 0,
            failed: 0,
            region: None,
            areas: Default::default(),
            warning: None,
            last_frame: now,
            last_motion: now,
            heartbeat: now,
        }
    }

    /// Logs a warning when it begins.
    pub fn set_region(&mut self, report: Option<&Report>, stream: &str) {
        let warning = report.and_then(Report::warning);
        if let Some(warning) = warning.filter(|_| warning != self.warning) {
            warn!("{stream}: warning: {warning}");
        }
        (self.region, self.warning) = (report.map(|report| report.region), warning);
        let areas = report.map(|report| report.areas().clone()).unwrap_or_default();
        if !Arc::ptr_eq(&areas, &self.areas.0) && areas.len() + self.areas.0.len() > 0 {
            self.areas = (areas, self.areas.1 + 1);
        }
    }
}

pub(crate) struct Stream {
    pub config: Wiring,
    pub controls: Mutex<Controls>,
    pub(super) mailbox: Arc<Mailbox>,
    pub(super) dispatcher: Mutex<Dispatcher>,
    pub(super) sinks: Vec<Sink>,
    pub(super) stats: Mutex<FilterStats>,
    pub(super) errors: ErrorState,
}

impl Stream {
    pub(super) fn new(config: Wiring, controls: Controls, sinks: Vec<Sink>, epoch: Epoch) -> Self {
        let name = &config.name;
        Self {
            controls: Mutex::new(controls),
            mailbox: Arc::new(Mailbox::new(name, config.timeout, config.fps.is_none())),
            dispatcher: Mutex::new(Dispatcher::new(name, config.fps, epoch)),
            sinks,
            stats: Mutex::new(FilterStats::new(epoch.instant)),
            errors: ErrorState::new(format!("{name}: filter")),
            config,
        }
    }

    /// What the sinks were last sent.
    pub fn latest(&self) -> Option<Arc<OutputFrame>> {
        self.dispatcher.lock().latest.clone()
    }

    /// The pixels that are filtered now, marks included.
    pub fn areas(&self) -> Arc<[Area]> {
        self.stats.lock().areas.0.clone()
    }

    pub fn has_manual_recording(&self) -> bool {
        self.sinks.iter().any(Sink::is_manual)
    }

    pub fn set_recording(&self, is_on: bool) {
        let mut controls = self.controls.lock();
        controls.is_recording = is_on;
        self.sinks.iter().for_each(|sink| sink.set_recording(is_on));
    }

    /// The filter's loop passes through every lock that the stream's other threads use.
    pub fn is_responsive(&self) -> bool {
        const STUCK: Duration = Duration::from_secs(20);
        self.stats.lock().heartbeat.elapsed() < STUCK
    }
}
