//! Sinks. Sending to one never waits: a sink that falls behind loses frames of its own, and one
//! that fails is set up again on a thread of its own.

mod admission;
mod igtl;
mod padding;
mod pipeline;
mod recording;
mod retention;
mod rtsp;
mod segment;
mod segments;
mod sequence_file;
mod shared_encoder;
mod state;
mod tracking;
mod video_file;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use despeckle_media::igtl::Message;
pub(super) use rtsp::RtspServers;

use self::state::SinkState;
use crate::config::{SinkConfig, SinkKind};
use crate::frame::{Epoch, OutputFrame};
use crate::secrets::redact;
use crate::threads::{StopToken, ThreadGroup};
use crate::uplink::Uplink;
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
    recording: Option<RecordingStatus>,
}

#[derive(serde::Serialize)]
struct RecordingStatus {
    manual: bool,
    state: &'static str,
    free_bytes: Option<u64>,
}

impl Sink {
    pub fn start(
        config: &SinkConfig,
        stream: &str,
        epoch: Epoch,
        uplink: &Arc<Uplink>,
        rtsp: &Arc<RtspServers>,
        threads: &mut ThreadGroup,
    ) -> Self {
        let state = Arc::new(SinkState::new(config, stream, epoch, uplink));
        let (sink, rtsp) = (Self(state.clone()), rtsp.clone());
        threads.spawn("sink", move |stop| {
            stop.retry(MAX_BACKOFF, || serve(&state, &rtsp, stop), |error| state.errors.report(&error))
        });
        sink
    }

    pub fn send(&self, output: &Arc<OutputFrame>) {
        let (state, mut input) = (&self.0, self.0.input.lock());
        let dropped =
            input.as_mut().map_or(self.is_on().into(), |input| input.push(output, state.config.unfiltered));
        state.dropped.fetch_add(dropped, Ordering::Relaxed);
        // An OpenIGTLink sink drops for a slow client, and is none the worse itself.
        let full = dropped > 0 && !matches!(state.config.kind, SinkKind::Igtl { .. });
        let mut since = state.full_since.lock();
        *since = full.then(|| since.unwrap_or_else(Instant::now));
    }

    /// If the stream `blanks`, a picture that it has not blanked reaches only a sink that is `unfiltered`.
    pub fn forward(&self, message: &Arc<Message>, blanks: bool) {
        let is_allowed = self.0.config.unfiltered || !blanks || !message.may_hold_picture();
        if let Some(input) = self.0.input.lock().as_mut().filter(|_| is_allowed) {
            self.0.dropped.fetch_add(input.forward(message), Ordering::Relaxed);
        }
    }

    pub fn is_manual(&self) -> bool {
        self.0.config.is_manual()
    }

    fn is_on(&self) -> bool {
        self.0.take.load(Ordering::Relaxed) % 2 == 1
    }

    /// It has no effect unless the sink is a manual recording. Calls must not overlap.
    pub fn set_recording(&self, is_on: bool) {
        self.0.take.fetch_add((self.is_manual() && is_on != self.is_on()).into(), Ordering::Relaxed);
    }

    fn recording_status(&self) -> Option<RecordingStatus> {
        let SinkKind::Recording(recording) = &self.0.config.kind else { return None };
        let state = match () {
            () if self.0.is_writing.load(Ordering::Relaxed) => "recording",
            () if self.is_on() => "waiting",
            () => "off",
        };
        Some(RecordingStatus { manual: recording.is_manual, state, free_bytes: *self.0.free_bytes.lock() })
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
            recording: self.recording_status(),
        }
    }
}

/// Works until the daemon stops or the sink fails.
fn serve(state: &SinkState, rtsp: &RtspServers, stop: &StopToken) -> Result<()> {
    let outcome = match &state.config.kind {
        SinkKind::Rtsp(config) => rtsp.serve(config, state, stop),
        &SinkKind::Igtl { address, version, allow_commands } => {
            igtl::serve(igtl::Options { address, version, allow_commands }, state, stop)
        }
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
