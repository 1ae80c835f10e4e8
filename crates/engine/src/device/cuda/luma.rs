//! Presents a frame's own samples to the stages.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use despeckle_kernels as kernels;

use super::{Buffer, DevicePlane, Gpu, Kernel, Launch};
use crate::error::Result;
use crate::frame::{Format, Layout, Sample};

/// Mirrors `Job` in `kernels/luma.cu`.
#[repr(C)]
struct Job {
    floats: DevicePlane,
    samples: u64,
    per_pixel: u32,
    bytes_each: u32,
    big_endian: u32,
    weights: [f32; 4],
}

pub(super) struct Luma {
    unpack: Kernel,
    pack: Kernel,
    floats: Buffer,
}

impl Luma {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let (unpack, pack) =
            (gpu.function(&kernels::LUMA, "luma_unpack")?, gpu.function(&kernels::LUMA, "luma_pack")?);
        Ok(Self { unpack, pack, floats: Buffer::default() })
    }

    /// Lets `stages` filter `samples`, whose rows are [`pitch`] apart. `unrounded` asks for a plane of
    /// floats even where the samples would do. Returns the address of the filtered samples.
    pub fn through(
        &mut self,
        stream: &Arc<CudaStream>,
        [samples, mask]: [u64; 2],
        format: Format,
        unrounded: bool,
        stages: impl FnOnce(&mut DevicePlane) -> Result<()>,
    ) -> Result<u64> {
        let (mut plane, layout) = (DevicePlane::new(samples, mask, format), format.layout);
        if layout == Layout::FLOAT || layout == Layout::GRAY8 && !unrounded {
            return stages(&mut plane).map(|()| plane.data);
        }
        let convert = |kernel, floats| {
            let job = Job {
                floats,
                samples,
                per_pixel: layout.per_pixel as u32,
                bytes_each: layout.sample.bytes() as u32,
                big_endian: (layout.sample == Sample::U16Be).into(),
                weights: layout.weights,
            };
            // SAFETY: `Job` matches the kernels' argument, and both buffers have room for the plane.
            unsafe { Launch::over(plane.quads()).queue(stream, kernel, job) }
        };
        let mut floats = plane.floats_in(stream, &mut self.floats)?;
        convert(&self.unpack, floats)?;
        stages(&mut floats)?;
        convert(&self.pack, floats)?;
        Ok(samples)
    }
}

/// Bytes from one row to the next on the device, where kernels take four pixels at a time.
pub(super) fn pitch(format: Format) -> usize {
    format.width.next_multiple_of(4) * format.layout.pixel_bytes()
}
