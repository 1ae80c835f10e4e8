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

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
pub(super) use rtsp::RtspServers;
use tracing::debug;

use super::Daemon;
use super::config::{SinkConfig, SinkKind};
use super::crew::{Crew, Stop};
use super::frame::{Epoch, Output};
use crate::error_state::ErrorState;

const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A sink that has had no room for any frame for this long is failing.
const STALLED: Duration = Duration::from_secs(5);
/// For each port that is listened on.
const MOST_CLIENTS: usize = 16;

/// The working end of a sink. Neither method may block.
trait Intake: Send {
    /// Returns how many frames were dropped to make room, or for want of it.
    fn take(&mut self, output: &Arc<Output>, unfiltered: bool) -> u64;

    /// Takes an OpenIGTLink message, if it can carry one.
    fn pass_on(&mut self, _message: &Arc<Vec<u8>>) {}
}

/// What a sink's thread shares with the stream that feeds it.
struct Port {
    config: SinkConfig,
    stream: String,
    epoch: Epoch,
    /// `None` while there is nothing to send to.
    intake: Mutex<Option<Box<dyn Intake>>>,
    dropped: AtomicU64,
    /// Since when every frame has cost a drop.
    full_since: Mutex<Option<Instant>>,
    trouble: ErrorState,
    /// What keeps a recording from holding to its limits. It records all the same.
    retention: ErrorState,
}

impl Port {
    fn open(&self, intake: impl Intake + 'static) {
        *self.intake.lock() = Some(Box::new(intake));
        debug!("{}: sink {} is open", self.stream, self.config.kind);
    }

    fn close(&self) {
        *self.intake.lock() = None;
        *self.full_since.lock() = None;
    }

    /// A sink that has run for a while has got over its last failure.
    fn has_run_since(&self, started: Instant) {
        // SRT takes 3 seconds to give up on a call.
        const SETTLED: Duration = Duration::from_secs(5);
        if started.elapsed() > SETTLED {
            self.trouble.clear();
        }
    }

    /// Works until the daemon stops or the sink fails.
    fn serve(self: &Arc<Self>, daemon: &Daemon, stop: &Stop) -> Result<()> {
        let outcome = match &self.config.kind {
            SinkKind::Rtsp(rtsp) => daemon.rtsp.serve(rtsp, self, stop),
            SinkKind::Igtl { address, version } => igtl::serve(*address, *version, self, stop),
            SinkKind::Recording(recording) => recording::serve(recording, self, stop),
            SinkKind::Srt { uri, .. } => pipeline::serve(pipeline::srt(uri)?, self, stop),
            SinkKind::Udp { host, port, local } => {
                pipeline::serve(pipeline::udp(host, *port, *local)?, self, stop)
            }
            SinkKind::Display => pipeline::serve(pipeline::display()?, self, stop),
            SinkKind::Pipeline(description) => pipeline::serve(
                vec![super::gst_bin::parse(description, gst::PadDirection::Sink)?],
                self,
                stop,
            ),
        };
        self.close();
        outcome
    }
}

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
        daemon: &Arc<Daemon>,
        crew: &mut Crew,
    ) -> Self {
        let port = Arc::new(Port {
            config: config.clone(),
            stream: stream.to_owned(),
            epoch,
            intake: Mutex::default(),
            dropped: AtomicU64::default(),
            full_since: Mutex::default(),
            trouble: ErrorState::new(format!("{stream}: sink {}", config.kind)),
            retention: ErrorState::new(format!("{stream}: the limits of {}", config.kind)),
        });
        let (sink, daemon) = (Self(port.clone()), daemon.clone());
        crew.spawn("sink", move |stop| {
            stop.retry(LONGEST_PAUSE, || port.serve(&daemon, stop), |error| port.trouble.report(&error))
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
            sink: crate::secrets::redact(&config.kind),
            unfiltered: config.unfiltered,
            dropped: dropped.load(Ordering::Relaxed),
            error: trouble.current().or_else(|| stalled.then(|| "it takes no frames".to_owned())),
            warning: retention.current(),
        }
    }
}
