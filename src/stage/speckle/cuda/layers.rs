//! The network's layers on CUDA.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaStream};

use super::{KERNELS, reserve};
use crate::device::cuda::{Buffer, Gpu, Launch, TILE};
use crate::error::Result;
use crate::stage::grid::Grid;
use crate::stage::speckle::network::{self, LAYERS, Layer, Source, WEIGHTS};

// These mirror `kernels/speckle.cu`.
const GROUP: usize = 4;
const THREAD_ROWS: [usize; 3] = [4, 2, 1];
/// What every card gives a block without being asked.
const SHARED_BYTES: usize = 48 << 10;

/// Mirrors `Layer` there.
#[repr(C)]
struct Job {
    last: u64,
    skip: u64,
    weights: u64,
    result: u64,
    cells: [u32; 2],
    inputs: u32,
    outputs: u32,
    floor: f32,
}

pub(super) struct Layers {
    /// For each of [`THREAD_ROWS`], one for each kind of [`Source`].
    kernels: Vec<[CudaFunction; 3]>,
    multiprocessors: usize,
    weights: Buffer,
    /// With their addresses.
    results: Vec<(Buffer, u64)>,
}

impl Layers {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let kernels = |rows: usize| {
            let kernel = |source: &str| gpu.function(&KERNELS, &format!("speckle_{source}_{rows}"));
            Ok([kernel("same")?, kernel("halved")?, kernel("doubled")?])
        };
        Ok(Self {
            kernels: THREAD_ROWS.into_iter().map(kernels).collect::<Result<_>>()?,
            multiprocessors: gpu.multiprocessors,
            weights: Buffer::default(),
            results: LAYERS.iter().map(|_| Default::default()).collect(),
        })
    }

    /// Returns the address of the last layer's result.
    pub fn queue(&mut self, stream: &Arc<CudaStream>, grid: Grid, features: u64) -> Result<u64> {
        let (weights, mut last) = (self.weights.constant(stream, bytemuck::cast_slice(&WEIGHTS))?, features);
        for (index, layer) in LAYERS.iter().enumerate() {
            let cells = network::cells(grid, layer.level);
            let (source, skip) = match layer.source {
                Source::Same => (0, 0),
                Source::Halved => (1, 0),
                Source::Doubled(skip) => (2, self.results[skip].1),
            };
            let (buffer, result) = &mut self.results[index];
            *result = reserve(stream, buffer, cells, layer.outputs)?;
            let job = Job {
                last: std::mem::replace(&mut last, *result),
                skip,
                weights: weights + (layer.start * size_of::<f32>()) as u64,
                result: *result,
                cells: cells.map(|side| side as u32),
                inputs: layer.inputs as u32,
                outputs: layer.outputs as u32,
                floor: if layer.rectified { 0.0 } else { f32::MIN },
            };
            let (choice, launch) = self.launch(layer, cells);
            // SAFETY: `Job` matches the kernel's argument, and each array has room for its level.
            unsafe { launch.queue(stream, &self.kernels[choice][source], job) }?;
        }
        Ok(last)
    }

    /// The tallest tiles that fit in shared memory and still fill the card. All give the same sums.
    fn launch(&self, layer: &Layer, cells: [usize; 2]) -> (usize, Launch) {
        let tiles = |rows: usize| [cells[0].div_ceil(TILE[0]), cells[1].div_ceil(2 * rows)];
        let shared = |rows: usize| {
            (layer.weight_count() + layer.inputs * (TILE[0] + 2) * (2 * rows + 2)) * size_of::<f32>()
        };
        let suits = |&rows: &usize| {
            shared(rows) <= SHARED_BYTES && tiles(rows).iter().product::<usize>() >= self.multiprocessors
        };
        let choice = THREAD_ROWS.iter().position(suits).unwrap_or(THREAD_ROWS.len() - 1);
        let rows = THREAD_ROWS[choice];
        (choice, Launch::new(tiles(rows), [TILE[0], 2 * layer.outputs / GROUP]).sharing(shared(rows)))
    }
}
