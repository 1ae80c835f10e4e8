//! Sinks. Sending to one never waits: a sink that falls behind loses frames of its own, and one
//! that fails is set up again on a thread of its own.

mod admission;
mod igtl;
mod padding;
mod pipeline;
mod recording;
mod retention;
mod rtsp;
mod segments;
mod shared_encoder;
mod state;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
pub(super) use rtsp::RtspServers;

use self::state::SinkState;
use crate::config::{SinkConfig, SinkKind};
use crate::frame::{Epoch, OutputFrame};
use crate::secrets::redact;
use crate::threads::{StopToken, ThreadGroup};
use crate::user_pipeline;

const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// A sink that has had no room for any frame for this long is failing.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Sink(Arc<SinkState>);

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
        threads: &mut ThreadGroup,
    ) -> Self {
        let state = Arc::new(SinkState::new(config, stream, epoch));
        let (sink, rtsp) = (Self(state.clone()), rtsp.clone());
        threads.spawn("sink", move |stop| {
            stop.retry(MAX_BACKOFF, || serve(&state, &rtsp, stop), |error| state.errors.report(&error))
        });
        sink
    }

    pub fn send(&self, output: &Arc<OutputFrame>) {
        let (state, mut input) = (&self.0, self.0.input.lock());
        let dropped = input.as_mut().map_or(1, |input| input.push(output, state.config.unfiltered));
        state.dropped.fetch_add(dropped, Ordering::Relaxed);
        // An OpenIGTLink sink drops for a slow client, and is none the worse itself.
        let full = dropped > 0 && !matches!(state.config.kind, SinkKind::Igtl { .. });
        let mut since = state.full_since.lock();
        *since = full.then(|| since.unwrap_or_else(Instant::now));
    }

    pub fn forward(&self, message: &Arc<Vec<u8>>) {
        if let Some(input) = self.0.input.lock().as_mut() {
            input.forward(message);
        }
    }

    pub fn status(&self) -> SinkStatus {
        let SinkState { config, dropped, full_since, errors, retention, .. } = &*self.0;
        let stalled = full_since.lock().is_some_and(|since| since.elapsed() > STALL_TIMEOUT);
        SinkStatus {
            sink: redact(&config.kind),
            unfiltered: config.unfiltered,
            dropped: dropped.load(Ordering::Relaxed),
            error: errors.current().or_else(|| stalled.then(|| "it takes no frames".to_owned())),
            warning: retention.current(),
        }
    }
}

/// Works until the daemon stops or the sink fails.
fn serve(state: &SinkState, rtsp: &RtspServers, stop: &StopToken) -> Result<()> {
    let outcome = match &state.config.kind {
        SinkKind::Rtsp(config) => rtsp.serve(config, state, stop),
        SinkKind::Igtl { address, version } => igtl::serve(*address, *version, state, stop),
        SinkKind::Recording(recording) => recording::serve(recording, state, stop),
        SinkKind::Srt { uri, .. } => pipeline::serve(pipeline::srt(uri)?, state, stop),
        SinkKind::Udp { host, port, local } => {
            pipeline::serve(pipeline::udp(host, *port, *local)?, state, stop)
        }
        SinkKind::Display => pipeline::serve(pipeline::display()?, state, stop),
        SinkKind::Pipeline(description) => {
            pipeline::serve(vec![user_pipeline::parse(description, gst::PadDirection::Sink)?], state, stop)
        }
    };
    state.close();
    outcome
}
