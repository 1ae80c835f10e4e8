//! The thread that keeps a stream's frame rate up, however long the source or the filter takes.

use std::time::Instant;

use super::state::Stream;
use crate::threads::{POLL_INTERVAL, StopToken};

pub(super) fn run(stream: &Stream, stop: &StopToken) {
    loop {
        let live = stream.controls.lock().live.clone();
        let mut dispatcher = stream.dispatcher.lock();
        if let Err(error) = dispatcher.fill(stream.mailbox.signal(), &live, &stream.sinks) {
            stream.errors.report(&error);
        }
        let soon = Instant::now() + POLL_INTERVAL;
        let next = if dispatcher.latest.is_some() { dispatcher.pacer.repeat_at().min(soon) } else { soon };
        drop(dispatcher);
        if !stop.sleep_until(next) {
            return;
        }
    }
}
