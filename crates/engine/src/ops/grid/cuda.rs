//! The way to the grid and back on CUDA.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use despeckle_kernels as kernels;

use super::Grid;
use crate::device::cuda::{Buffer, DevicePlane, Gpu, Kernel, Launch};
use crate::error::Result;

/// Mirrors `Grid` in `kernels/grid.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct DeviceGrid {
    grey: u64,
    pub mask: u64,
    size: [u32; 2],
    step: [u32; 2],
}

#[repr(C)]
struct Gather(DevicePlane, DeviceGrid);

#[repr(C)]
struct Scatter(DevicePlane, DeviceGrid, u64);

pub(crate) struct Resampler {
    gather: Kernel,
    scatter: Kernel,
    grey: Buffer,
    mask: Buffer,
}

impl DeviceGrid {
    pub fn size(self) -> [usize; 2] {
        self.size.map(|side| side as usize)
    }
}

impl Grid {
    /// Rows are padded to whole quads.
    pub(crate) fn padded(self) -> [usize; 2] {
        [self.size[0].next_multiple_of(4), self.size[1]]
    }

    /// The address of room in `buffer` for a float for each sample.
    pub(crate) fn floats(self, stream: &Arc<CudaStream>, buffer: &mut Buffer) -> Result<u64> {
        buffer.reserve(stream, self.padded().iter().product::<usize>() * size_of::<f32>())
    }
}

impl Resampler {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            gather: gpu.function(&kernels::GRID, "grid_gather")?,
            scatter: gpu.function(&kernels::GRID, "grid_scatter")?,
            grey: Buffer::default(),
            mask: Buffer::default(),
        })
    }

    pub fn gather(&mut self, stream: &Arc<CudaStream>, grid: Grid, plane: DevicePlane) -> Result<DeviceGrid> {
        let samples = DeviceGrid {
            grey: grid.floats(stream, &mut self.grey)?,
            mask: self.mask.reserve(stream, grid.padded().iter().product())?,
            size: grid.size.map(|side| side as u32),
            step: grid.step.map(|step| step as u32),
        };
        // SAFETY: `Gather` matches the kernel's argument, and each array has room for the grid.
        unsafe { Launch::over(grid.padded()).queue(stream, &self.gather, Gather(plane, samples)) }?;
        Ok(samples)
    }

    /// Applies `change`, which has a pair of floats for each sample, to the plane that `samples` were gathered from.
    pub fn scatter(
        &self,
        stream: &CudaStream,
        samples: DeviceGrid,
        change: u64,
        plane: DevicePlane,
    ) -> Result<()> {
        let job = Scatter(plane, samples, change);
        // SAFETY: as in `gather`.
        unsafe { Launch::over(plane.quads()).queue(stream, &self.scatter, job) }
    }
}
