//! Keeps and sharpens detail on CUDA.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use despeckle_kernels as kernels;

use super::Settings;
use crate::device::cuda::{Buffer, Gpu, Kernel, Launch, TILE};
use crate::error::Result;
use crate::ops::grid::cuda::DeviceGrid;
use crate::ops::local_noise::cuda::DeviceMap;

// These mirror `kernels/detail.cu`.
const TILE_ROWS: usize = 16;

#[repr(C)]
struct Job {
    samples: DeviceGrid,
    noise: DeviceMap,
    smooth: u64,
    change: u64,
    settings: Settings,
}

pub(crate) struct Detail {
    kernel: Kernel,
    change: Buffer,
}

impl Detail {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { kernel: gpu.function(&kernels::DETAIL, "detail")?, change: Buffer::default() })
    }

    /// The address of the change to scatter.
    pub fn queue(
        &mut self,
        stream: &Arc<CudaStream>,
        settings: Settings,
        samples: DeviceGrid,
        smooth: u64,
        noise: DeviceMap,
    ) -> Result<u64> {
        let [width, height] = samples.size();
        let change = self.change.reserve(stream, width * height * size_of::<[f32; 2]>())?;
        let launch = Launch::new([width.div_ceil(TILE[0]), height.div_ceil(TILE_ROWS)], TILE);
        // SAFETY: `Job` matches the kernel's argument, and each array has room for the grid.
        unsafe { launch.queue(stream, &self.kernel, Job { samples, noise, smooth, change, settings }) }?;
        Ok(change)
    }
}
