//! Copies of rows between any two places.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUmemorytype};
use cudarc::driver::{CudaStream, result};

use super::Buffer;
use super::host::is_pinned;
use super::luma::pitch;
use crate::error::Result;
use crate::frame::{Format, Plane, Rect};

/// Rows in host or device memory, which share one address space.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub start: u64,
    pub stride: usize,
}

impl Rows {
    pub(super) fn of(plane: &Plane<impl AsRef<[u8]>>) -> Self {
        Self { start: plane.bytes().as_ptr() as u64, stride: plane.stride() }
    }

    /// From a mutable borrow, for a copy to write to.
    pub(super) fn of_mut(plane: &mut Plane<impl AsRef<[u8]> + AsMut<[u8]>>) -> Self {
        Self { start: plane.bytes_mut().as_mut_ptr() as u64, stride: plane.stride() }
    }

    /// `None` unless a GPU can read the plane without the CPU's help.
    pub(super) fn if_pinned(plane: &Plane<impl AsRef<[u8]>>) -> Result<Option<Self>> {
        Ok(is_pinned(plane.bytes())?.then(|| Self::of(plane)))
    }

    /// A plane of `format` in `buffer`.
    pub(super) fn reserve(buffer: &mut Buffer, stream: &Arc<CudaStream>, format: Format) -> Result<Self> {
        buffer
            .reserve(stream, pitch(format) * format.height)
            .map(|start| Self { start, stride: pitch(format) })
    }

    /// As [`Plane::part`], of a plane of `format`.
    pub(super) fn part(self, rect: Rect, row_step: usize, format: Format) -> Self {
        let offset = rect.y * self.stride + rect.x * format.layout.pixel_bytes();
        Self { start: self.start + offset as u64, stride: self.stride * row_step }
    }
}

/// Waits for a stream when an error or a panic cuts a transfer short, so that no copy outlives its memory.
pub(super) struct WaitOnDrop(pub Option<Arc<CudaStream>>);

impl WaitOnDrop {
    pub fn wait(&mut self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |stream| stream.synchronize())?;
        self.0 = None;
        Ok(())
    }
}

impl Drop for WaitOnDrop {
    fn drop(&mut self) {
        if let Some(stream) = &self.0 {
            // SAFETY: the stream is alive. Its own method does not wait if an earlier error is on record.
            let _ = unsafe { result::stream::synchronize(stream.cu_stream()) };
        }
    }
}

/// Queues a copy of the pixels alone, never of what lies between the rows.
///
/// # Safety
/// Both sides must hold a plane of `format`, and stay valid until the stream has been waited for.
pub(super) unsafe fn copy(stream: &CudaStream, from: Rows, to: Rows, format: Format) -> Result<()> {
    let row = format.row_bytes();
    let rows = sys::CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        srcHost: std::ptr::null(),
        srcDevice: from.start,
        srcArray: std::ptr::null_mut(),
        srcPitch: from.stride,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        dstHost: std::ptr::null_mut(),
        dstDevice: to.start,
        dstArray: std::ptr::null_mut(),
        dstPitch: to.stride,
        WidthInBytes: row,
        Height: format.height,
    };
    // SAFETY: the caller's promise.
    let status = unsafe {
        if from.stride == row && to.stride == row {
            sys::cuMemcpyAsync(to.start, from.start, row * format.height, stream.cu_stream())
        } else {
            sys::cuMemcpy2DAsync_v2(&raw const rows, stream.cu_stream())
        }
    };
    Ok(status.result()?)
}
