//! Device memory that one frame's kernels leave for the next frame's, on any stream of any card.

use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream, sys};

use super::Buffer;
use crate::error::Result;

/// The memory, and when it is ready.
pub(crate) struct Handover {
    /// While this is held, its owner does not write to it again.
    _buffer: Arc<Buffer>,
    address: u64,
    len: usize,
    written: CudaEvent,
}

/// One stream's part in the handovers. The stream must be waited for between frames.
#[derive(Default)]
pub(crate) struct Handovers {
    own: Vec<Arc<Buffer>>,
    /// Held for as long as the stream may read it.
    taken: Option<Handover>,
    /// Of what came from another context.
    copy: Buffer,
}

impl Handovers {
    /// Where the kernels that are queued from now on find what `handover` holds.
    pub fn take(&mut self, stream: &Arc<CudaStream>, handover: Handover) -> Result<u64> {
        let Handover { address, len, ref written, .. } = *self.taken.insert(handover);
        let (here, there) = (stream.context().cu_ctx(), written.context().cu_ctx());
        stream.wait(written)?;
        if here == there {
            return Ok(address);
        }
        let copy = self.copy.reserve(stream, len)?;
        // SAFETY: both buffers have `len` bytes, and stay until the stream has been waited for.
        unsafe { sys::cuMemcpyPeerAsync(copy, here, address, there, len, stream.cu_stream()) }.result()?;
        Ok(copy)
    }

    /// `write` queues the kernels that fill `len` bytes at the address that it is given.
    pub fn give(
        &mut self,
        stream: &Arc<CudaStream>,
        len: usize,
        write: impl FnOnce(u64) -> Result<()>,
    ) -> Result<Handover> {
        let free = self.own.iter().position(|buffer| Arc::strong_count(buffer) == 1);
        let mut buffer = free.and_then(|at| Arc::into_inner(self.own.swap_remove(at))).unwrap_or_default();
        let (address, buffer) = (buffer.reserve(stream, len)?, Arc::new(buffer));
        self.own.push(buffer.clone());
        write(address)?;
        Ok(Handover { _buffer: buffer, address, len, written: stream.record_event(None)? })
    }
}
