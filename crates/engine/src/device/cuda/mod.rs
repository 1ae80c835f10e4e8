//! CUDA through the driver alone: contexts, embedded kernels and memory.

mod chroma;
mod copy;
mod driver;
mod handover;
mod host;
mod kernel;
mod launch;
mod luma;
mod memory;
mod mirror;
mod plane;
mod recorder;
mod resident;
mod surround;
mod transfer;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

pub(crate) use chroma::{Chroma, DeviceChroma};
pub(crate) use copy::{Carrier, Rows};
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{CudaContext, CudaModule, CudaStream, result};
use cudarc::nvrtc::Ptx;
use despeckle_kernels::{self as kernels, Module};
pub use driver::count;
pub(crate) use handover::{Handover, Handovers};
pub(crate) use host::Staging;
pub use host::{HostMemory, PinGuard};
pub use kernel::Kernel;
pub use launch::{Launch, TILE};
pub use memory::{Buffer, Readback};
pub(crate) use mirror::{Mirror, Remote};
use parking_lot::Mutex;
pub(crate) use plane::{DevicePlane, Swap};
pub(crate) use recorder::Recorder;
pub use resident::DeviceFrame;
pub(crate) use transfer::{Transfer, TransferSpec};

use self::driver::retry_allocation;
use self::kernel::Function;
use crate::error::{Error, Result};

/// The PTX is built for Volta.
const LEAST_CAPABILITY: (i32, i32) = (7, 0);

/// A module's name, and whether it is the form for many jobs.
type ModuleKey = (&'static str, bool);
type Loaded = (Arc<CudaModule>, HashMap<String, Arc<Function>>);

/// A context on one card, and the kernels loaded into it.
#[derive(Clone)]
pub struct Gpu {
    context: Arc<CudaContext>,
    name: String,
    /// As in `NVIDIA H100`.
    pub model: String,
    modules: Arc<Mutex<HashMap<ModuleKey, Loaded>>>,
    recorder: Option<Arc<Recorder>>,
    copy: Arc<Kernel>,
    pub multiprocessors: usize,
    /// The most shared memory that a block can ask for, in bytes.
    pub shared_memory: usize,
}

impl Gpu {
    /// Uses the card's primary context, in which lanes can overlap.
    pub fn open(ordinal: usize) -> Result<Self> {
        driver::check_ordinal(ordinal)?;
        Self::new(retry_allocation(|| CudaContext::new(ordinal))?)
    }

    /// Makes a context that shares nothing with any other lane, as if on another card.
    pub fn open_apart(ordinal: usize) -> Result<Self> {
        driver::check_ordinal(ordinal)?;
        Self::new(retry_allocation(|| CudaContext::new_non_primary(ordinal, 0))?)
    }

    /// Works in the context that `frame` is in.
    ///
    /// # Safety
    /// That context must outlive this, and all that is made with it.
    pub(super) unsafe fn borrow_from(frame: &DeviceFrame) -> Result<Self> {
        count()?;
        let (ordinal, context) = frame.owner()?;
        if context.is_null() {
            return Self::open(ordinal);
        }
        // SAFETY: the context is on that device, and is alive.
        let context =
            unsafe { CudaContext::from_raw_context(ordinal, result::device::get(ordinal as i32)?, context) }?;
        // Its last handle would destroy it.
        std::mem::forget(context.clone());
        Self::new(context)
    }

    /// Whether `frame` is in this very context.
    pub(crate) fn holds(&self, frame: &DeviceFrame) -> Result<bool> {
        frame.owner().map(|(ordinal, context)| {
            ordinal == self.ordinal() && (context.is_null() || context == self.context.cu_ctx())
        })
    }

    fn new(context: Arc<CudaContext>) -> Result<Self> {
        let model = context.name()?;
        let name = format!("cuda:{} ({model})", context.ordinal());
        if context.compute_capability()? < LEAST_CAPABILITY {
            return Err(Error::Device(format!("{name} is too old: it needs compute capability 7.0")));
        }
        if context.attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? == 0 {
            return Err(Error::Device(format!("{name} does not allow cooperative launches")));
        }
        // SAFETY: each buffer is used on one stream only, which orders all access to it.
        unsafe { context.disable_event_tracking() };
        // A driver that cannot compile PTX should fail now, while `auto` can still choose the CPU.
        let module = retry_allocation(|| context.load_module(Ptx::from_src(kernels::COPY.ptx)))?;
        let copy =
            Kernel { loaded: Function::load(&module, kernels::COPY.ptx, "copy")?.into(), recorder: None };
        Ok(Self {
            multiprocessors: context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            shared_memory: context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
            modules: Arc::default(),
            recorder: None,
            copy: copy.into(),
            context,
            name,
            model,
        })
    }

    pub fn ordinal(&self) -> usize {
        self.context.ordinal()
    }

    pub fn describe(&self) -> String {
        self.name.clone()
    }

    /// `len` zeroed bytes, pinned if possible.
    pub fn host_memory(&self, len: usize) -> Result<HostMemory> {
        HostMemory::pinned_if_possible(&self.context, len)
    }

    /// # Safety
    /// As for [`Lanes::pin`](crate::Lanes::pin).
    pub(super) unsafe fn pin(&self, bytes: &[u8]) -> Result<PinGuard> {
        // SAFETY: the caller's promise.
        unsafe { PinGuard::new(&self.context, bytes) }
    }

    pub fn new_stream(&self) -> Result<Arc<CudaStream>> {
        retry_allocation(|| self.context.new_stream())
    }

    /// Before a thread's first call on a stream.
    pub fn bind(&self) -> Result<()> {
        Ok(self.context.bind_to_thread()?)
    }

    /// Loads `module` on first use.
    pub fn function(&self, module: &Module, name: &str) -> Result<Kernel> {
        self.bind()?;
        let ptx = if self.recorder.is_some() { module.many_jobs } else { Some(module.ptx) };
        let mut modules = self.modules.lock();
        let (loaded, functions) = match modules.entry((module.name, self.recorder.is_some() && ptx.is_some()))
        {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let load = || self.context.load_module(Ptx::from_src(ptx.unwrap_or(module.ptx)));
                entry.insert((retry_allocation(load)?, HashMap::new()))
            }
        };
        let function = match functions.entry(name.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Function::load(loaded, module.ptx, name)?.into()),
        };
        Ok(Kernel { loaded: function.clone(), recorder: self.recorder.clone().filter(|_| ptx.is_some()) })
    }

    /// Jobs that are merged into one launch share the card.
    pub(crate) fn multiprocessors_for_one_job(&self) -> usize {
        if self.recorder.is_some() { self.multiprocessors.div_ceil(16) } else { self.multiprocessors }
    }

    /// The same context, but launches of the kernels that are loaded through it go to `recorder`. Kernels
    /// that have no form for many jobs may be loaded, but must not be launched.
    pub(crate) fn recording(&self, recorder: &Arc<Recorder>) -> Self {
        Self { recorder: Some(recorder.clone()), ..self.clone() }
    }
}
