//! What every kind of sink has in common.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::debug;

use crate::config::SinkConfig;
use crate::error_state::ErrorState;
use crate::frame::{Epoch, Output};

/// For each port that is listened on.
pub(super) const MOST_CLIENTS: usize = 16;

/// The working end of a sink. Neither method may block.
pub(super) trait Intake: Send {
    /// Returns how many frames were dropped to make room, or for want of it.
    fn take(&mut self, output: &Arc<Output>, unfiltered: bool) -> u64;

    /// Takes an OpenIGTLink message, if it can carry one.
    fn pass_on(&mut self, _message: &Arc<Vec<u8>>) {}
}

/// What a sink's thread shares with the stream that feeds it.
pub(super) struct Port {
    pub config: SinkConfig,
    pub stream: String,
    pub epoch: Epoch,
    /// `None` while there is nothing to send to.
    pub intake: Mutex<Option<Box<dyn Intake>>>,
    pub dropped: AtomicU64,
    /// Since when every frame has cost a drop.
    pub full_since: Mutex<Option<Instant>>,
    pub trouble: ErrorState,
    /// What keeps a recording from holding to its limits. It records all the same.
    pub retention: ErrorState,
}

impl Port {
    pub fn new(config: &SinkConfig, stream: &str, epoch: Epoch) -> Self {
        Self {
            config: config.clone(),
            stream: stream.to_owned(),
            epoch,
            intake: Mutex::default(),
            dropped: AtomicU64::default(),
            full_since: Mutex::default(),
            trouble: ErrorState::new(format!("{stream}: sink {}", config.kind)),
            retention: ErrorState::new(format!("{stream}: the limits of {}", config.kind)),
        }
    }

    pub fn open(&self, intake: impl Intake + 'static) {
        *self.intake.lock() = Some(Box::new(intake));
        debug!("{}: sink {} is open", self.stream, self.config.kind);
    }

    pub fn close(&self) {
        *self.intake.lock() = None;
        *self.full_since.lock() = None;
    }

    /// A sink that has run for a while has got over its last failure.
    pub fn has_run_since(&self, started: Instant) {
        // SRT takes 3 seconds to give up on a call.
        const SETTLED: Duration = Duration::from_secs(5);
        if started.elapsed() > SETTLED {
            self.trouble.clear();
        }
    }
}
