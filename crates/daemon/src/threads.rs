//! Threads that stop together, and try again when their work fails.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use tracing::error;

use crate::error_state::Failure;

/// How often a thread that waits on something else checks its [`StopToken`].
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Tells a thread when to end.
#[derive(Clone)]
pub(super) struct StopToken(Receiver<()>);

impl StopToken {
    /// Sleeps until `time`. Returns `false`, at once, if the thread is to end.
    pub fn sleep_until(&self, time: Instant) -> bool {
        self.0.recv_deadline(time) == Err(RecvTimeoutError::Timeout)
    }

    pub fn sleep(&self, span: Duration) -> bool {
        self.sleep_until(Instant::now() + span)
    }

    pub fn requested(&self) -> bool {
        self.0.try_recv().is_err_and(|error| error.is_disconnected())
    }

    /// Calls `attempt` until the thread is to end, and gives each failure to `failed`. The delay
    /// between attempts doubles up to `longest`, and starts afresh after one that went well.
    pub fn retry(
        &self,
        longest: Duration,
        mut attempt: impl FnMut() -> Result<()>,
        mut failed: impl FnMut(anyhow::Error) -> Failure,
    ) {
        let shortest = longest / 20;
        let mut pause = shortest;
        while !self.requested() {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(&mut attempt));
            let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("an internal error"))) else { continue };
            if !self.requested() {
                pause = if failed(error) == Failure::First { shortest } else { longest.min(2 * pause) };
                self.sleep(pause);
            }
        }
    }
}

pub(super) struct ThreadGroup {
    /// Dropping it is the signal to stop.
    keep_running: Option<Sender<()>>,
    stop: StopToken,
    threads: Vec<JoinHandle<()>>,
}

impl ThreadGroup {
    pub fn new() -> Self {
        let (keep_running, stop) = crossbeam_channel::bounded(0);
        Self { keep_running: Some(keep_running), stop: StopToken(stop), threads: Vec::new() }
    }

    pub fn spawn(&mut self, name: &str, work: impl FnOnce(&StopToken) + Send + 'static) {
        let stop = self.stop.clone();
        match std::thread::Builder::new().name(name.to_owned()).spawn(move || work(&stop)) {
            Ok(thread) => self.threads.push(thread),
            Err(error) => error!("cannot start a {name} thread: {error}"),
        }
    }

    pub fn request_stop(&mut self) {
        self.keep_running = None;
    }

    /// Says whether every thread had ended by `deadline`.
    pub fn wait(&self, deadline: Instant) -> bool {
        while !self.threads.iter().all(JoinHandle::is_finished) {
            if Instant::now() >= deadline {
                return false;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        true
    }
}
