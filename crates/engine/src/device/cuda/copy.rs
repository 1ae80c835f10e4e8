//! Copies of rows between any two places.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUmemorytype};
use cudarc::driver::{CudaStream, result};

use super::host::address_on_card;
use super::luma::pitch;
use super::{Buffer, Gpu, Launch};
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

    /// `None` unless a GPU can reach the plane without the CPU's help.
    pub(super) fn if_pinned(plane: &Plane<impl AsRef<[u8]>>) -> Result<Option<Self>> {
        Ok(address_on_card(plane.bytes())?.map(|start| Self { start, stride: plane.stride() }))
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

/// A copy of the pixels alone, never of what lies between the rows.
#[derive(Clone, Copy)]
pub(crate) struct PlaneCopy {
    from: Rows,
    to: Rows,
    row_bytes: usize,
    height: usize,
    /// What a kernel leaves out: from left to right in bytes, and from top to bottom.
    hole: [usize; 4],
}

impl PlaneCopy {
    pub fn new(from: Rows, to: Rows, format: Format) -> Self {
        Self::of_bytes(from, to, [format.row_bytes(), format.height])
    }

    pub fn of_bytes(from: Rows, to: Rows, [row_bytes, height]: [usize; 2]) -> Self {
        Self { from, to, row_bytes, height, hole: [0; 4] }
    }

    pub(super) fn around(from: Rows, to: Rows, format: Format, hole: Rect) -> Self {
        let bytes = format.layout.pixel_bytes();
        Self {
            hole: [hole.x * bytes, hole.right() * bytes, hole.y, hole.bottom()],
            ..Self::new(from, to, format)
        }
    }
}

/// What does a copy.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Carrier {
    /// It reaches any memory, and leaves the multiprocessors to other frames.
    #[default]
    CopyEngine,
    /// It spares a lone frame the hand-over between the copy engine and the kernels, which takes 8 µs each way. It
    /// reaches only pinned memory and that of its own context.
    Kernel,
    /// A kernel that takes no more of the bus than it can use at once, and so does not hold up launches.
    BackgroundKernel,
}

/// Mirrors `PlaneJob` in `kernels/copy.cu`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct PlaneJob([u64; 2], [u32; 4], [u32; 4]);

impl Carrier {
    /// The copy engine stands in unless it `suits`.
    pub fn only_if(self, suits: bool) -> Self {
        if suits { self } else { Self::CopyEngine }
    }

    /// Queues up to three copies.
    ///
    /// # Safety
    /// Both sides of each must be in reach, and stay valid until the stream has been waited for.
    pub unsafe fn queue(self, gpu: &Gpu, stream: &CudaStream, copies: &[PlaneCopy]) -> Result<()> {
        const THREADS: [usize; 2] = [32, 8];
        let rows = copies.iter().map(|copy| copy.height).max().unwrap_or(1);
        let blocks = match self {
            // SAFETY: the caller's promise.
            Self::CopyEngine => return copies.iter().try_for_each(|copy| unsafe { by_engine(stream, copy) }),
            Self::Kernel => rows.div_ceil(THREADS[1]).min(gpu.multiprocessors),
            Self::BackgroundKernel => 20,
        };
        let mut job = [PlaneJob::default(); 3];
        for (index, &PlaneCopy { from, to, row_bytes, height, hole }) in copies.iter().enumerate() {
            let shape = [from.stride, to.stride, row_bytes, height].map(|size| size as u32);
            job[index] = PlaneJob([from.start, to.start], shape, hole.map(|edge| edge as u32));
        }
        // SAFETY: the caller's promise, and the job matches the kernel's argument.
        unsafe { Launch::new([1, blocks], THREADS).queue(stream, &gpu.copy, job) }
    }
}

/// # Safety
/// As for [`Carrier::queue`].
unsafe fn by_engine(
    stream: &CudaStream,
    &PlaneCopy { from, to, row_bytes: row, height, .. }: &PlaneCopy,
) -> Result<()> {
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
        Height: height,
    };
    // SAFETY: the caller's promise.
    let status = unsafe {
        if from.stride == row && to.stride == row {
            sys::cuMemcpyAsync(to.start, from.start, row * height, stream.cu_stream())
        } else {
            sys::cuMemcpy2DAsync_v2(&raw const rows, stream.cu_stream())
        }
    };
    Ok(status.result()?)
}
