//! Keeps a forked child, such as a data loader's worker, from waiting for threads that it does not have.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, PoisonError, RwLock, RwLockWriteGuard};

use pyo3::prelude::*;

use crate::context;

/// Calls share it, and a fork takes it alone. So no call has a lock of the engine's when the child is made.
static FORKING: RwLock<()> = RwLock::new(());
static HAS_LOST_CUDA: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// During a fork, the lock and whether CUDA had started.
    static HELD: RefCell<Option<(RwLockWriteGuard<'static, ()>, bool)>> = const { RefCell::new(None) };
}

pub(crate) fn watch() {
    extern "C" fn before() {
        let alone = FORKING.write().unwrap_or_else(PoisonError::into_inner);
        HELD.set(Some((alone, has_lost_cuda() || context::has_started())));
    }
    extern "C" fn in_parent() {
        HELD.take();
    }
    extern "C" fn in_child() {
        HAS_LOST_CUDA.store(HELD.take().is_some_and(|(_, had_cuda)| had_cuda), Ordering::Relaxed);
    }
    static WATCHING: Once = Once::new();
    // SAFETY: Python never unloads a module, so the handlers last.
    WATCHING.call_once(|| unsafe {
        libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child));
    });
}

/// Makes a fork wait until `work` is done. `work` must not need the GIL, which the forking thread holds.
pub(crate) fn held_off<T>(work: impl FnOnce() -> T) -> T {
    let _shared = FORKING.read().unwrap_or_else(PoisonError::into_inner);
    work()
}

/// Whether this process was forked from one that had started CUDA, and so must not call it.
#[pyfunction]
pub(crate) fn has_lost_cuda() -> bool {
    HAS_LOST_CUDA.load(Ordering::Relaxed)
}
