//! One stream, on threads of its own: the source's, the filter's, the ticker's, and each sink's.
//!
//! The source leaves its newest frame in the feed. The filter takes it when the pacer allows, and
//! sends it out. The ticker fills the gaps: with the last frame, or with a card once the signal is lost.

mod card;
mod filter;
mod governor;
mod motion;
mod outlet;
mod pacer;
mod pool;
mod repeater;
mod state;
mod status;

use std::sync::Arc;
use std::time::Instant;

pub(super) use state::Stream;
pub(super) use status::Status;
use tracing::{info, warn};

use crate::config::StreamConfig;
use crate::crew::Crew;
use crate::devices::Devices;
use crate::frame::Epoch;
use crate::sink::{RtspServers, Sink};
use crate::source;

pub(super) struct Running {
    pub stream: Arc<Stream>,
    crew: Crew,
}

impl Running {
    pub fn start(config: StreamConfig, devices: &Arc<Devices>, rtsp: &Arc<RtspServers>) -> Self {
        let (mut crew, epoch, name) = (Crew::new(), Epoch::now(), &config.name);
        info!("{name}: starting");
        let sinks = config.sinks.iter().map(|sink| Sink::start(sink, name, epoch, rtsp, &mut crew)).collect();
        let stream = Arc::new(Stream::new(config, sinks, epoch));
        let shared = || (stream.clone(), devices.clone());
        crew.spawn("source", {
            let (stream, devices) = shared();
            move |stop| source::run(&stream.config, &stream.feed, &devices, stop)
        });
        crew.spawn("filter", {
            let (stream, devices) = shared();
            move |stop| filter::run(&stream, &devices, stop)
        });
        crew.spawn("ticker", {
            let stream = stream.clone();
            move |stop| repeater::run(&stream, stop)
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
