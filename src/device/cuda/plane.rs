//! Takes a plane to the device, presents it to the stages, and brings it back.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUmemorytype};
use cudarc::driver::{CudaFunction, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg, result};

use super::{Buffer, Gpu, Kernels, Pinned};
use crate::error::Result;
use crate::frame::{Format, Layout, Plane, PlaneMut, PlaneRef, Sample, Scale};

pub(super) static LUMA: Kernels =
    Kernels { name: "luma", ptx: include_str!("../../../kernels/ptx/luma.ptx") };

/// What a stage's kernel works on, in place. Mirrors `Plane` in `kernels/plane.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct DevicePlane {
    data: u64,
    mask: u64,
    pub width: u32,
    pub height: u32,
    is_float: u32,
    scale: Scale,
}

/// Mirrors `Samples` in `kernels/luma.cu`.
#[repr(C)]
struct DeviceSamples {
    data: u64,
    pitch: u32,
    per_pixel: u32,
    bytes_each: u32,
    big_endian: u32,
    weights: [f32; 4],
    scale: Scale,
}

// SAFETY: plain numbers in C's layout.
unsafe impl DeviceRepr for DevicePlane {}
// SAFETY: plain numbers in C's layout.
unsafe impl DeviceRepr for DeviceSamples {}

/// The stream and memory that one frame at a time passes through.
pub(crate) struct Transfer {
    stream: Arc<CudaStream>,
    unpack: CudaFunction,
    pack: CudaFunction,
    /// Stands in for frames that are not pinned themselves.
    staging: Option<Pinned>,
    samples: Buffer,
    floats: Buffer,
    mask: Buffer,
    /// The host's copy of what `mask` holds.
    uploaded_mask: Option<Arc<[u8]>>,
}

impl Transfer {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            stream: gpu.new_stream()?,
            unpack: gpu.function(&LUMA, "luma_unpack")?,
            pack: gpu.function(&LUMA, "luma_pack")?,
            staging: None,
            samples: Buffer::default(),
            floats: Buffer::default(),
            mask: Buffer::default(),
            uploaded_mask: None,
        })
    }

    /// Uploads `source` (or else `target`), lets `stages` queue their kernels, downloads into
    /// `target` and waits. `mask` has a byte per pixel, in rows padded to a multiple of 4.
    /// `unrounded` asks for a plane of floats even where the samples would do.
    pub fn round_trip(
        &mut self,
        gpu: &Gpu,
        source: Option<PlaneRef<'_>>,
        mut target: PlaneMut<'_>,
        mask: Option<&Arc<[u8]>>,
        unrounded: bool,
        stages: impl FnOnce(&Arc<CudaStream>, DevicePlane) -> Result<()>,
    ) -> Result<()> {
        gpu.context.bind_to_thread()?;
        let mask = mask.map_or(Ok(0), |mask| self.upload_mask(mask))?;
        if Pinned::holds(target.bytes())? {
            if let Some(source) = source.filter(|source| Pinned::holds(source.bytes()) != Ok(true)) {
                target.copy_from(source);
                return self.run_pinned(None, target, mask, unrounded, stages);
            }
            return self.run_pinned(source, target, mask, unrounded, stages);
        }
        let (format, len) = (target.format(), pitch(target.format()) * target.height());
        let staging = match self.staging.take().filter(|pinned| pinned.as_ref().len() >= len) {
            Some(pinned) => pinned,
            None => Pinned::new(gpu, len)?,
        };
        let mut staged = Plane::new(staging, pitch(format), format)?;
        staged.copy_from(source.unwrap_or(target.view()));
        self.run_pinned(None, staged.view_mut(), mask, unrounded, stages)?;
        target.copy_from(staged.view());
        self.staging = Some(staged.into_data());
        Ok(())
    }

    fn upload_mask(&mut self, mask: &Arc<[u8]>) -> Result<u64> {
        let address = self.mask.reserve(&self.stream, mask.len())?;
        if !self.uploaded_mask.as_ref().is_some_and(|known| Arc::ptr_eq(known, mask)) {
            // SAFETY: the buffer has room, and `uploaded_mask` keeps the source alive.
            unsafe { result::memcpy_htod_async(address, mask, self.stream.cu_stream()) }?;
            self.uploaded_mask = Some(mask.clone());
        }
        Ok(address)
    }

    fn run_pinned(
        &mut self,
        source: Option<PlaneRef<'_>>,
        mut target: PlaneMut<'_>,
        mask: u64,
        unrounded: bool,
        stages: impl FnOnce(&Arc<CudaStream>, DevicePlane) -> Result<()>,
    ) -> Result<()> {
        let format = target.format();
        let data = self.samples.reserve(&self.stream, pitch(format) * format.height)?;
        let queued = (|| {
            let input = source.unwrap_or(target.view());
            // SAFETY: both planes are borrowed until the wait below, and `data` has room for them.
            unsafe { self.copy(Host::From(input.bytes().as_ptr()), input.stride(), data, format) }?;
            self.queue_stages(data, mask, format, unrounded, stages)?;
            // SAFETY: as above.
            unsafe { self.copy(Host::To(target.bytes_mut().as_mut_ptr()), target.stride(), data, format) }
        })();
        // Wait after a failure too, so that no copy outlives the borrow of its plane.
        let finished = self.stream.synchronize();
        queued.and(finished.map_err(Into::into))
    }

    fn queue_stages(
        &mut self,
        data: u64,
        mask: u64,
        format: Format,
        unrounded: bool,
        stages: impl FnOnce(&Arc<CudaStream>, DevicePlane) -> Result<()>,
    ) -> Result<()> {
        let (width, height, layout) = (format.width as u32, format.height as u32, format.layout);
        let bytes = DevicePlane { data, mask, width, height, is_float: 0, scale: format.scale() };
        if layout == Layout::GRAY8 && !unrounded {
            return stages(&self.stream, bytes);
        }
        let len = format.width.next_multiple_of(4) * format.height * size_of::<f32>();
        let floats = DevicePlane { data: self.floats.reserve(&self.stream, len)?, is_float: 1, ..bytes };
        let samples = DeviceSamples {
            data,
            pitch: pitch(format) as u32,
            per_pixel: layout.per_pixel as u32,
            bytes_each: layout.sample.bytes() as u32,
            big_endian: (layout.sample == Sample::U16Be).into(),
            weights: layout.weights,
            scale: format.scale(),
        };
        let grid = LaunchConfig {
            grid_dim: (width.div_ceil(256), height, 1),
            block_dim: (256, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the arguments match the kernels', and both buffers have room for the plane.
        let convert =
            |kernel| unsafe { self.stream.launch_builder(kernel).arg(&samples).arg(&floats).launch(grid) };
        convert(&self.unpack)?;
        stages(&self.stream, floats)?;
        convert(&self.pack)?;
        Ok(())
    }

    /// Queues a copy of the pixels alone, never of what lies between the host's rows.
    ///
    /// # Safety
    /// Both sides must hold a plane of `format`, and stay valid until the stream has been waited for.
    unsafe fn copy(&self, host: Host, stride: usize, device: u64, format: Format) -> Result<()> {
        let (row, stream) = (format.row_bytes(), self.stream.cu_stream());
        let gapless = (row == stride && row == pitch(format)).then_some(row * format.height);
        let ((from, from_pitch), (to, to_pitch)) = match host {
            Host::From(start) => ((start as u64, stride), (device, pitch(format))),
            Host::To(start) => ((device, pitch(format)), (start as u64, stride)),
        };
        let rows = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            srcHost: std::ptr::null(),
            srcDevice: from,
            srcArray: std::ptr::null_mut(),
            srcPitch: from_pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            dstHost: std::ptr::null_mut(),
            dstDevice: to,
            dstArray: std::ptr::null_mut(),
            dstPitch: to_pitch,
            WidthInBytes: row,
            Height: format.height,
        };
        // SAFETY: the caller's promise. Pinned and device memory share one address space.
        let status = unsafe {
            match gapless {
                Some(len) => sys::cuMemcpyAsync(to, from, len, stream),
                None => sys::cuMemcpy2DAsync_v2(&raw const rows, stream),
            }
        };
        Ok(status.result()?)
    }
}

/// The host's end of a copy.
#[derive(Clone, Copy)]
enum Host {
    From(*const u8),
    To(*mut u8),
}

/// Bytes from one row to the next on the device, where kernels read four at a time.
fn pitch(format: Format) -> usize {
    format.row_bytes().next_multiple_of(4)
}
