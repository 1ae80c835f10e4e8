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

    /// The plane for the stages to work on: `samples`, whose rows are [`pitch`] apart, or floats made from
    /// them. `unrounded` asks for floats even where the samples would do.
    pub fn unpack(
        &mut self,
        stream: &Arc<CudaStream>,
        [samples, mask]: [u64; 2],
        format: Format,
        unrounded: bool,
    ) -> Result<DevicePlane> {
        let plane = DevicePlane::new(samples, mask, format);
        if is_used_as_it_is(format.layout, unrounded) {
            return Ok(plane);
        }
        let floats = plane.floats_in(stream, &mut self.floats)?;
        convert(stream, &self.unpack, floats, samples, format.layout).map(|()| floats)
    }

    /// The inverse of [`Luma::unpack`], for the plane that the stages left. Returns the address of the
    /// filtered samples.
    pub fn pack(
        &self,
        stream: &CudaStream,
        plane: DevicePlane,
        samples: u64,
        layout: Layout,
        unrounded: bool,
    ) -> Result<u64> {
        if is_used_as_it_is(layout, unrounded) {
            return Ok(plane.data);
        }
        convert(stream, &self.pack, plane, samples, layout).map(|()| samples)
    }
}

fn is_used_as_it_is(layout: Layout, unrounded: bool) -> bool {
    layout == Layout::FLOAT || layout == Layout::GRAY8 && !unrounded
}

fn convert(
    stream: &CudaStream,
    kernel: &Kernel,
    floats: DevicePlane,
    samples: u64,
    layout: Layout,
) -> Result<()> {
    let job = Job {
        floats,
        samples,
        per_pixel: layout.per_pixel as u32,
        bytes_each: layout.sample.bytes() as u32,
        big_endian: (layout.sample == Sample::U16Be).into(),
        weights: layout.weights,
    };
    // SAFETY: `Job` matches the kernels' argument, and both buffers have room for the plane.
    unsafe { Launch::over(floats.quads()).queue(stream, kernel, job) }
}

/// Bytes from one row to the next on the device, where kernels take four pixels at a time.
pub(super) fn pitch(format: Format) -> usize {
    format.width.next_multiple_of(4) * format.layout.pixel_bytes()
}
