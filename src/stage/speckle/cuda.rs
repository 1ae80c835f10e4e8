//! `speckle` on CUDA.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaStream};

use super::network::{self, INPUTS};
use super::{Settings, temporal_settings};
use crate::device::cuda::{Buffer, Gpu, Kernels, Launch, TILE};
use crate::error::Result;
use crate::network::SPECKLE;
use crate::network::cuda::Layers;
use crate::stage::grid::cuda::{DeviceGrid, Resampler};
use crate::stage::temporal::cuda::Temporal;
use crate::stage::{Call, CudaStage, CudaWork, Instance};

static KERNELS: Kernels = Kernels { name: "speckle", ptx: include_str!("../../../kernels/ptx/speckle.ptx") };

/// Mirrors `Job` in `kernels/speckle.cu`.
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

pub(super) struct Speckle {
    resampler: Resampler,
    sum_blocks: CudaFunction,
    describe: CudaFunction,
    correct: CudaFunction,
    layers: Layers,
    blocks: Buffer,
    features: Buffer,
    smooth: Buffer,
    temporal: Temporal,
}

impl Speckle {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let function = |name: &str| gpu.function(&KERNELS, &format!("speckle_{name}"));
        Ok(Self {
            resampler: Resampler::new(gpu)?,
            sum_blocks: function("blocks")?,
            describe: function("features")?,
            correct: function("correct")?,
            layers: Layers::new(gpu, &SPECKLE)?,
            blocks: Buffer::default(),
            features: Buffer::default(),
            smooth: Buffer::default(),
            temporal: Temporal::new(gpu)?,
        })
    }
}

impl Instance for Speckle {}

impl CudaStage for Speckle {
    fn queue(&mut self, call: &Call<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let (stream, plane) = (work.stream, *work.plane);
        self.temporal.queue(call, temporal_settings(call), stream, plane)?;
        let Some(Settings { grid, blend, spread, gain }) = Settings::of(call) else { return Ok(()) };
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
        self.resampler.scatter(stream, samples, job.smooth, blend, plane)
    }
}

fn reserve(stream: &Arc<CudaStream>, buffer: &mut Buffer, size: [usize; 2], channels: usize) -> Result<u64> {
    buffer.reserve(stream, size[0] * size[1] * channels * size_of::<f32>())
}
