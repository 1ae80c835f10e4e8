//! Takes part of a picture to the device, and brings it back.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUmemorytype};
use cudarc::driver::{CudaStream, result};

use super::host::Pinned;
use super::luma::{Luma, pitch};
use super::{Buffer, DevicePlane, Gpu, HostMemory};
use crate::error::Result;
use crate::frame::{Format, Picture, Plane, PlaneMut, PlaneRef, Rect};

/// The pixels to filter, and what else to do on the way.
#[derive(Clone, Copy)]
pub(crate) struct TransferSpec<'a> {
    /// As for [`Plane::part`].
    pub rect: Rect,
    pub row_step: usize,
    /// A byte for each pixel, in rows padded to a multiple of 4.
    pub mask: Option<&'a Arc<[u8]>>,
    /// Whether the stages get a plane of floats even where the samples would do.
    pub unrounded: bool,
    /// The pixels outside these bounds are to be copied from the picture's source, if it has one.
    pub copy_around: Option<Rect>,
}

impl TransferSpec<'_> {
    /// The source and the bounds, if there are pixels around those to copy.
    fn surround<'p>(&self, picture: &Picture<'p>) -> Option<(PlaneRef<'p>, Rect)> {
        picture.source.zip(self.copy_around).filter(|(source, bounds)| *bounds != source.format().bounds())
    }
}

/// The stream and memory that one frame at a time passes through.
pub(crate) struct Transfer {
    stream: Arc<CudaStream>,
    luma: Luma,
    /// Stands in for frames that are not pinned themselves.
    staging: Option<HostMemory>,
    samples: Buffer,
    /// All of a frame, when PCIe carries what is around the samples faster than the host can copy it.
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

    fn part(self, spec: &TransferSpec<'_>, format: Format) -> Self {
        let offset = spec.rect.y * self.stride + spec.rect.x * format.layout.pixel_bytes();
        Self { start: self.start + offset as u64, stride: self.stride * spec.row_step }
    }
}

/// A picture between its upload and its download. Kernels are queued on its stream and its plane.
pub(crate) struct Uploaded<'a, 'p> {
    wait: WaitOnDrop,
    transfer: &'a mut Transfer,
    picture: &'a mut Picture<'p>,
    spec: TransferSpec<'a>,
    is_target_pinned: bool,
    /// The part's samples on the card.
    samples: Rows,
    /// All of the frame on the card, if what is around the part travels too.
    frame: Option<Rows>,
    pub plane: DevicePlane,
}

/// Waits for a stream when an error or a panic cuts a transfer short, so that no copy outlives its memory.
struct WaitOnDrop(Option<Arc<CudaStream>>);

impl WaitOnDrop {
    fn wait(&mut self) -> Result<()> {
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

    /// Queues the upload, and the conversion to the plane that stages work on.
    pub fn upload<'a, 'p>(
        &'a mut self,
        gpu: &Gpu,
        picture: &'a mut Picture<'p>,
        spec: TransferSpec<'a>,
    ) -> Result<Uploaded<'a, 'p>> {
        gpu.bind()?;
        let (whole, part) = (picture.plane.format(), picture.input().part(spec.rect, spec.row_step).format());
        let is_target_pinned = Pinned::holds(picture.plane.bytes())?;
        let is_input_pinned =
            picture.source.map_or(Ok(is_target_pinned), |source| Pinned::holds(source.bytes()))?;
        let is_direct = is_input_pinned && is_target_pinned;
        if !is_direct {
            self.reserve_staging(gpu, part)?;
        }

        let (stream, wait) = (self.stream.clone(), WaitOnDrop(Some(self.stream.clone())));
        // SAFETY: the picture and the staging memory are borrowed until `wait` has waited, the host
        // meanwhile writes only outside the part, and each buffer is reserved for its format.
        let copy = |from, to, format| unsafe { copy(&stream, from, to, format) };
        let on_device = |buffer: &mut Buffer, format: Format| {
            let start = buffer.reserve(&stream, pitch(format) * format.height);
            start.map(|start| Rows { start, stride: pitch(format) })
        };
        let samples = on_device(&mut self.samples, part)?;
        let travels_whole = is_direct && spec.row_step == 1 && spec.surround(picture).is_some();
        let frame = travels_whole.then(|| on_device(&mut self.frame, whole)).transpose()?;
        if let Some(frame) = frame {
            copy(Rows::of(&picture.input()), frame, whole)?;
            copy(frame.part(&spec, whole), samples, part)?;
        } else if is_input_pinned {
            copy(Rows::of(&picture.input()).part(&spec, whole), samples, part)?;
        } else {
            let mut staged = self.staged(part)?;
            staged.copy_from(picture.input().part(spec.rect, spec.row_step));
            copy(Rows::of(&staged), samples, part)?;
        }
        let mask = spec.mask.map_or(Ok(0), |mask| self.upload_mask(mask))?;
        let plane = self.luma.unpack(&stream, [samples.start, mask], part, spec.unrounded)?;
        Ok(Uploaded { wait, transfer: self, picture, spec, is_target_pinned, samples, frame, plane })
    }

    fn reserve_staging(&mut self, gpu: &Gpu, format: Format) -> Result<()> {
        let len = pitch(format) * format.height;
        let kept = self.staging.take().filter(|memory| memory.as_ref().len() >= len);
        self.staging = Some(kept.map_or_else(|| gpu.host_memory(len), Ok)?);
        Ok(())
    }

    fn staged(&mut self, format: Format) -> Result<PlaneMut<'_>> {
        Plane::new(self.staging.as_mut().map(AsMut::as_mut).unwrap_or_default(), pitch(format), format)
    }

    fn upload_mask(&mut self, mask: &Arc<[u8]>) -> Result<u64> {
        if self.uploaded_mask.as_ref().is_some_and(|known| Arc::ptr_eq(known, mask)) {
            return self.mask.reserve(&self.stream, mask.len());
        }
        self.uploaded_mask = None;
        self.mask.upload(&self.stream, mask).inspect(|_| self.uploaded_mask = Some(mask.clone()))
    }
}

impl<'p> Uploaded<'_, 'p> {
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.transfer.stream
    }

    /// As it came.
    pub fn picture(&self) -> &Picture<'p> {
        self.picture
    }

    /// The address of the part's own samples on the card.
    pub fn samples(&self) -> u64 {
        self.samples.start
    }

    /// Queues the conversion back and the download, and waits for the stream.
    pub fn download(self) -> Result<()> {
        let Self { transfer, picture, ref spec, mut wait, .. } = self;
        let (whole, part) = (picture.plane.format(), picture.plane.part(spec.rect, spec.row_step).format());
        let stream = transfer.stream.clone();
        // SAFETY: as for the upload.
        let copy = |from, to, format| unsafe { copy(&stream, from, to, format) };
        let start =
            transfer.luma.pack(&stream, self.plane, self.samples.start, part.layout, spec.unrounded)?;
        let (samples, target) = (Rows { start, ..self.samples }, Rows::of_mut(&mut picture.plane));
        if let Some(frame) = self.frame {
            copy(samples, frame.part(spec, whole), part)?;
            copy(frame, target, whole)?;
            return wait.wait();
        }
        let target = if self.is_target_pinned {
            target.part(spec, whole)
        } else {
            Rows::of_mut(&mut transfer.staged(part)?)
        };
        copy(samples, target, part)?;
        if let Some((source, bounds)) = spec.surround(picture) {
            picture.plane.copy_around(source, bounds);
        }
        wait.wait()?;
        if !self.is_target_pinned {
            picture.plane.part_mut(spec.rect, spec.row_step).copy_from(transfer.staged(part)?.view());
        }
        Ok(())
    }

    /// Waits for the stream, and leaves the picture as it is.
    pub fn wait(mut self) -> Result<()> {
        self.wait.wait()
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
