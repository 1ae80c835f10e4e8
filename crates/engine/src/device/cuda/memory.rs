//! Device memory that grows as frames do, and results that come back from it.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, result};

use super::copy::{Carrier, PlaneCopy, Rows};
use super::driver::retry_allocation;
use super::{Gpu, HostMemory, Staging};
use crate::error::Result;

/// Device memory for use on one stream. It allocates only when asked for more than it has.
#[derive(Default)]
pub struct Buffer(Option<CudaSlice<u8>>);

impl Buffer {
    /// The address of at least `len` bytes, which are zero when new.
    pub fn reserve(&mut self, stream: &Arc<CudaStream>, len: usize) -> Result<u64> {
        let slice = match self.0.take().filter(|slice| slice.len() >= len) {
            Some(slice) => slice,
            None => retry_allocation(|| stream.alloc_zeros(len))?,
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
            none => none.insert(retry_allocation(|| stream.clone_htod(bytes))?),
        };
        Ok(slice.device_ptr(stream).0)
    }
}

/// Results on their way to the host.
#[derive(Default)]
pub struct Readback {
    memory: Staging,
    len: usize,
}

impl Readback {
    /// Queues a copy of `len` bytes.
    ///
    /// # Safety
    /// They must lie in one buffer, and the stream must be waited for before `self` is used again.
    pub unsafe fn queue(&mut self, stream: &CudaStream, address: u64, len: usize) -> Result<()> {
        self.len = 0;
        let memory = self.memory.reserve(len, |len| HostMemory::pinned_if_possible(stream.context(), len))?;
        // SAFETY: the caller's promise.
        unsafe { result::memcpy_dtoh_async(&mut memory.as_mut()[..len], address, stream.cu_stream()) }?;
        self.len = len;
        Ok(())
    }

    /// As [`Readback::queue`], for `height` rows with no gap between them.
    ///
    /// # Safety
    /// As there.
    pub(crate) unsafe fn queue_rows(
        &mut self,
        gpu: &Gpu,
        stream: &CudaStream,
        carrier: Carrier,
        start: u64,
        size @ [stride, height]: [usize; 2],
    ) -> Result<()> {
        self.len = 0;
        let memory = self.memory.reserve(stride * height, |len| gpu.host_memory(len))?;
        let to = Rows { start: memory.as_mut().as_mut_ptr() as u64, stride };
        let copy = PlaneCopy::of_bytes(Rows { start, stride }, to, size);
        // SAFETY: the caller's promise.
        unsafe { carrier.only_if(memory.is_pinned()).queue(gpu, stream, &[copy]) }?;
        self.len = stride * height;
        Ok(())
    }

    pub fn get<T: bytemuck::Pod>(&self) -> &[T] {
        if self.len == 0 { &[] } else { bytemuck::cast_slice(&self.memory.bytes()[..self.len]) }
    }
}
