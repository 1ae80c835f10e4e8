//! The calling thread's CUDA context, which is how PyTorch and CuPy know their current device.

use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUcontext};

/// `None` unless CUDA has started in this process.
fn current() -> Option<CUcontext> {
    let mut context = null_mut();
    // SAFETY: the first call loads nothing, and the driver is called only if it is loaded already.
    unsafe {
        let driver = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        (!driver.is_null() && sys::cuCtxGetCurrent(&raw mut context).result().is_ok()).then_some(context)
    }
}

pub(crate) fn has_started() -> bool {
    current().is_some()
}

/// Does `work`, which may use any GPU, and then gives the thread its own context back.
pub(crate) fn kept<T>(work: impl FnOnce() -> T) -> T {
    let own = current().unwrap_or(null_mut());
    let outcome = work();
    if current().is_some_and(|now| now != own) {
        // SAFETY: the context was this thread's a moment ago. A failure shows at its owner's next call.
        let _ = unsafe { sys::cuCtxSetCurrent(own) };
    }
    outcome
}
