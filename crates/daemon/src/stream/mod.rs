//! One stream, on threads of its own: the source's, the filter's, the ticker's, and each sink's.
//!
//! The source leaves its newest frame in the feed. The filter takes it when the pacer allows, and
//! sends it out. The ticker fills the gaps: with the last frame, or with a card once the signal is lost.

mod card;
mod feed;
mod filter;
mod governor;
mod motion;
mod outlet;
mod pacer;
mod status;

use std::sync::Arc;
use std::time::{Duration, Instant};

use despeckle_engine::{Chain, RegionReport, Report};
pub(super) use feed::Feed;
use parking_lot::Mutex;
pub(super) use status::Status;
use tracing::{info, warn};

use self::outlet::Outlet;
use super::config::StreamConfig;
use super::crew::Crew;
use super::frame::{Epoch, Output};
use super::sink::Sink;
use super::{Daemon, source};
use crate::error_state::ErrorState;

/// What the console may change.
#[derive(Clone, PartialEq)]
pub(super) struct Controls {
    /// Shared, because the filter takes it for every frame.
    pub chain: Arc<Chain>,
    /// The preset that the chain came from, if it did.
    pub preset: Option<String>,
    pub bypass: bool,
}

/// What the filter says of itself.
struct Effort {
    overloaded: bool,
    /// The cap on iterations that overload has brought, if any.
    iterations: Option<u32>,
    sigma: Option<f32>,
    /// In the last frame that was filtered.
    findings: serde_json::Map<String, serde_json::Value>,
    /// Frames that were the same as the one before, and were not computed.
    reused: u64,
    /// Frames that blanking made all black.
    blanked: u64,
    /// Frames that an error kept from being filtered.
    failed: u64,
    /// In the last frame, unless it passed the engine by.
    region: Option<RegionReport>,
    warning: Option<&'static str>,
    last_motion: Instant,
    heartbeat: Instant,
}

impl Effort {
    /// Logs a warning when it begins.
    fn note_region(&mut self, report: Option<&Report>, stream: &str) {
        let warning = report.and_then(Report::warning);
        if let Some(warning) = warning.filter(|_| warning != self.warning) {
            warn!("{stream}: warning: {warning}");
        }
        (self.region, self.warning) = (report.map(|report| report.region), warning);
    }
}

pub(super) struct Stream {
    pub config: StreamConfig,
    pub controls: Mutex<Controls>,
    feed: Arc<Feed>,
    outlet: Mutex<Outlet>,
    sinks: Vec<Sink>,
    effort: Mutex<Effort>,
    trouble: ErrorState,
}

impl Stream {
    /// What the sinks were last sent.
    pub fn latest(&self) -> Option<Arc<Output>> {
        self.outlet.lock().latest.clone()
    }

    /// The filter's loop passes through every lock that the stream's other threads use.
    pub fn is_responsive(&self) -> bool {
        const STUCK: Duration = Duration::from_secs(20);
        self.effort.lock().heartbeat.elapsed() < STUCK
    }
}

pub(super) struct Running {
    pub stream: Arc<Stream>,
    crew: Crew,
}

impl Running {
    pub fn start(config: StreamConfig, daemon: &Arc<Daemon>) -> Self {
        let (mut crew, epoch, name) = (Crew::new(), Epoch::now(), &config.name);
        info!("{name}: starting");
        let (last_motion, heartbeat) = (epoch.instant, epoch.instant);
        let stream = Arc::new(Stream {
            controls: Mutex::new(Controls {
                chain: Arc::new(config.settings.chain.clone()),
                preset: config.preset.clone(),
                bypass: config.bypass,
            }),
            feed: Arc::new(Feed::new(name, config.timeout)),
            outlet: Mutex::new(Outlet::new(config.fps, epoch)),
            sinks: config
                .sinks
                .iter()
                .map(|sink| Sink::start(sink, name, epoch, daemon, &mut crew))
                .collect(),
            effort: Mutex::new(Effort {
                overloaded: false,
                iterations: None,
                sigma: None,
                findings: Default::default(),
                reused: 0,
                blanked: 0,
                failed: 0,
                region: None,
                warning: None,
                last_motion,
                heartbeat,
            }),
            trouble: ErrorState::new(format!("{name}: filter")),
            config,
        });
        let shared = || (stream.clone(), daemon.clone());
        crew.spawn("source", {
            let (stream, daemon) = shared();
            move |stop| source::run(&stream.config, &stream.feed, &daemon, stop)
        });
        crew.spawn("filter", {
            let (stream, daemon) = shared();
            move |stop| filter::run(&stream, &daemon, stop)
        });
        crew.spawn("ticker", {
            let stream = stream.clone();
            move |stop| outlet::tick(&stream, stop)
        });
        Self { stream, crew }
    }
}

/// Stops the streams side by side, and waits for them until `deadline`.
pub(super) fn stop_all(mut streams: Vec<Running>, deadline: Instant) {
    streams.iter_mut().for_each(|running| running.crew.ask_to_stop());
    for Running { stream, crew } in streams {
        match crew.wait(deadline) {
            true => info!("{}: stopped", stream.config.name),
            false => warn!("{}: stopped, without waiting for a stalled source or sink", stream.config.name),
        }
    }
}
