//! Takes part of a picture to the device, and brings it back.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUmemorytype};
use cudarc::driver::{CudaStream, result};

use super::host::Pinned;
use super::luma::{Luma, pitch};
use super::{Buffer, DevicePlane, Gpu, HostMemory};
use crate::error::Result;
use crate::frame::{Format, Picture, Plane, Rect};

/// The pixels to filter, and what else to do on the way.
#[derive(Clone, Copy)]
pub(crate) struct Trip<'a> {
    /// As for [`Plane::part`].
    pub rect: Rect,
    pub row_step: usize,
    /// A byte for each pixel, in rows padded to a multiple of 4.
    pub mask: Option<&'a Arc<[u8]>>,
    /// Whether the stages get a plane of floats even where the samples would do.
    pub unrounded: bool,
    /// The pixels outside these bounds are to be copied from the picture's source, if it has one.
    pub copy_around: Option<Rect>,
    /// Whether the plane comes back.
    pub returns: bool,
}

/// The stream and memory that one frame at a time passes through.
pub(crate) struct Transfer {
    stream: Arc<CudaStream>,
    luma: Luma,
    /// Stands in for frames that are not pinned themselves.
    staging: Option<HostMemory>,
    samples: Buffer,
    /// All of a frame, when the bus can copy what is around the samples sooner than the host.
    frame: Buffer,
    mask: Buffer,
    /// The host's copy of what `mask` holds.
    uploaded_mask: Option<Arc<[u8]>>,
}

/// Rows in host or device memory, which share one address space.
#[derive(Clone, Copy)]
struct Rows {
    start: u64,
    stride: usize,
}

impl Rows {
    fn of(plane: &Plane<impl AsRef<[u8]>>) -> Self {
        Self { start: plane.bytes().as_ptr() as u64, stride: plane.stride() }
    }

    /// From a mutable borrow, for a copy to write to.
    fn of_mut(plane: &mut Plane<impl AsRef<[u8]> + AsMut<[u8]>>) -> Self {
        Self { start: plane.bytes_mut().as_mut_ptr() as u64, stride: plane.stride() }
    }

    fn part(self, trip: &Trip<'_>, format: Format) -> Self {
        let offset = trip.rect.y * self.stride + trip.rect.x * format.layout.pixel_bytes();
        Self { start: self.start + offset as u64, stride: self.stride * trip.row_step }
    }
}

/// Waits for a stream when an error or a panic cuts a trip short, so that no copy outlives its memory.
struct WaitOnDrop<'a>(&'a CudaStream);

impl WaitOnDrop<'_> {
    fn wait(self) -> Result<()> {
        self.0.synchronize()?;
        std::mem::forget(self);
        Ok(())
    }
}

impl Drop for WaitOnDrop<'_> {
    fn drop(&mut self) {
        // SAFETY: the stream is alive. Its own method does not wait if an earlier error is on record.
        let _ = unsafe { result::stream::synchronize(self.0.cu_stream()) };
    }
}

impl Transfer {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            stream: gpu.new_stream()?,
            luma: Luma::new(gpu)?,
            staging: None,
            samples: Buffer::default(),
            frame: Buffer::default(),
            mask: Buffer::default(),
            uploaded_mask: None,
        })
    }

    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Starts the upload, and lets `stages` look at the input and queue their kernels. They are also
    /// given the address of the frame's own samples on the card. Then it downloads the result, and waits.
    pub fn round_trip(
        &mut self,
        gpu: &Gpu,
        picture: &mut Picture<'_>,
        trip: Trip<'_>,
        stages: impl FnOnce(&Arc<CudaStream>, &mut DevicePlane, &Picture<'_>, u64) -> Result<()>,
    ) -> Result<()> {
        gpu.bind()?;
        let (whole, format) = (picture.plane.format(), picture.plane.part(trip.rect, trip.row_step).format());
        let pinned_target = Pinned::holds(picture.plane.bytes())?;
        let pinned_input =
            picture.source.map_or(Ok(pinned_target), |source| Pinned::holds(source.bytes()))?;
        let around = picture.source.zip(trip.copy_around).filter(|(_, bounds)| *bounds != whole.bounds());
        let by_bus = around.is_some() && pinned_input && pinned_target && trip.row_step == 1;
        let mut staged = (!pinned_input || !pinned_target).then(|| self.staging(gpu, format)).transpose()?;
        if let Some(staged) = staged.as_mut().filter(|_| !pinned_input) {
            staged.copy_from(picture.input().part(trip.rect, trip.row_step));
        }

        let stream = self.stream.clone();
        // Declared after the staging memory, so that it is dropped first.
        let under_way = WaitOnDrop(&stream);
        // SAFETY: the picture and the staging memory are borrowed until the wait below, the host
        // meanwhile writes only outside the trip's bounds, and each buffer is reserved for its format.
        let copy = |from, to, format| unsafe { copy(&stream, from, to, format) };
        let on_device = |buffer: &mut Buffer, format: Format| {
            let start = buffer.reserve(&stream, pitch(format) * format.height);
            start.map(|start| Rows { start, stride: pitch(format) })
        };
        let samples = on_device(&mut self.samples, format)?;
        let frame = by_bus.then(|| on_device(&mut self.frame, whole)).transpose()?;
        frame.map_or(Ok(()), |frame| copy(Rows::of(&picture.input()), frame, whole))?;
        let input = frame.unwrap_or(Rows::of(&picture.input())).part(&trip, whole);
        copy(staged.as_ref().filter(|_| !pinned_input).map_or(input, Rows::of), samples, format)?;

        let mask = trip.mask.map_or(Ok(0), |mask| self.upload_mask(mask))?;
        let start = self.luma.through(&stream, [samples.start, mask], format, trip.unrounded, |plane| {
            stages(&stream, plane, picture, samples.start)
        })?;
        let samples = Rows { start, ..samples };
        frame.map_or(Ok(()), |frame| copy(samples, frame.part(&trip, whole), format))?;
        if trip.returns {
            let target = Rows::of_mut(&mut picture.plane);
            if let Some(frame) = frame {
                copy(frame, target, whole)?;
            } else {
                let staged = staged.as_mut().filter(|_| !pinned_target);
                copy(samples, staged.map_or(target.part(&trip, whole), Rows::of_mut), format)?;
                around.inspect(|&(source, bounds)| picture.plane.copy_around(source, bounds));
            }
        }
        under_way.wait()?;
        if let Some(staged) = staged.as_ref().filter(|_| trip.returns && !pinned_target) {
            picture.plane.part_mut(trip.rect, trip.row_step).copy_from(staged.view());
        }
        self.staging = staged.map(Plane::into_data).or(self.staging.take());
        Ok(())
    }

    fn staging(&mut self, gpu: &Gpu, format: Format) -> Result<Plane<HostMemory>> {
        let len = pitch(format) * format.height;
        let kept = self.staging.take().filter(|memory| memory.as_ref().len() >= len);
        Plane::new(kept.map_or_else(|| gpu.host_memory(len), Ok)?, pitch(format), format)
    }

    fn upload_mask(&mut self, mask: &Arc<[u8]>) -> Result<u64> {
        if self.uploaded_mask.as_ref().is_some_and(|known| Arc::ptr_eq(known, mask)) {
            return self.mask.reserve(&self.stream, mask.len());
        }
        self.uploaded_mask = None;
        self.mask.upload(&self.stream, mask).inspect(|_| self.uploaded_mask = Some(mask.clone()))
    }
}

/// Queues a copy of the pixels alone, never of what lies between the rows.
///
/// # Safety
/// Both sides must hold a plane of `format`, and stay valid until the stream has been waited for.
unsafe fn copy(stream: &CudaStream, from: Rows, to: Rows, format: Format) -> Result<()> {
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
