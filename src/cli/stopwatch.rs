//! A clock for the steps that a command reports.

use std::time::{Duration, Instant};

/// Sums the time that pieces of work take.
#[derive(Default)]
pub(super) struct Stopwatch(pub Duration);

impl Stopwatch {
    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.0 += start.elapsed();
        result
    }
}
