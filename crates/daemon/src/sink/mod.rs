//! Sinks. Sending to one never waits: a sink that falls behind loses frames of its own, and one
//! that fails is set up again on a thread of its own.

mod admission;
mod audience;
mod igtl;
mod padding;
mod pipeline;
mod recording;
mod retention;
mod rtsp;
mod segments;
mod state;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
pub(super) use rtsp::RtspServers;

use self::state::Port;
use crate::config::{SinkConfig, SinkKind};
use crate::crew::{Crew, Stop};
use crate::frame::{Epoch, Output};
use crate::gst_bin;
use crate::secrets::redact;

const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A sink that has had no room for any frame for this long is failing.
const STALLED: Duration = Duration::from_secs(5);
pub(super) struct Sink(Arc<Port>);

#[derive(serde::Serialize)]
pub(super) struct SinkStatus {
    pub sink: String,
    unfiltered: bool,
    pub dropped: u64,
    pub error: Option<String>,
    pub warning: Option<String>,
}

impl Sink {
    pub fn start(
        config: &SinkConfig,
        stream: &str,
        epoch: Epoch,
        rtsp: &Arc<RtspServers>,
        crew: &mut Crew,
    ) -> Self {
        let port = Arc::new(Port::new(config, stream, epoch));
        let (sink, rtsp) = (Self(port.clone()), rtsp.clone());
        crew.spawn("sink", move |stop| {
            stop.retry(LONGEST_PAUSE, || serve(&port, &rtsp, stop), |error| port.trouble.report(&error))
        });
        sink
    }

    pub fn send(&self, output: &Arc<Output>) {
        let (port, mut intake) = (&self.0, self.0.intake.lock());
        let dropped = intake.as_mut().map_or(1, |intake| intake.take(output, port.config.unfiltered));
        port.dropped.fetch_add(dropped, Ordering::Relaxed);
        // An OpenIGTLink sink drops for a slow client, and is none the worse itself.
        let full = dropped > 0 && !matches!(port.config.kind, SinkKind::Igtl { .. });
        let mut since = port.full_since.lock();
        *since = full.then(|| since.unwrap_or_else(Instant::now));
    }

    pub fn pass_on(&self, message: &Arc<Vec<u8>>) {
        if let Some(intake) = self.0.intake.lock().as_mut() {
            intake.pass_on(message);
        }
    }

    pub fn status(&self) -> SinkStatus {
        let Port { config, dropped, full_since, trouble, retention, .. } = &*self.0;
        let stalled = full_since.lock().is_some_and(|since| since.elapsed() > STALLED);
        SinkStatus {
            sink: redact(&config.kind),
            unfiltered: config.unfiltered,
            dropped: dropped.load(Ordering::Relaxed),
            error: trouble.current().or_else(|| stalled.then(|| "it takes no frames".to_owned())),
            warning: retention.current(),
        }
    }
}

/// Works until the daemon stops or the sink fails.
fn serve(port: &Port, rtsp: &RtspServers, stop: &Stop) -> Result<()> {
    let outcome = match &port.config.kind {
        SinkKind::Rtsp(config) => rtsp.serve(config, port, stop),
        SinkKind::Igtl { address, version } => igtl::serve(*address, *version, port, stop),
        SinkKind::Recording(recording) => recording::serve(recording, port, stop),
        SinkKind::Srt { uri, .. } => pipeline::serve(pipeline::srt(uri)?, port, stop),
        SinkKind::Udp { host, port: number, local } => {
            pipeline::serve(pipeline::udp(host, *number, *local)?, port, stop)
        }
        SinkKind::Display => pipeline::serve(pipeline::display()?, port, stop),
        SinkKind::Pipeline(description) => {
            pipeline::serve(vec![gst_bin::parse(description, gst::PadDirection::Sink)?], port, stop)
        }
    };
    port.close();
    outcome
}
