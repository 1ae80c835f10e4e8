//! `speckle` on CUDA.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaStream};

use super::network::{self, INPUTS};
use super::{Pasts, Settings};
use crate::device::cuda::{Buffer, Gpu, Kernels, Launch, TILE};
use crate::error::Result;
use crate::network::SPECKLE;
use crate::network::cuda::Layers;
use crate::stage::grid::cuda::{DeviceGrid, Resampler};
use crate::stage::{Call, CudaStage, CudaWork, Instance};

static KERNELS: Kernels = Kernels { name: "speckle", ptx: include_str!("../../../kernels/ptx/speckle.ptx") };

// These mirror the structs of `kernels/speckle.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Job {
    samples: DeviceGrid,
    blocks: u64,
    features: u64,
    corrections: u64,
    smooth: u64,
    cells: [u32; 2],
    block_count: [u32; 2],
    per_spread: f32,
    gain: f32,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Steady {
    samples: DeviceGrid,
    smooth: u64,
    past: [u64; 2],
    steadied: u64,
    sums: u64,
    per_spread: f32,
    temporal: f32,
}

pub(super) struct Speckle {
    resampler: Resampler,
    sum_blocks: CudaFunction,
    describe: CudaFunction,
    correct: CudaFunction,
    changes: CudaFunction,
    steady: CudaFunction,
    layers: Layers,
    blocks: Buffer,
    features: Buffer,
    smooth: Buffer,
    steadied: Buffer,
    sums: Buffer,
    /// The samples and the result.
    pasts: Pasts<[Buffer; 2]>,
}

impl Speckle {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let function = |name: &str| gpu.function(&KERNELS, &format!("speckle_{name}"));
        Ok(Self {
            resampler: Resampler::new(gpu)?,
            sum_blocks: function("blocks")?,
            describe: function("features")?,
            correct: function("correct")?,
            changes: function("changes")?,
            steady: function("steady")?,
            layers: Layers::new(gpu, &SPECKLE)?,
            blocks: Buffer::default(),
            features: Buffer::default(),
            smooth: Buffer::default(),
            steadied: Buffer::default(),
            sums: Buffer::default(),
            pasts: Pasts::default(),
        })
    }
}

impl Instance for Speckle {}

impl CudaStage for Speckle {
    fn queue(&mut self, call: &Call<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let (stream, plane) = (work.stream, *work.plane);
        let settings = Settings::of(call);
        let ([past_grey, past_smooth], known) = self.pasts.recall(call, settings);
        let Some(Settings { grid, blend, spread, gain, temporal }) = settings else { return Ok(()) };
        let (cells, blocks) = (network::cells(grid), network::blocks(grid));
        let samples = self.resampler.gather(stream, grid, plane, None)?;
        let mut job = Job {
            samples,
            blocks: reserve(stream, &mut self.blocks, blocks, 2)?,
            features: reserve(stream, &mut self.features, cells, INPUTS)?,
            corrections: 0,
            smooth: grid.floats(stream, &mut self.smooth)?,
            cells: cells.map(|side| side as u32),
            block_count: blocks.map(|side| side as u32),
            per_spread: spread.recip(),
            gain,
        };
        // SAFETY: `Job` matches the kernels' argument, and each array has room for the grid.
        unsafe {
            Launch::new(blocks, TILE).queue(stream, &self.sum_blocks, job)?;
            Launch::over(cells).queue(stream, &self.describe, job)?;
            job.corrections = self.layers.queue(stream, cells, job.features)?;
            Launch::over(cells).queue(stream, &self.correct, job)?;
        }
        if known {
            let steady = Steady {
                samples,
                smooth: job.smooth,
                past: [grid.floats(stream, past_grey)?, grid.floats(stream, past_smooth)?],
                steadied: grid.floats(stream, &mut self.steadied)?,
                sums: self.sums.zeroed(stream, 2 * size_of::<u64>())?,
                per_spread: job.per_spread,
                temporal,
            };
            // SAFETY: as above, for `Steady`.
            unsafe {
                Launch::over([1, grid.size[1]]).queue(stream, &self.changes, steady)?;
                Launch::over(grid.size).queue(stream, &self.steady, steady)?;
            }
            std::mem::swap(&mut self.smooth, &mut self.steadied);
        }
        self.resampler.scatter(stream, samples, grid.floats(stream, &mut self.smooth)?, blend, plane)?;
        if temporal > 0.0 {
            std::mem::swap(&mut self.resampler.grey, past_grey);
            std::mem::swap(&mut self.smooth, past_smooth);
        }
        Ok(())
    }
}

fn reserve(stream: &Arc<CudaStream>, buffer: &mut Buffer, size: [usize; 2], channels: usize) -> Result<u64> {
    buffer.reserve(stream, size[0] * size[1] * channels * size_of::<f32>())
}
