//! The approximation on CUDA: one launch, whose blocks do not wait for each other.

use cudarc::driver::CudaStream;
use despeckle_kernels as kernels;

use super::Steps;
use crate::device::cuda::{Gpu, Kernel, Launch};
use crate::error::Result;
use crate::stages::tv::cuda::Scaling;

// These mirror `kernels/tv_approximate.cu`.
const TILE: [usize; 2] = [64, 48];
const THREADS: [usize; 2] = [64, 8];

#[repr(C)]
struct Job(Scaling, Steps);

pub(in crate::stages::tv) struct ApproximateFlow(Kernel);

impl ApproximateFlow {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        gpu.function(&kernels::TV_APPROXIMATE, "tv_approximate").map(Self)
    }

    /// Scales the samples, takes them through the steps, and scales them back.
    pub fn queue(&self, stream: &CudaStream, steps: Steps, scaling: Scaling) -> Result<()> {
        let blocks = [0, 1].map(|side| scaling.samples.size()[side].div_ceil(TILE[side] - 2 * steps.len()));
        // SAFETY: `Job` matches the kernel's argument, and each array has room for the grid.
        unsafe { Launch::new(blocks, THREADS).queue(stream, &self.0, Job(scaling, steps)) }
    }
}
