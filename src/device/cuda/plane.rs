//! The plane that the stages work on, and its making from a frame's own samples.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg};

use super::{Buffer, Gpu, Kernels};
use crate::error::Result;
use crate::frame::{Format, Layout, Sample, Scale};

pub(super) static LUMA: Kernels =
    Kernels { name: "luma", ptx: include_str!("../../../kernels/ptx/luma.ptx") };

/// What a stage's kernel works on, in place. Mirrors `Plane` in `kernels/plane.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct DevicePlane {
    data: u64,
    /// 0 when every pixel is inside.
    pub mask: u64,
    pub width: u32,
    pub height: u32,
    is_float: u32,
    scale: Scale,
    /// How many planes of this size follow each other in `data`.
    pub slices: u32,
}

/// A plane to read, and another for the result. Mirrors `Swap` in `kernels/window.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Swap {
    pub from: DevicePlane,
    pub to: DevicePlane,
    /// The bytes that those of the result move from.
    pub base: u64,
}

impl DevicePlane {
    pub fn size(self) -> [usize; 2] {
        [self.width as usize, self.height as usize]
    }

    /// Its address, if each byte is a grey level as it stands.
    pub fn grey_bytes(self) -> Option<u64> {
        (self.is_float == 0 && self.scale.is_identity()).then_some(self.data)
    }

    /// In quads of four pixels.
    pub fn quads(self) -> [usize; 2] {
        [self.width.div_ceil(4) as usize, self.height as usize]
    }

    /// The same rows, dealt into this many slices.
    pub fn in_slices(self, slices: usize) -> Self {
        Self { height: self.height * self.slices / slices as u32, slices: slices as u32, ..self }
    }

    /// Moves the plane to `buffer`, for a kernel that cannot work in place to fill.
    pub fn swap(&mut self, stream: &Arc<CudaStream>, buffer: &mut Buffer) -> Result<Swap> {
        let old = *self;
        self.data = buffer.reserve(
            stream,
            self.slices as usize * self.quads().iter().product::<usize>() * (4 << (2 * self.is_float)),
        )?;
        Ok(Swap { from: old, to: *self, base: old.data })
    }

    /// Where a plane of floats in `buffer` would be.
    pub fn floats_in(self, stream: &Arc<CudaStream>, buffer: &mut Buffer) -> Result<Self> {
        let mut floats = Self { is_float: 1, ..self };
        floats.swap(stream, buffer).map(|_| floats)
    }

    /// Another plane, of grey levels, for one stage to hand to another's kernels.
    pub fn with_floats(self, data: u64, mask: Option<u64>, [width, height]: [usize; 2]) -> Self {
        Self {
            data,
            mask: mask.unwrap_or(0),
            width: width as u32,
            height: height as u32,
            is_float: 1,
            ..self
        }
    }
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

/// Presents a frame's samples to the stages.
pub(super) struct Luma {
    unpack: CudaFunction,
    pack: CudaFunction,
    floats: Buffer,
}

impl Luma {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let (unpack, pack) = (gpu.function(&LUMA, "luma_unpack")?, gpu.function(&LUMA, "luma_pack")?);
        Ok(Self { unpack, pack, floats: Buffer::default() })
    }

    /// Lets `stages` filter the samples at `data`. `unrounded` asks for a plane of floats even where
    /// the samples would do. Returns the address of the filtered samples.
    pub fn through(
        &mut self,
        stream: &Arc<CudaStream>,
        [data, mask]: [u64; 2],
        format: Format,
        unrounded: bool,
        stages: impl FnOnce(&mut DevicePlane) -> Result<()>,
    ) -> Result<u64> {
        let (width, height, layout) = (format.width as u32, format.height as u32, format.layout);
        let is_float = (layout == Layout::FLOAT).into();
        let mut plane = DevicePlane { data, mask, width, height, is_float, scale: format.scale(), slices: 1 };
        if layout == Layout::FLOAT || layout == Layout::GRAY8 && !unrounded {
            return stages(&mut plane).map(|()| plane.data);
        }
        let mut floats = plane.floats_in(stream, &mut self.floats)?;
        let samples = DeviceSamples {
            data,
            pitch: pitch(format) as u32,
            per_pixel: layout.per_pixel as u32,
            bytes_each: layout.sample.bytes() as u32,
            big_endian: (layout.sample == Sample::U16Be).into(),
            weights: layout.weights,
            scale: format.scale(),
        };
        let layers = height.div_ceil(u16::MAX.into());
        let grid = LaunchConfig {
            grid_dim: (width.div_ceil(256), height.div_ceil(layers), layers),
            block_dim: (256, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the arguments match the kernels', and both buffers have room for the plane.
        let convert = |kernel, floats: &DevicePlane| unsafe {
            stream.launch_builder(kernel).arg(&samples).arg(floats).launch(grid)
        };
        convert(&self.unpack, &floats)?;
        stages(&mut floats)?;
        convert(&self.pack, &floats)?;
        Ok(data)
    }
}

/// Bytes from one row to the next on the device, where kernels read four at a time.
pub(super) fn pitch(format: Format) -> usize {
    format.row_bytes().next_multiple_of(if format.layout == Layout::FLOAT { 16 } else { 4 })
}
