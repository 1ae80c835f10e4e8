//! The thread that keeps a stream's frame rate up, however long the source or the filter takes.

use std::time::Instant;

use super::state::Stream;
use crate::crew::{POLL, Stop};

pub(super) fn run(stream: &Stream, stop: &Stop) {
    loop {
        let mut outlet = stream.outlet.lock();
        if let Err(error) = outlet.fill(stream.feed.signal(), &stream.sinks) {
            stream.trouble.report(&error);
        }
        let soon = Instant::now() + POLL;
        let next = if outlet.latest.is_some() { outlet.pacer.repeat_at().min(soon) } else { soon };
        drop(outlet);
        if !stop.sleep_until(next) {
            return;
        }
    }
}
