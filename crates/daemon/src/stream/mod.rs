//! One stream, on threads of its own: the source's, the filter's, the repeater's, and each sink's.
//!
//! The source leaves its newest frame in the mailbox. The filter takes it when the pacer allows, and
//! the dispatcher sends the result to the sinks. The repeater fills any gap with the last frame, or with
//! the "no signal" image once the signal is lost.

mod dispatcher;
mod filter;
mod job;
mod motion;
mod no_signal;
mod overload;
mod pacer;
mod pool;
mod repeater;
mod state;
mod status;

use std::sync::Arc;
use std::time::Instant;

pub(super) use state::{Controls, Stream};
pub(super) use status::Status;
use tracing::{info, warn};

use crate::config::Wiring;
use crate::devices::Devices;
use crate::frame::Epoch;
use crate::sink::{RtspServers, Sink};
use crate::source;
use crate::threads::ThreadGroup;
use crate::uplink::Uplink;

pub(super) struct RunningStream {
    pub stream: Arc<Stream>,
    threads: ThreadGroup,
}

impl RunningStream {
    pub fn start(
        config: Wiring,
        controls: Controls,
        devices: &Arc<Devices>,
        rtsp: &Arc<RtspServers>,
    ) -> Self {
        // A lane that fails here is taken out, as it would be at a frame.
        if let Err(error) =
            devices.lanes().and_then(|lanes| Ok(lanes.warm_up(&controls.live.settings.chain)?))
        {
            warn!("{}: a trial frame failed: {error:#}", config.name);
        }
        let (mut threads, epoch, name) = (ThreadGroup::new(), Epoch::now(), &config.name);
        info!("{name}: starting");
        let uplink = Arc::new(Uplink::default());
        let sinks =
            config.sinks.iter().map(|sink| Sink::start(sink, name, epoch, &uplink, rtsp, &mut threads));
        let sinks: Vec<_> = sinks.collect();
        sinks.iter().for_each(|sink| sink.set_recording(controls.is_recording));
        let stream = Arc::new(Stream::new(config, controls, sinks, epoch));
        let shared = || (stream.clone(), devices.clone());
        threads.spawn("source", {
            let (stream, devices) = shared();
            move |stop| source::run(&stream.config, &stream.mailbox, &uplink, &devices, stop)
        });
        threads.spawn("filter", {
            let (stream, devices) = shared();
            move |stop| filter::run(&stream, &devices, stop)
        });
        threads.spawn("repeater", {
            let stream = stream.clone();
            move |stop| repeater::run(&stream, stop)
        });
        Self { stream, threads }
    }
}

/// Stops the streams side by side, and waits for them until `deadline`.
pub(super) fn stop_all(mut streams: Vec<RunningStream>, deadline: Instant) {
    streams.iter_mut().for_each(|running| running.threads.request_stop());
    for RunningStream { stream, threads } in streams {
        match threads.wait(deadline) {
            true => info!("{}: stopped", stream.config.name),
            false => warn!("{}: stopped, without waiting for a stalled source or sink", stream.config.name),
        }
    }
}
