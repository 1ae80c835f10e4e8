//! Finds out whether the NVIDIA driver is usable. cudarc panics on a missing library or symbol,
//! so nothing else may call it before [`count`] has succeeded.

use std::time::Duration;

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};

use crate::error::{Error, Result};

/// CUDA 12.0, which came with driver 525.
const LEAST_VERSION: i32 = 12_000;

/// What the probe calls, and the newest entry point that the rest needs.
const SYMBOLS: [&str; 6] = [
    "cuInit",
    "cuDriverGetVersion",
    "cuDeviceGetCount",
    "cuGetErrorString",
    "cuCtxCreate_v3",
    "cuMemAllocAsync",
];

/// The number of GPUs, which is at least 1.
pub fn count() -> Result<usize> {
    let unusable = |why: &str| Err(Error::Device(why.to_owned()));
    // SAFETY: this loads the system's libcuda, whose initialisers have no preconditions.
    if !unsafe { sys::is_culib_present() } {
        return unusable("no NVIDIA driver is installed");
    }
    // SAFETY: the library is present, and the symbols are looked up but not called.
    let missing =
        |name: &&str| unsafe { sys::culib().get::<unsafe extern "C" fn()>(name.as_bytes()).is_err() };
    if let Some(name) = SYMBOLS.into_iter().find(missing) {
        return unusable(&format!("the NVIDIA driver is too old or a stub (it lacks {name})"));
    }
    match result::init() {
        Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => {
            return unusable("the NVIDIA driver is only a stub");
        }
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => return unusable("the NVIDIA driver sees no GPU"),
        other => other?,
    }
    let mut version = 0;
    // SAFETY: the symbol exists, and `version` is a valid place for its result.
    unsafe { sys::cuDriverGetVersion(&raw mut version) }.result()?;
    if version < LEAST_VERSION {
        let (major, minor) = (version / 1000, version % 1000 / 10);
        return unusable(&format!("the NVIDIA driver is too old (CUDA {major}.{minor}; 12.0 is needed)"));
    }
    match CudaContext::device_count()? {
        ..=0 => unusable("the NVIDIA driver sees no GPU"),
        count => Ok(count as usize),
    }
}

pub(super) fn check_ordinal(ordinal: usize) -> Result<()> {
    let last = count()? - 1;
    if ordinal > last {
        return Err(Error::Device(format!("there is no cuda:{ordinal}; the last GPU is cuda:{last}")));
    }
    Ok(())
}

/// Another program, or another stream, may be about to free what a card lacks.
pub(super) fn retry_allocation<T>(mut allocate: impl FnMut() -> Result<T, DriverError>) -> Result<T> {
    for pause in [10, 40, 160].map(Duration::from_millis) {
        match allocate() {
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
                tracing::debug!("the card is out of memory; trying again in {pause:?}");
                std::thread::sleep(pause);
            }
            outcome => return Ok(outcome?),
        }
    }
    Ok(allocate()?)
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let mut text = std::ptr::null();
        // SAFETY: the error came from the driver, so it is loaded. It sets `text` to a static
        // string or, as a stub may, leaves it null.
        let text = unsafe {
            sys::cuGetErrorString(error.0, &raw mut text);
            if text.is_null() { c"unknown" } else { std::ffi::CStr::from_ptr(text) }
        };
        Self::Device(format!("CUDA error {}: {}", error.0 as u32, text.to_string_lossy()))
    }
}
