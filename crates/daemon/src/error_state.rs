//! The current error of a source, a filter or a sink.

use parking_lot::Mutex;
use tracing::{error, info};

use crate::secrets::redact;

/// Whether a failure is the first since the last success.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Failure {
    First,
    Repeated,
}

/// An error is logged when it changes, not each time it recurs.
pub(super) struct ErrorState {
    subject: String,
    current: Mutex<Option<String>>,
}

impl ErrorState {
    pub fn new(subject: String) -> Self {
        Self { subject, current: Mutex::default() }
    }

    pub fn report(&self, error: &anyhow::Error) -> Failure {
        let text = format!("{error:#}");
        let before = self.current.lock().replace(text.clone());
        if before.as_ref() != Some(&text) {
            error!("{}: {text}", self.subject);
        }
        if before.is_some() { Failure::Repeated } else { Failure::First }
    }

    pub fn clear(&self) {
        if self.current.lock().take().is_some() {
            info!("{}: working again", self.subject);
        }
    }

    /// The error as the API shows it, without passwords.
    pub fn current(&self) -> Option<String> {
        self.current.lock().as_ref().map(redact)
    }
}
