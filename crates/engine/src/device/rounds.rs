//! Work in rounds, each of which needs a sum over the one before.
//!
//! A parallel loop for each round would deal the bands out afresh, and move them from one core's cache
//! to another's. Here a thread keeps its band, and takes another's only when that thread is late.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicUsize};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::cpu::Total;

/// Waking a thread takes about this long, so a shorter wait is spent awake.
const SPIN: Duration = Duration::from_micros(100);

#[derive(Clone, Copy)]
pub(crate) struct Round {
    pub number: usize,
    /// Over the round before.
    pub sum: Total,
}

/// All threads come here at once, so only those that go to sleep take a lock.
#[derive(Default)]
struct Progress {
    /// The round under way, and the sum of the one before.
    number: AtomicUsize,
    last_sum: AtomicI64,
    /// How many bands have finished it, and their sum.
    finished: AtomicUsize,
    sum: AtomicI64,
    sleeping: Mutex<()>,
    /// The standard one wakes all its threads together, and `parking_lot`'s one after another.
    moved_on: Condvar,
}

impl Progress {
    fn finish_one(&self, of: usize, round: Round, share: Total) {
        self.sum.fetch_add(share.0, Relaxed);
        if self.finished.fetch_add(1, AcqRel) + 1 == of {
            self.finished.store(0, Relaxed);
            self.last_sum.store(self.sum.swap(0, Relaxed), Relaxed);
            self.begin(round.number + 1);
        }
    }

    fn begin(&self, number: usize) {
        self.number.store(number, Release);
        // A thread that has just seen the old number holds the lock until it sleeps.
        drop(self.sleeping.lock());
        self.moved_on.notify_all();
    }

    /// The round under way, once that is at least `number`. Its sum is right for as long as any of
    /// its bands is unfinished.
    fn wait_for(&self, number: usize) -> Round {
        let (start, is_early) = (Instant::now(), || self.number.load(Acquire) < number);
        while is_early() {
            if start.elapsed() < SPIN {
                std::hint::spin_loop();
            } else if let Ok(lock) = self.sleeping.lock() {
                drop(self.moved_on.wait_while(lock, |()| is_early()));
            }
        }
        Round { number: self.number.load(Acquire), sum: Total(self.last_sum.load(Relaxed)) }
    }
}

/// Ends all rounds when a thread panics, so that no other waits for it.
struct Alarm<'a>(&'a Progress);

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.begin(usize::MAX);
        }
    }
}

/// Calls `work` with each band and its index, `count` times over. Returns the last round's sum.
/// `work` must not wait for other work in the pool.
pub(crate) fn in_rounds<T: Send>(
    bands: &mut [T],
    count: usize,
    work: impl Fn(&mut T, usize, Round) -> Total + Sync,
) -> Total {
    // Each with the number of the first round in which nobody has taken it.
    let bands =
        Vec::from_iter(bands.iter_mut().map(|band| (parking_lot::Mutex::new(band), AtomicUsize::new(0))));
    let progress = Progress::default();
    (0..bands.len()).into_par_iter().with_max_len(1).for_each(|own| {
        let _alarm = Alarm(&progress);
        let mut round = progress.wait_for(0);
        while round.number < count {
            for index in (own..bands.len()).chain(0..own) {
                let (band, untaken) = &bands[index];
                if untaken.load(Relaxed) == round.number
                    && untaken.fetch_max(round.number + 1, Relaxed) == round.number
                {
                    progress.finish_one(bands.len(), round, work(&mut band.lock(), index, round));
                }
            }
            round = progress.wait_for(round.number + 1);
        }
    });
    Total(progress.last_sum.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(threads: usize) -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    #[test]
    fn each_band_meets_each_round_once_with_the_sum_of_the_one_before() {
        for (threads, count) in [(1, 3), (2, 2), (5, 3), (3, 8)] {
            let mut bands = vec![Vec::new(); count];
            let sum = pool(threads).install(|| {
                in_rounds(&mut bands, 200, |seen, index, round| {
                    seen.push((round.number, round.sum.value()));
                    Total::from((round.number + index) as f32)
                })
            });
            let after = |round: usize| (0..count).map(|index| (round + index) as f64).sum::<f64>();
            let expected = Vec::from_iter((0..200_usize).map(|n| (n, n.checked_sub(1).map_or(0.0, after))));
            assert_eq!((bands, sum.value()), (vec![expected; count], after(199)));
        }
    }

    #[test]
    #[should_panic = "one band"]
    fn a_panic_leaves_no_thread_waiting() {
        pool(4).install(|| {
            in_rounds(&mut [(); 4], 9, |(), index, round| {
                assert!((index, round.number) != (2, 5), "one band");
                Total::default()
            })
        });
    }
}
