//! The breast as octrees: built level by level, and turned into voxels in a separate step.
//!
//! The grid is tiled with cubes, each the root of a tree. One [`Layer`] of cubes is handled at a
//! time, in buffers that the next one reuses, so memory does not grow with the number of slices.

mod cpu;
mod cuda;
pub mod file;
mod grid;
mod layer;
mod node;

use std::ops::Range;

use despeckle_engine::Result;
use despeckle_engine::device::Device;
pub use grid::{Grid, Voxel};
pub use layer::Layer;

use super::Anatomy;

/// A device, with the buffers that it keeps between layers.
pub struct OctreeBuilder<'a>(Box<dyn Backend + 'a>);

trait Backend {
    /// Replaces `words` with those of layer `index`.
    fn build(&mut self, anatomy: &Anatomy, grid: &Grid, index: usize, words: &mut Vec<u32>) -> Result<()>;

    /// Fills `voxels` with whole slices, from `first` slices into the layer.
    fn voxelise(&mut self, layer: &Layer, first: usize, voxels: &mut [u8]) -> Result<()>;
}

impl<'a> OctreeBuilder<'a> {
    pub fn new(device: &'a Device) -> Result<Self> {
        Ok(Self(match device {
            Device::Cpu(cpu) => Box::new(cpu::CpuBackend::new(cpu)),
            Device::Cuda(gpu) => Box::new(cuda::CudaBackend::new(gpu)?),
        }))
    }

    /// Replaces `words` with those of layer `index`. They are in host memory when this returns.
    pub fn build(
        &mut self,
        anatomy: &Anatomy,
        grid: &Grid,
        index: usize,
        words: &mut Vec<u32>,
    ) -> Result<()> {
        self.0.build(anatomy, grid, index, words)
    }

    /// Replaces `voxels` with the labels of `slices`, which must lie in `layer`.
    pub fn voxelise(&mut self, layer: &Layer, slices: Range<usize>, voxels: &mut Vec<u8>) -> Result<()> {
        let held = layer.slices();
        assert!(!slices.is_empty() && held.start <= slices.start && slices.end <= held.end);
        voxels.resize(slices.len() * layer.grid.slice_len(), 0);
        self.0.voxelise(layer, slices.start - held.start, voxels)
    }
}

/// A slice's labels with no octree: every voxel against every shape.
pub fn reference(anatomy: &Anatomy, grid: &Grid, z: usize) -> Vec<u8> {
    let centre = |(y, x)| [x, y, z].map(|index| (2 * index as i32 + 1) * grid.voxel.half());
    itertools::iproduct!(0..grid.size[1], 0..grid.size[0]).map(|at| anatomy.label_at(centre(at))).collect()
}
