//! What a stream's threads and the HTTP server share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use despeckle_engine::{Chain, RegionReport, Report};
use parking_lot::Mutex;
use tracing::warn;

use super::dispatcher::Dispatcher;
use crate::config::StreamConfig;
use crate::error_state::ErrorState;
use crate::frame::{Epoch, OutputFrame};
use crate::sink::Sink;
use crate::source::Mailbox;

/// What the console may change.
#[derive(Clone, PartialEq)]
pub(crate) struct Controls {
    /// Shared, because the filter takes it for every frame.
    pub chain: Arc<Chain>,
    /// The preset that the chain came from, if it did.
    pub preset: Option<String>,
    pub bypass: bool,
}

/// What the filter thread reports, for the API and the watchdog.
pub(super) struct FilterStats {
    pub overloaded: bool,
    /// The cap on iterations that overload has brought, if any.
    pub iterations: Option<u32>,
    pub sigma: Option<f32>,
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
    pub warning: Option<&'static str>,
    pub last_motion: Instant,
    pub heartbeat: Instant,
}

impl FilterStats {
    fn new(now: Instant) -> Self {
        Self {
            overloaded: false,
            iterations: None,
            sigma: None,
            findings: Default::default(),
            reused: 0,
            blanked: 0,
            failed: 0,
            region: None,
            warning: None,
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
    }
}

pub(crate) struct Stream {
    pub config: StreamConfig,
    pub controls: Mutex<Controls>,
    pub(super) mailbox: Arc<Mailbox>,
    pub(super) dispatcher: Mutex<Dispatcher>,
    pub(super) sinks: Vec<Sink>,
    pub(super) stats: Mutex<FilterStats>,
    pub(super) errors: ErrorState,
}

impl Stream {
    pub(super) fn new(config: StreamConfig, sinks: Vec<Sink>, epoch: Epoch) -> Self {
        let name = &config.name;
        Self {
            controls: Mutex::new(Controls {
                chain: Arc::new(config.settings.chain.clone()),
                preset: config.preset.clone(),
                bypass: config.bypass,
            }),
            mailbox: Arc::new(Mailbox::new(name, config.timeout)),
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

    /// The filter's loop passes through every lock that the stream's other threads use.
    pub fn is_responsive(&self) -> bool {
        const STUCK: Duration = Duration::from_secs(20);
        self.stats.lock().heartbeat.elapsed() < STUCK
    }
}
