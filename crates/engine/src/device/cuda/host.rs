//! Host memory for frames and results, pinned where that can be had.

use std::ptr::NonNull;
use std::sync::{Arc, Once};

use cudarc::driver::{CudaContext, PinnedHostSlice, sys};

use crate::error::{Error, Result};

/// Bytes from `Lanes::allocate`.
pub struct HostMemory(Backing);

enum Backing {
    Pinned(Pinned),
    /// In words, so that results of any type can be read in place.
    Pageable {
        words: Vec<u64>,
        len: usize,
    },
}

impl HostMemory {
    /// `len` zeroed bytes. Pinned memory is scarce, and without it copies are only slower.
    pub(super) fn pinned_if_possible(context: &Arc<CudaContext>, len: usize) -> Result<Self> {
        Pinned::new(context, len).map(|pinned| Self(Backing::Pinned(pinned))).or_else(|why| {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| tracing::warn!("cannot pin memory, so copies to the GPU are slower: {why}"));
            Self::pageable(len)
        })
    }

    /// `len` zeroed bytes.
    pub(crate) fn pageable(len: usize) -> Result<Self> {
        let words = bytemuck::allocation::try_zeroed_vec(len.div_ceil(size_of::<u64>()))
            .map_err(|()| Error::Frame(format!("there is no memory for {len} bytes")))?;
        Ok(Self(Backing::Pageable { words, len }))
    }

    /// Whether a GPU can copy it without the CPU's help.
    pub fn is_pinned(&self) -> bool {
        matches!(self.0, Backing::Pinned(_))
    }
}

impl AsRef<[u8]> for HostMemory {
    fn as_ref(&self) -> &[u8] {
        match &self.0 {
            Backing::Pinned(bytes) => bytes.as_ref(),
            Backing::Pageable { words, len } => &bytemuck::cast_slice(words)[..*len],
        }
    }
}

impl AsMut<[u8]> for HostMemory {
    fn as_mut(&mut self) -> &mut [u8] {
        match &mut self.0 {
            Backing::Pinned(bytes) => bytes.as_mut(),
            Backing::Pageable { words, len } => &mut bytemuck::cast_slice_mut(words)[..*len],
        }
    }
}

/// Host memory that allocates only when asked for more than it has.
#[derive(Default)]
pub(crate) struct Staging(Option<HostMemory>);

impl Staging {
    /// At least `len` bytes. They keep their values unless `allocate` is called.
    pub fn reserve(
        &mut self,
        len: usize,
        allocate: impl FnOnce(usize) -> Result<HostMemory>,
    ) -> Result<&mut HostMemory> {
        let kept = self.0.take().filter(|memory| memory.as_ref().len() >= len);
        Ok(self.0.insert(kept.map_or_else(|| allocate(len), Ok)?))
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], AsRef::as_ref)
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.0.as_mut().map_or(&mut [], AsMut::as_mut)
    }
}

/// Host memory that every GPU can copy to and from without the CPU's help.
struct Pinned {
    allocation: PinnedHostSlice<u8>,
    /// Kept because asking `allocation` for it calls the driver.
    start: NonNull<u8>,
}

// SAFETY: `start` points into `allocation`, which is `Send`, and is borrowed only through `self`.
unsafe impl Send for Pinned {}
// SAFETY: as for `Send`; a shared reference allows only reads.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// `len` zeroed bytes.
    fn new(context: &Arc<CudaContext>, len: usize) -> Result<Self> {
        // SAFETY: the memory is zeroed below, before anything reads it. It is not write-combined,
        // as `alloc_pinned` would make it, because the CPU reads that very slowly.
        let mut allocation =
            unsafe { context.alloc_pinned_with_flags::<u8>(len.max(1), sys::CU_MEMHOSTALLOC_PORTABLE) }?;
        let start = NonNull::new(allocation.as_mut_ptr()?)
            .ok_or_else(|| Error::Device("the driver gave no pinned memory".into()))?;
        // SAFETY: `start` is valid for the whole allocation.
        unsafe { start.write_bytes(0, allocation.len()) };
        Ok(Self { allocation, start })
    }
}

impl AsRef<[u8]> for Pinned {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the bytes are initialised, and copies into them end before their borrow does.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.allocation.len()) }
    }
}

impl AsMut<[u8]> for Pinned {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `as_ref`, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.allocation.len()) }
    }
}

/// The address at which kernels find `bytes`, if they lie in pinned memory, ours or anyone's.
pub(super) fn address_on_card(bytes: &[u8]) -> Result<Option<u64>> {
    use sys::CUpointer_attribute::*;
    let (mut kind, mut start, mut len, mut on_card) = (0_u32, 0_u64, 0_usize, 0_u64);
    let mut questions = [
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
    ];
    let mut answers =
        [(&raw mut kind).cast(), (&raw mut start).cast(), (&raw mut len).cast(), (&raw mut on_card).cast()];
    let address = bytes.as_ptr() as u64;
    // SAFETY: each answer has the type that its question documents. Any address may be asked about.
    unsafe { sys::cuPointerGetAttributes(4, questions.as_mut_ptr(), answers.as_mut_ptr(), address) }
        .result()?;
    let is_pinned = kind == sys::CUmemorytype::CU_MEMORYTYPE_HOST as u32
        && address + bytes.len() as u64 <= start + len as u64;
    Ok((is_pinned && on_card != 0).then_some(on_card))
}

/// Keeps another owner's memory pinned, from [`Lanes::pin`](crate::Lanes::pin) until it is dropped.
pub struct PinGuard {
    context: Arc<CudaContext>,
    start: usize,
}

impl PinGuard {
    /// # Safety
    /// As for [`Lanes::pin`](crate::Lanes::pin).
    pub(super) unsafe fn new(context: &Arc<CudaContext>, bytes: &[u8]) -> Result<Self> {
        context.bind_to_thread()?;
        let start = bytes.as_ptr().cast_mut();
        let flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the caller's promise.
        unsafe { sys::cuMemHostRegister_v2(start.cast(), bytes.len(), flags) }.result()?;
        Ok(Self { context: context.clone(), start: start as usize })
    }
}

impl Drop for PinGuard {
    fn drop(&mut self) {
        // If the card has failed, nothing is copied from the memory any more.
        let _ = self.context.bind_to_thread();
        // SAFETY: it was registered at this address.
        let _ = unsafe { sys::cuMemHostUnregister(self.start as *mut _) };
    }
}
