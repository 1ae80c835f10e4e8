//! Pinned host memory, and device memory that grows as frames do.

use std::ptr::NonNull;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, PinnedHostSlice, result, sys};

use crate::error::{Error, Result};

/// Host memory that every GPU can copy to and from without the CPU's help.
pub(crate) struct Pinned {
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
    pub(super) fn new(context: &Arc<CudaContext>, len: usize) -> Result<Self> {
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

    /// Whether `bytes` lie in pinned memory, ours or anyone's.
    pub fn holds(bytes: &[u8]) -> Result<bool> {
        use sys::CUpointer_attribute::*;
        let (mut kind, mut start, mut len) = (0_u32, 0_u64, 0_usize);
        let mut questions = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        let mut answers = [(&raw mut kind).cast(), (&raw mut start).cast(), (&raw mut len).cast()];
        let address = bytes.as_ptr() as u64;
        // SAFETY: each answer has the type that its question documents. Any address may be asked about.
        unsafe { sys::cuPointerGetAttributes(3, questions.as_mut_ptr(), answers.as_mut_ptr(), address) }
            .result()?;
        Ok(kind == sys::CUmemorytype::CU_MEMORYTYPE_HOST as u32
            && address + bytes.len() as u64 <= start + len as u64)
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

/// Device memory for use on one stream. It allocates only when asked for more than it has.
#[derive(Default)]
pub(crate) struct Buffer(Option<CudaSlice<u8>>);

impl Buffer {
    /// The address of at least `len` bytes, which are zero when new.
    pub fn reserve(&mut self, stream: &Arc<CudaStream>, len: usize) -> Result<u64> {
        let slice = match self.0.take().filter(|slice| slice.len() >= len) {
            Some(slice) => slice,
            None => stream.alloc_zeros(len)?,
        };
        Ok(self.0.insert(slice).device_ptr(stream).0)
    }

    /// As [`Buffer::reserve`], with the `len` bytes set to zero in the stream's order.
    pub fn zeroed(&mut self, stream: &Arc<CudaStream>, len: usize) -> Result<u64> {
        let address = self.reserve(stream, len)?;
        // SAFETY: the buffer has room.
        unsafe { result::memset_d8_async(address, 0, len, stream.cu_stream()) }?;
        Ok(address)
    }

    /// The address of a copy of `bytes`. If they are pinned, they must stay until the stream is waited for.
    pub fn upload(&mut self, stream: &Arc<CudaStream>, bytes: &[u8]) -> Result<u64> {
        let address = self.reserve(stream, bytes.len().max(1))?;
        // SAFETY: the buffer has room, and the driver reads pageable memory before it returns.
        unsafe { result::memcpy_htod_async(address, bytes, stream.cu_stream()) }?;
        Ok(address)
    }

    /// The address of a copy of `bytes`, which must be the same at every call.
    pub fn constant(&mut self, stream: &Arc<CudaStream>, bytes: &'static [u8]) -> Result<u64> {
        let slice = match &mut self.0 {
            Some(slice) => slice,
            none => none.insert(stream.clone_htod(bytes)?),
        };
        Ok(slice.device_ptr(stream).0)
    }
}

/// Results on their way to the host.
#[derive(Default)]
pub(crate) struct Readback {
    pinned: Option<Pinned>,
    len: usize,
}

impl Readback {
    /// Queues a copy of `len` bytes.
    ///
    /// # Safety
    /// They must lie in one buffer, and the stream must be waited for before `self` is used again.
    pub unsafe fn queue(&mut self, stream: &CudaStream, address: u64, len: usize) -> Result<()> {
        let kept = self.pinned.take().filter(|pinned| pinned.as_ref().len() >= len);
        self.len = 0;
        let pinned = self.pinned.insert(kept.map_or_else(|| Pinned::new(stream.context(), len), Ok)?);
        // SAFETY: the caller's promise.
        unsafe { result::memcpy_dtoh_async(&mut pinned.as_mut()[..len], address, stream.cu_stream()) }?;
        self.len = len;
        Ok(())
    }

    pub fn get<T: bytemuck::Pod>(&self) -> &[T] {
        self.pinned.as_ref().map_or(&[], |pinned| bytemuck::cast_slice(&pinned.as_ref()[..self.len]))
    }
}
