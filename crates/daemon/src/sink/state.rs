//! What every kind of sink has in common.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use despeckle_media::igtl::Message;
use parking_lot::Mutex;
use tracing::debug;

use crate::config::SinkConfig;
use crate::error_state::ErrorState;
use crate::frame::{Epoch, OutputFrame};
use crate::uplink::Uplink;

/// For each port that is listened on.
pub(super) const MAX_CLIENTS: usize = 16;

/// Where a stream puts frames for a sink. Neither method may block.
pub(super) trait SinkInput: Send {
    /// Returns how many frames were dropped to make room, or for want of it.
    fn push(&mut self, output: &Arc<OutputFrame>, unfiltered: bool) -> u64;

    /// Takes an OpenIGTLink message, if it has a use for one. Returns how many were dropped to make room.
    fn forward(&mut self, _message: &Arc<Message>) -> u64 {
        0
    }
}

/// What a sink's thread shares with the stream that feeds it.
pub(super) struct SinkState {
    pub config: SinkConfig,
    pub stream: String,
    pub epoch: Epoch,
    pub uplink: Arc<Uplink>,
    /// Counts a manual recording's starts and stops, so it is odd while that is on.
    pub take: Arc<AtomicU64>,
    /// Whether a recording has a segment open.
    pub is_writing: AtomicBool,
    /// On a recording's disk. Its own thread asks, since a disk may stall.
    pub free_bytes: Mutex<Option<u64>>,
    /// `None` while there is nothing to send to.
    pub input: Mutex<Option<Box<dyn SinkInput>>>,
    pub dropped: AtomicU64,
    /// Since when every frame has cost a drop.
    pub full_since: Mutex<Option<Instant>>,
    pub errors: ErrorState,
    /// What keeps a recording from holding to its limits. It records all the same.
    pub retention: ErrorState,
}

impl SinkState {
    pub fn new(config: &SinkConfig, stream: &str, epoch: Epoch, uplink: &Arc<Uplink>) -> Self {
        Self {
            config: config.clone(),
            stream: stream.to_owned(),
            epoch,
            uplink: uplink.clone(),
            take: Arc::new(u64::from(!config.is_manual()).into()),
            is_writing: AtomicBool::default(),
            free_bytes: Mutex::default(),
            input: Mutex::default(),
            dropped: AtomicU64::default(),
            full_since: Mutex::default(),
            errors: ErrorState::new(format!("{stream}: sink {}", config.kind)),
            retention: ErrorState::new(format!("{stream}: the limits of {}", config.kind)),
        }
    }

    pub fn open(&self, input: impl SinkInput + 'static) {
        *self.input.lock() = Some(Box::new(input));
        debug!("{}: sink {} is open", self.stream, self.config.kind);
    }

    pub fn close(&self) {
        *self.input.lock() = None;
        *self.full_since.lock() = None;
    }

    /// A sink that has run for a while has got over its last failure.
    pub fn clear_error_if_stable(&self, started: Instant) {
        // SRT takes 3 seconds to give up on a call.
        const STABLE_AFTER: Duration = Duration::from_secs(5);
        if started.elapsed() > STABLE_AFTER {
            self.errors.clear();
        }
    }
}
