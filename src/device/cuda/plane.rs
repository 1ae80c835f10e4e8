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
    mask: u64,
    pub width: u32,
    pub height: u32,
    is_float: u32,
    scale: Scale,
}

impl DevicePlane {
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
    /// the samples would do.
    pub fn through(
        &mut self,
        stream: &Arc<CudaStream>,
        [data, mask]: [u64; 2],
        format: Format,
        unrounded: bool,
        stages: impl FnOnce(DevicePlane) -> Result<()>,
    ) -> Result<()> {
        let (width, height, layout) = (format.width as u32, format.height as u32, format.layout);
        let bytes = DevicePlane { data, mask, width, height, is_float: 0, scale: format.scale() };
        if layout == Layout::GRAY8 && !unrounded {
            return stages(bytes);
        }
        let len = format.width.next_multiple_of(4) * format.height * size_of::<f32>();
        let floats = DevicePlane { data: self.floats.reserve(stream, len)?, is_float: 1, ..bytes };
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
            |kernel| unsafe { stream.launch_builder(kernel).arg(&samples).arg(&floats).launch(grid) };
        convert(&self.unpack)?;
        stages(floats)?;
        convert(&self.pack)?;
        Ok(())
    }
}

/// Bytes from one row to the next on the device, where kernels read four at a time.
pub(super) fn pitch(format: Format) -> usize {
    format.row_bytes().next_multiple_of(4)
}
