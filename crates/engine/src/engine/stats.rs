//! Percentiles of recent times.

use std::time::Duration;

use ringbuf::HeapRb;

/// The most recent of a series of durations.
pub struct Latencies(HeapRb<Duration>);

impl Latencies {
    /// Remembers the last `count`, which is at least 1.
    pub fn new(count: usize) -> Self {
        Self(HeapRb::new(count.max(1)))
    }

    /// Adds one, in place of the oldest if need be.
    pub fn record(&mut self, latency: Duration) {
        self.0.push_overwrite(latency);
    }

    /// The median and the 99th percentile, by nearest rank. Both are zero before the first record.
    pub fn p50_p99(&mut self) -> [Duration; 2] {
        let mut sorted: Vec<_> = self.0.iter().copied().collect();
        sorted.sort_unstable();
        let rank = |percent: usize| (sorted.len() * percent).div_ceil(100).saturating_sub(1);
        [50, 99].map(|percent| sorted.get(rank(percent)).copied().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_cover_the_window_alone() {
        let mut latencies = Latencies::new(100);
        assert_eq!(latencies.p50_p99(), [Duration::ZERO; 2]);
        (1..=300).rev().for_each(|n| latencies.record(Duration::from_secs(n)));
        assert_eq!(latencies.p50_p99(), [50, 99].map(Duration::from_secs));
    }
}
