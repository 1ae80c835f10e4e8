//! The noise of many unrelated pictures at once, on CUDA.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use despeckle_kernels as kernels;

use super::{Lags, Noise, Reading, estimate_each};
use crate::device::cuda::{Buffer, DevicePlane, Gpu, Kernel, Launch, Readback};
use crate::error::Result;

/// Mirrors `kernels/noise.cu`.
const THREADS: usize = 256;

#[repr(C)]
struct Job {
    plane: DevicePlane,
    lags: u64,
    readings: u64,
}

pub(crate) struct NoiseMeter {
    kernel: Kernel,
    lags: Buffer,
    readings: Buffer,
    readback: Readback,
}

impl NoiseMeter {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let kernel = gpu.function(&kernels::NOISE, "noise_measure")?;
        Ok(Self {
            kernel,
            lags: Buffer::default(),
            readings: Buffer::default(),
            readback: Readback::default(),
        })
    }

    /// What the host would find in each slice of `plane`, as the first frame of a stream. It waits for the stream.
    pub fn measure(&mut self, stream: &Arc<CudaStream>, plane: DevicePlane) -> Result<Vec<Noise>> {
        estimate_each(plane.slices as usize, plane.size(), |boxes| {
            let lags =
                Vec::from_iter(boxes.iter().map(|&Lags { down, across }| [down as u32, across as u32]));
            let (lags, len) =
                (self.lags.upload(stream, bytemuck::cast_slice(&lags))?, boxes.len() * size_of::<Reading>());
            let readings = self.readings.reserve(stream, len)?;
            let launch = Launch::new([boxes.len() / plane.slices as usize, 1], [THREADS, 1]).through(plane);
            // SAFETY: `Job` matches the kernel's argument, there is a reading for each block, and the wait follows.
            unsafe {
                launch.queue(stream, &self.kernel, Job { plane, lags, readings })?;
                self.readback.queue(stream, readings, len)?;
            }
            stream.synchronize()?;
            Ok(self.readback.get().to_vec())
        })
    }
}
