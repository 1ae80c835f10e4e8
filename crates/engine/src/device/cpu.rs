//! A private pool of threads, and the instruction set that they use.

use fearless_simd::Level;
use parking_lot::FairMutex;
use rayon::iter::ParallelIterator;

use super::simd;
use crate::error::{Error, Result};

pub struct Cpu {
    pool: rayon::ThreadPool,
    level: Level,
    /// A frame takes every thread, so streams that share the lane take turns, in order of arrival.
    turn: FairMutex<()>,
}

impl Cpu {
    pub fn cores() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    pub fn new(threads: usize, level: Level) -> Result<Self> {
        // In a virtual machine, Linux wakes a thread on its waker's core sooner than on a halted
        // one, and a frame that follows a pause takes up to 40% longer. So a pool that has a
        // thread for every core keeps each on its own.
        let cores = core_affinity::get_core_ids().filter(|cores| cores.len() == threads);
        let pool = rayon::ThreadPoolBuilder::new()
            .start_handler(move |index| {
                if let Some(cores) = &cores {
                    core_affinity::set_for_current(cores[index]);
                }
            })
            .num_threads(threads.max(1))
            .thread_name(|index| format!("despeckle-cpu{index}"))
            .build()
            .map_err(|error| Error::Device(format!("cannot start the CPU threads: {error}")))?;
        Ok(Self { pool, level, turn: FairMutex::new(()) })
    }

    pub fn level(&self) -> Level {
        self.level
    }

    pub fn describe(&self) -> String {
        let threads = self.pool.current_num_threads();
        let plural = if threads == 1 { "" } else { "s" };
        format!("cpu ({}, {threads} thread{plural})", simd::name(self.level))
    }

    /// Does one frame's work inside the pool.
    pub fn run<R: Send>(&self, work: impl FnOnce(Level) -> R + Send) -> R {
        let _turn = self.turn.lock();
        self.pool.install(|| work(self.level))
    }
}

/// How many of `height` rows each thread of the current pool should take. Bands stay tall enough
/// for their work to outweigh waking a thread.
pub(crate) fn band_rows(width: usize, height: usize) -> usize {
    const LEAST_ROWS: usize = 8;
    const LEAST_PIXELS: usize = 8192;
    let even_share = height.div_ceil(rayon::current_num_threads());
    even_share.max(LEAST_ROWS).max(LEAST_PIXELS / width)
}

/// A sum of rows' sums in fixed point, so that it does not depend on how rows are dealt out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Total(pub(super) i64);

impl Total {
    const ONE: f64 = (1 << 20) as f64;

    /// Adds up the rows' or the bands' pairs of sums.
    pub fn of_pairs(pairs: impl ParallelIterator<Item = [Self; 2]>) -> [f64; 2] {
        pairs.reduce(Default::default, |a, b| [a[0] + b[0], a[1] + b[1]]).map(Self::value)
    }

    pub fn value(self) -> f64 {
        self.0 as f64 / Self::ONE
    }
}

impl From<f32> for Total {
    fn from(share: f32) -> Self {
        Self((f64::from(share) * Self::ONE) as i64)
    }
}

impl std::ops::Add for Total {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl std::iter::Sum for Total {
    fn sum<I: Iterator<Item = Self>>(totals: I) -> Self {
        totals.fold(Self::default(), |sum, total| sum + total)
    }
}
