//! The local noise on CUDA.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use despeckle_kernels as kernels;

use super::{BLOCK, Prior, blocks};
use crate::device::cuda::{Buffer, Gpu, Kernel, Launch};
use crate::error::Result;
use crate::ops::grid::cuda::DeviceGrid;

/// Mirrors `NoiseMap` in `kernels/local_noise.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct DeviceMap {
    blocks: u64,
    size: [u32; 2],
}

/// Mirrors `Job` in `kernels/local_noise.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Job {
    samples: DeviceGrid,
    map: DeviceMap,
    sums: u64,
    prior: Prior,
}

pub(crate) struct LocalNoise {
    sum: Kernel,
    estimate: Kernel,
    sums: Buffer,
    blocks: Buffer,
}

impl LocalNoise {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            sum: gpu.function(&kernels::LOCAL_NOISE, "local_noise_sum")?,
            estimate: gpu.function(&kernels::LOCAL_NOISE, "local_noise_estimate")?,
            sums: Buffer::default(),
            blocks: Buffer::default(),
        })
    }

    pub fn queue(
        &mut self,
        stream: &Arc<CudaStream>,
        samples: DeviceGrid,
        prior: Prior,
    ) -> Result<DeviceMap> {
        let size @ [width, height] = blocks(samples.size());
        let bytes = width * height * size_of::<f32>();
        let map =
            DeviceMap { blocks: self.blocks.reserve(stream, 2 * bytes)?, size: size.map(|side| side as u32) };
        let job = Job { samples, map, sums: self.sums.reserve(stream, 4 * bytes)?, prior };
        // SAFETY: `Job` matches the kernels' argument, and each array has room for the blocks.
        unsafe {
            Launch::over([width * BLOCK, height]).queue(stream, &self.sum, job)?;
            Launch::over(size).queue(stream, &self.estimate, job)?;
        }
        Ok(map)
    }
}
