//! A network on CUDA, with all its layers in one launch.

mod tiling;
mod weights;

use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use despeckle_kernels as kernels;

use self::tiling::{GROUP, SHARED_BYTES, THREADS, TILE_X, Tiling};
use super::{MOST_LAYERS, Network, Source};
use crate::device::cuda::{Buffer, Gpu, Kernel, Launch};
use crate::error::Result;

/// Mirrors `kernels/network.cu`.
const COUNT_STRIDE: usize = 32;

/// Mirrors `Layer` in `kernels/network_layer.cuh`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct DeviceLayer {
    last: u64,
    skip: u64,
    weights: u64,
    result: u64,
    cells: [u32; 2],
    inputs: u32,
    outputs: u32,
    source: u32,
    tile_rows: u32,
    tile_groups: u32,
    warp_rows: u32,
    first_tile: u32,
    first_band: u32,
}

/// Mirrors `Job` in `kernels/network.cu`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Job {
    layers: [DeviceLayer; MOST_LAYERS],
    counts: u64,
    depth: u32,
    tiles: u32,
    bands: u32,
}

/// The kernel and the memory that a network runs in, on one stream.
pub(crate) struct Layers {
    network: &'static Network,
    kernel: Kernel,
    multiprocessors: usize,
    memory: Vec<LayerMemory>,
    counts: Buffer,
    /// For the last grid.
    plan: Option<Plan>,
}

#[derive(Default)]
struct LayerMemory {
    /// With their address, which is 0 at first.
    weights: (Buffer, u64),
    result: Buffer,
}

#[derive(Clone, Copy)]
struct Plan {
    cells: [usize; 2],
    job: Job,
    launch: Launch,
}

impl Layers {
    pub fn new(gpu: &Gpu, network: &'static Network) -> Result<Self> {
        let kernel = gpu.function(&kernels::NETWORK, "network")?;
        kernel.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, SHARED_BYTES as i32)?;
        Ok(Self {
            network,
            kernel,
            multiprocessors: gpu.multiprocessors_for_one_job(),
            memory: network.layers.iter().map(|_| LayerMemory::default()).collect(),
            counts: Buffer::default(),
            plan: None,
        })
    }

    /// Returns the address of the last layer's result. It and `features` are stored by channel, row and
    /// column of `cells`.
    pub fn queue(&mut self, stream: &Arc<CudaStream>, cells: [usize; 2], features: u64) -> Result<u64> {
        let kept = self.plan.take().filter(|plan| plan.cells == cells);
        let plan = kept.map_or_else(|| self.prepare(stream, cells), Ok)?;
        let Plan { mut job, launch, .. } = *self.plan.insert(plan);
        job.layers[0].last = features;
        // SAFETY: `Job` matches the kernel's argument, and each array has room for its level.
        unsafe { launch.queue(stream, &self.kernel, job) }?;
        Ok(job.layers[self.memory.len() - 1].result)
    }

    fn prepare(&mut self, stream: &Arc<CudaStream>, cells: [usize; 2]) -> Result<Plan> {
        let blocks = tiling::blocks(cells, self.multiprocessors);
        let (mut job, mut shared) = (Job { depth: self.memory.len() as u32, ..Job::default() }, 0);
        for (index, (layer, memory)) in self.network.layers.iter().zip(&mut self.memory).enumerate() {
            let size @ [width, height] = layer.size(cells);
            let tiling = Tiling::best(layer, size, blocks);
            let (source, last, skip) = match layer.source {
                _ if index == 0 => (0, 0, 0),
                Source::Same => (1, job.layers[index - 1].result, 0),
                Source::Halved => (2, job.layers[index - 1].result, 0),
                Source::Doubled(skip) => (3, job.layers[index - 1].result, job.layers[skip].result),
            };
            if memory.weights.1 == 0 {
                memory.weights.1 = memory.weights.0.upload(stream, &weights::packed(layer))?;
            }
            let floats = width.next_multiple_of(TILE_X) * height * layer.outputs.next_multiple_of(GROUP);
            job.layers[index] = DeviceLayer {
                last,
                skip,
                weights: memory.weights.1,
                result: memory.result.reserve(stream, floats * size_of::<f32>())?,
                cells: size.map(|side| side as u32),
                inputs: layer.inputs as u32,
                outputs: layer.outputs as u32,
                source,
                tile_rows: tiling.rows as u32,
                tile_groups: tiling.groups as u32,
                warp_rows: tiling.warp_rows as u32,
                first_tile: job.tiles,
                first_band: job.bands,
            };
            job.tiles += tiling.tiles(layer, size) as u32;
            job.bands += height.div_ceil(tiling.rows) as u32;
            shared = tiling.shared_bytes(layer).max(shared);
        }
        let counts = (1 + job.bands as usize) * COUNT_STRIDE;
        job.counts = self.counts.reserve(stream, counts * size_of::<u32>())?;
        let launch = Launch::new([blocks.min(job.tiles as usize), 1], [THREADS, 1]).sharing(shared);
        Ok(Plan { cells, job, launch })
    }
}
