//! Keeps the files that are in work within the memory that there is.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, ensure};
use parking_lot::{Condvar, Mutex};
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

use super::interrupt;

/// The bytes that were free before the first file.
static BUDGET: LazyLock<u64> = LazyLock::new(free_bytes);
static RESERVED: Mutex<u64> = Mutex::new(0);
static RELEASED: Condvar = Condvar::new();

/// Refuses what would not fit even with no other file in work.
pub fn check(bytes: u64) -> Result<()> {
    let [needed, free] = [bytes, *BUDGET].map(|bytes| bytes as f64 / 1e9);
    ensure!(bytes <= *BUDGET, "it needs about {needed:.1} GB of memory, and {free:.1} GB are free");
    Ok(())
}

/// One file's share of the memory, until it is dropped.
pub struct Reservation(u64);

impl Reservation {
    /// Waits until the other files leave room. It is an error if there would be none even without them.
    pub fn new(bytes: u64) -> Result<Self> {
        check(bytes)?;
        let mut reserved = RESERVED.lock();
        while *reserved + bytes > *BUDGET {
            interrupt::check()?;
            RELEASED.wait_for(&mut reserved, Duration::from_millis(100));
        }
        *reserved += bytes;
        Ok(Self(bytes))
    }

    /// Whether its buffers may be kept for the next file, without taking the room of others.
    pub fn is_small(&self) -> bool {
        self.0 < *BUDGET / 32
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        *RESERVED.lock() -= self.0;
        RELEASED.notify_all();
    }
}

/// The least of what the machine, the container, `ulimit -v` and `ulimit -d` leave.
fn free_bytes() -> u64 {
    let (mut system, own) = (System::new(), sysinfo::Pid::from_u32(std::process::id()));
    system.refresh_memory();
    let kind = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, kind);
    let left = |resource, used: fn(&Process) -> u64| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: `limit` is the structure that the call fills.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur.saturating_sub(system.process(own).map_or(0, used))
    };
    let allowed =
        left(libc::RLIMIT_AS, Process::virtual_memory).min(left(libc::RLIMIT_DATA, Process::memory));
    if system.total_memory() == 0 {
        return allowed;
    }
    let container = system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    allowed.min(system.available_memory().min(container.unwrap_or(u64::MAX)) + system.free_swap())
}
