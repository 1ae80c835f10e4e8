//! A pool of threads, and the instruction set that they use.

use std::sync::{Arc, OnceLock, Weak};

use core_affinity::CoreId;
use fearless_simd::Level;
use parking_lot::{FairMutex, Mutex};
use rayon::iter::ParallelIterator;

use super::simd;
use crate::error::{Error, Result};

const MAX_THREADS: usize = 1024;

pub struct Cpu {
    pool: Arc<Pool>,
    level: Level,
}

struct Pool {
    all: Threads,
    /// The core of each thread, if they are pinned.
    cores: Option<Vec<CoreId>>,
    /// The same number of threads again, in groups of 1, 2, 4 and so on, each started when it is first used.
    groups: Vec<OnceLock<Result<Vec<Threads>>>>,
}

struct Threads {
    threads: rayon::ThreadPool,
    /// A frame takes every thread, so streams that share them take turns, in order of arrival.
    turn: FairMutex<()>,
}

/// A part of a lane's threads. Frames on groups of their own do not wait for each other's barriers.
#[derive(Clone, Copy)]
pub(crate) struct Group {
    /// A power of two.
    pub threads: usize,
    /// The one to use if it is free, or if none is.
    pub index: usize,
}

/// Lanes with the same key share a pool.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct PoolKey {
    pub threads: usize,
    pub is_pinned: bool,
    /// Tells the CPU lanes of one list apart.
    pub lane: usize,
}

impl Threads {
    fn new(count: usize, cores: Option<Vec<CoreId>>) -> Result<Self> {
        let threads = rayon::ThreadPoolBuilder::new()
            .start_handler(move |index| {
                if let Some(cores) = &cores {
                    core_affinity::set_for_current(cores[index]);
                }
            })
            .num_threads(count)
            .thread_name(|index| format!("despeckle-cpu{index}"))
            .build()
            .map_err(|error| Error::Device(format!("cannot start the CPU threads: {error}")))?;
        Ok(Self { threads, turn: FairMutex::new(()) })
    }
}

impl Pool {
    fn new(threads: usize, is_pinned: bool) -> Result<Arc<Self>> {
        if threads > MAX_THREADS {
            return Err(Error::Setting(format!("at most {MAX_THREADS} threads can be used")));
        }
        let cores = core_affinity::get_core_ids().filter(|cores| is_pinned && cores.len() == threads);
        let groups = (0..threads.max(1).ilog2()).map(|_| OnceLock::new()).collect();
        Ok(Arc::new(Self { all: Threads::new(threads.max(1), cores.clone())?, cores, groups }))
    }

    /// `None` if there are not two groups of that size, or they cannot be started.
    fn groups_of(&self, size: usize) -> Option<&[Threads]> {
        // Threads that are pinned cannot make way for those that decode and plan, so groups of one are not.
        let cores =
            |index: usize| Some(self.cores.as_ref().filter(|_| size > 1)?[index * size..][..size].to_vec());
        let start = || {
            (0..self.all.threads.current_num_threads() / size)
                .map(|index| Threads::new(size, cores(index)))
                .collect()
        };
        self.groups.get(size.ilog2() as usize)?.get_or_init(start).as_deref().ok()
    }
}

impl Cpu {
    pub fn cores() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    /// With threads of its own.
    pub fn new(threads: usize, level: Level) -> Result<Self> {
        Ok(Self { pool: Pool::new(threads, false)?, level })
    }

    /// With the threads that the process has for `key`, which last for as long as any lane uses them.
    pub(super) fn shared(key: PoolKey, level: Level) -> Result<Self> {
        static POOLS: Mutex<Vec<(u32, PoolKey, Weak<Pool>)>> = Mutex::new(Vec::new());
        let (mut pools, process) = (POOLS.lock(), std::process::id());
        // A pool's threads do not follow a fork.
        pools.retain(|(owner, _, pool)| *owner == process && pool.strong_count() > 0);
        if let Some(pool) =
            pools.iter().filter(|(_, known, _)| *known == key).find_map(|(.., pool)| pool.upgrade())
        {
            return Ok(Self { pool, level });
        }
        let pool = Pool::new(key.threads, key.is_pinned)?;
        pools.push((process, key, Arc::downgrade(&pool)));
        Ok(Self { pool, level })
    }

    pub fn level(&self) -> Level {
        self.level
    }

    pub fn threads(&self) -> usize {
        self.pool.all.threads.current_num_threads()
    }

    /// How many threads a frame is best given when several are in flight. `work` is in iterations of `tv`
    /// on one pixel. A frame for each thread would be the most efficient, but large ones would crowd the caches.
    pub(crate) fn group_size(&self, work: usize) -> usize {
        const WORK_FOR_ONE: usize = 8_000_000;
        let size = work.div_ceil(WORK_FOR_ONE).next_power_of_two();
        // Groups that leave more than a few threads idle are not worth it.
        if 2 * size <= self.threads() && 8 * (self.threads() % size) <= self.threads() {
            size
        } else {
            self.threads()
        }
    }

    pub fn describe(&self) -> String {
        let threads = self.threads();
        let plural = if threads == 1 { "" } else { "s" };
        format!("cpu ({}, {threads} thread{plural})", simd::name(self.level))
    }

    /// Does one frame's work inside the pool.
    pub fn run<R: Send>(&self, work: impl FnOnce(Level) -> R + Send) -> R {
        self.run_in(None, work)
    }

    /// As [`Cpu::run`], on a group of the threads if one is given.
    pub(crate) fn run_in<R: Send>(&self, group: Option<Group>, work: impl FnOnce(Level) -> R + Send) -> R {
        let groups = group
            .and_then(|group| self.pool.groups_of(group.threads))
            .unwrap_or(std::slice::from_ref(&self.pool.all));
        let mut in_order =
            groups.iter().cycle().skip(group.map_or(0, |group| group.index % groups.len())).peekable();
        let usual = in_order.peek().copied().unwrap_or(&self.pool.all);
        let free = in_order.take(groups.len()).find_map(|group| Some((group, group.turn.try_lock()?)));
        let (group, _turn) = free.unwrap_or_else(|| (usual, usual.turn.lock()));
        group.threads.install(|| work(self.level))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{Device, DeviceChoice, Lanes};

    fn open(choice: DeviceChoice, threads: usize) -> Arc<Pool> {
        let lanes = Lanes::open(&choice.with_threads(threads.try_into().ok())).unwrap();
        if let Device::Cpu(cpu) = lanes.first() { cpu.pool.clone() } else { panic!("it is a GPU") }
    }

    #[test]
    fn lanes_of_one_choice_share_the_threads_that_it_asks_for() {
        let [first, second, other] = [3, 3, 5].map(|threads| open(DeviceChoice::cpu(), threads));
        assert!(Arc::ptr_eq(&first, &second));
        assert_eq!([first, other].map(|pool| pool.all.threads.current_num_threads()), [3, 5]);
    }

    #[test]
    fn threads_are_pinned_only_when_that_is_asked_for() {
        let allowed = || core_affinity::get_core_ids().unwrap().len();
        let (cores, choice) = (allowed(), DeviceChoice::cpu());
        assert_eq!(open(choice.clone(), cores).all.threads.install(allowed), cores);
        assert_eq!(open(choice.with_pinned_threads(), cores).all.threads.install(allowed), 1);
    }
}
