//! Notices overload and, if the user allows it, trades iterations for frames.

use std::time::{Duration, Instant};

/// Costs are judged by their mean over windows of this length.
const WINDOW: Duration = Duration::from_millis(500);
/// Shares of the time budget: above the first is overload, and changes aim at the second.
const OVERLOAD: f64 = 0.95;
const TARGET_LOAD: f64 = 0.75;

pub(super) struct OverloadControl {
    min_iterations: Option<u32>,
    /// `None` until the first frame, which pays for setting up and is not counted.
    window_start: Option<Instant>,
    spent: Duration,
    frames: u32,
    /// The mean time for a frame in the last window.
    pub cost: Duration,
    pub overloaded: bool,
    /// The cap on iterations now in force.
    pub iterations: Option<u32>,
}

impl OverloadControl {
    pub fn new(min_iterations: Option<u32>) -> Self {
        let (spent, cost) = Default::default();
        Self {
            min_iterations,
            window_start: None,
            spent,
            frames: 0,
            cost,
            overloaded: false,
            iterations: None,
        }
    }

    /// Notes that a frame took `cost` where it had `budget`, with a chain that asks for `wanted`
    /// iterations. Returns what to tell the user, if anything changed.
    pub fn record(&mut self, now: Instant, cost: Duration, budget: Duration, wanted: u32) -> Option<String> {
        let Some(window_start) = self.window_start else {
            self.window_start = Some(now);
            return None;
        };
        (self.spent, self.frames) = (self.spent + cost, self.frames + 1);
        if now - window_start < WINDOW {
            return None;
        }
        self.cost = std::mem::take(&mut self.spent) / std::mem::take(&mut self.frames);
        self.window_start = Some(now);
        let load = self.cost.div_duration_f64(budget);
        let before = (self.overloaded, self.iterations);

        let current = self.iterations.map_or(wanted, |cap| cap.min(wanted));
        let affordable = (f64::from(current) * TARGET_LOAD / load) as u32;
        let least = self.min_iterations.map_or(wanted, |least| least.min(wanted));
        let next = match load {
            OVERLOAD.. => affordable.max(least),
            // Going up by small amounts would only oscillate.
            _ if affordable >= wanted || affordable > current + current / 4 => affordable.min(wanted),
            _ => current,
        };
        self.iterations = (next < wanted).then_some(next);
        self.overloaded =
            self.iterations.is_some() || load > if self.overloaded { TARGET_LOAD } else { OVERLOAD };

        let times = format!(
            "a frame takes {:.1} ms of {:.1}",
            1e3 * self.cost.as_secs_f64(),
            1e3 * budget.as_secs_f64()
        );
        ((self.overloaded, self.iterations) != before).then(|| match self.iterations {
            Some(cap) => format!("overloaded: {times}; iterations are set to {cap} of {wanted}"),
            None if self.overloaded => format!("overloaded: {times}; frames are dropped"),
            None => "recovered from overload".to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUDGET: Duration = Duration::from_millis(20);

    /// Runs five seconds of a chain of 40 iterations that cost `each`, and returns what was said.
    fn run(overload: &mut OverloadControl, now: &mut Instant, each: Duration) -> Vec<String> {
        let frame = |_| {
            let cost = each * overload.iterations.unwrap_or(40);
            *now += BUDGET;
            overload.record(*now, cost, BUDGET, 40)
        };
        (0..250).filter_map(frame).collect()
    }

    #[test]
    fn iterations_fall_to_what_fits_but_not_below_the_minimum_and_come_back() {
        let mut now = Instant::now();
        let mut overload = OverloadControl::new(Some(5));
        assert_eq!(run(&mut overload, &mut now, Duration::from_millis(1)).len(), 1);
        assert_eq!(overload.iterations, Some(15));
        run(&mut overload, &mut now, Duration::from_millis(10));
        assert_eq!(overload.iterations, Some(5));
        assert_eq!(run(&mut overload, &mut now, Duration::from_micros(100)), ["recovered from overload"]);
        assert_eq!((overload.iterations, overload.overloaded), (None, false));
    }

    #[test]
    fn without_a_minimum_only_frames_are_dropped() {
        let mut now = Instant::now();
        let mut overload = OverloadControl::new(None);
        let said = run(&mut overload, &mut now, Duration::from_millis(1));
        assert!(said.len() == 1 && said[0].ends_with("frames are dropped") && overload.iterations.is_none());
    }
}
