//! Decides when frames leave. It reads no clock, so its tests need no waiting.
//!
//! When the source's rate is the target rate, the output follows the source: a frame leaves as soon
//! as it is done. Otherwise the output has a clock of its own, and each tick takes the newest frame.

use std::time::{Duration, Instant};

use despeckle_media::as_f64;

use crate::source::SourceRate;

/// Until something better is known.
const DEFAULT_FPS: f64 = 30.0;
/// Rates this close count as the same.
const SAME_RATE: f64 = 0.04;

pub(super) struct Pacer {
    target: Option<gst::Fraction>,
    source: SourceRate,
    /// When the next frame is due.
    next: Instant,
}

impl Pacer {
    pub fn new(target: Option<gst::Fraction>, now: Instant) -> Self {
        Self { target, source: SourceRate::default(), next: now }
    }

    pub fn observe(&mut self, source: SourceRate) {
        self.source = source;
    }

    /// The rate to state in caps, if one is known for sure.
    pub fn rate(&self) -> Option<gst::Fraction> {
        self.target.or(self.source.stated)
    }

    pub fn period(&self) -> Duration {
        Duration::from_secs_f64(1.0 / self.rate().map(as_f64).or(self.source.measured).unwrap_or(DEFAULT_FPS))
    }

    /// The time that there is for each frame that has to be computed.
    pub fn budget(&self) -> Duration {
        let source = Duration::from_secs_f64(self.source.actual().map_or(0.0, |fps| 1.0 / fps));
        if self.target.is_none() && !source.is_zero() { source } else { self.period().max(source) }
    }

    fn follows(&self) -> bool {
        // A count over one second can be off by a frame.
        let matches =
            |target: f64| self.source.actual().is_some_and(|fps| (fps - target).abs() <= SAME_RATE * target);
        self.target.map(as_f64).is_none_or(matches)
    }

    /// The earliest time to start on a frame that takes `cost`, if there is one.
    pub fn start_at(&self, cost: Duration) -> Option<Instant> {
        (!self.follows()).then(|| self.next.checked_sub(cost.min(self.period())).unwrap_or(self.next))
    }

    /// When to give up on a new frame, and send the last one again.
    pub fn repeat_at(&self) -> Instant {
        self.next + self.period().mul_f64(if self.follows() { 0.75 } else { 0.25 })
    }

    /// Notes that a frame leaves, and returns the moment to stamp it with.
    pub fn send(&mut self, now: Instant, is_new: bool) -> Instant {
        let period = self.period();
        // After a stall, the ticks that were missed are not made up for.
        let due = if now > self.next + 2 * period { now } else { self.next };
        if is_new && self.follows() {
            // A frame that comes late, after a repeat, puts the clock ahead. That wears off.
            self.next = (due + period.mul_f64(0.9)).clamp(now + period, now + 2 * period);
            return now;
        }
        self.next = (due + period).min(now + 2 * period);
        due.min(now + period)
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    struct Outcome {
        fresh: u32,
        repeated: u32,
        longest_wait_ms: u64,
    }

    /// Twenty seconds in steps of a millisecond, with a filter that takes no time.
    fn simulate(target: Option<i32>, stated: i32, arrivals: &[u64]) -> Outcome {
        let start = Instant::now();
        let mut pacer = Pacer::new(target.map(gst::Fraction::from), start);
        pacer.observe(SourceRate { stated: Some(stated.into()), measured: None });
        let (mut waiting, mut outcome) = (None, Outcome { fresh: 0, repeated: 0, longest_wait_ms: 0 });
        for ms in 0..20_000 {
            let now = start + Duration::from_millis(ms);
            waiting = arrivals.binary_search(&ms).map_or(waiting, |_| Some(ms));
            if let Some(arrived) =
                waiting.take_if(|_| pacer.start_at(Duration::ZERO).is_none_or(|at| now >= at))
            {
                pacer.send(now, true);
                outcome.fresh += 1;
                outcome.longest_wait_ms = outcome.longest_wait_ms.max(ms - arrived);
            } else if now >= pacer.repeat_at() {
                pacer.send(now, false);
                outcome.repeated += 1;
            }
        }
        outcome
    }

    fn steady(fps: f64) -> Vec<u64> {
        (0..(20.0 * fps) as u32).map(|frame| (f64::from(frame) * 1000.0 / fps) as u64).collect()
    }

    #[test]
    fn at_a_matching_rate_no_frame_waits_despite_drift_and_jitter() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for (target, fps) in itertools::iproduct!([None, Some(30)], [29.7, 30.0, 30.3]) {
            let arrivals: Vec<_> = steady(fps).iter().map(|ms| ms + random.random_range(0..15)).collect();
            let outcome = simulate(target, 30, &arrivals);
            assert_eq!(
                (outcome.fresh as usize, outcome.repeated, outcome.longest_wait_ms),
                (arrivals.len(), 0, 0)
            );
        }
    }

    #[test]
    fn a_faster_or_slower_source_leaves_at_the_target_rate() {
        for (source, target) in itertools::iproduct!([7, 20, 50, 60], [15, 30]) {
            let outcome = simulate(Some(target), source, &steady(source.into()));
            assert!(
                (outcome.fresh + outcome.repeated).abs_diff(20 * target as u32) <= 1,
                "{source} to {target}"
            );
            assert!(outcome.fresh.abs_diff(20 * source.min(target) as u32) <= 1, "{source} to {target}");
            assert!(outcome.longest_wait_ms <= 1000 / source.max(target) as u64 + 1, "{source} to {target}");
        }
    }

    #[test]
    fn a_gap_is_filled_with_repeats() {
        let arrivals: Vec<_> = steady(25.0).into_iter().filter(|ms| !(5000..7000).contains(ms)).collect();
        let outcome = simulate(None, 25, &arrivals);
        assert_eq!((outcome.fresh, outcome.repeated), (450, 50));
    }
}
