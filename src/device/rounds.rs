//! Work in rounds, each of which needs a sum over the one before.
//!
//! A parallel loop for each round would deal the bands out afresh, and move them from one core's cache
//! to another's. Here a thread keeps its band, and takes another's only when that thread is late.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rayon::prelude::*;

use super::cpu::Total;

/// Waking a thread takes about this long, so a shorter wait is spent awake.
const SPIN: Duration = Duration::from_micros(100);

#[derive(Clone, Copy, Default)]
pub(crate) struct Round {
    pub number: usize,
    /// Over the round before.
    pub sum: Total,
}

#[derive(Default)]
struct Progress {
    /// The round under way, how many bands have finished it, and their sum.
    state: Mutex<(Round, usize, Total)>,
    /// That round's number, to watch without the lock.
    number: AtomicUsize,
    moved_on: Condvar,
}

impl Progress {
    fn finish_one(&self, of: usize, share: Total) {
        let (round, finished, sum) = &mut *self.state.lock();
        (*finished, *sum) = (*finished + 1, *sum + share);
        if *finished == of {
            *finished = 0;
            self.begin(round, Round { number: round.number.saturating_add(1), sum: std::mem::take(sum) });
        }
    }

    fn begin(&self, round: &mut Round, next: Round) {
        *round = next;
        self.number.store(next.number, Ordering::Relaxed);
        self.moved_on.notify_all();
    }

    /// The round under way, once that is at least `number`.
    fn wait_for(&self, number: usize) -> Round {
        let start = Instant::now();
        while self.number.load(Ordering::Relaxed) < number && start.elapsed() < SPIN {
            std::hint::spin_loop();
        }
        let mut state = self.state.lock();
        self.moved_on.wait_while(&mut state, |(round, ..)| round.number < number);
        state.0
    }
}

/// Ends all rounds when a thread panics, so that no other waits for it.
struct Release<'a>(&'a Progress);

impl Drop for Release<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.begin(&mut self.0.state.lock().0, Round { number: usize::MAX, ..Round::default() });
        }
    }
}

/// Calls `work` with each band and its index, `count` times over. Returns the last round's sum.
pub(crate) fn in_rounds<T: Send>(
    bands: &mut [T],
    count: usize,
    work: impl Fn(&mut T, usize, Round) -> Total + Sync,
) -> Total {
    // Each with the number of the first round in which nobody has taken it.
    let bands = Vec::from_iter(bands.iter_mut().map(|band| (Mutex::new(band), AtomicUsize::new(0))));
    let progress = Progress::default();
    (0..bands.len()).into_par_iter().with_max_len(1).for_each(|own| {
        let _release = Release(&progress);
        let mut round = progress.wait_for(0);
        while round.number < count {
            for index in (own..bands.len()).chain(0..own) {
                let (band, untaken) = &bands[index];
                if untaken.fetch_max(round.number + 1, Ordering::Relaxed) == round.number {
                    progress.finish_one(bands.len(), work(&mut band.lock(), index, round));
                }
            }
            round = progress.wait_for(round.number + 1);
        }
    });
    progress.state.into_inner().0.sum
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
