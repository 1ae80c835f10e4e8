//! `speckle` on CUDA.

use despeckle_kernels as kernels;

use super::network::INPUTS;
use super::{Settings, network, temporal_settings};
use crate::device::cuda::{Buffer, Gpu, Kernel, Launch};
use crate::error::Result;
use crate::network::SPECKLE;
use crate::network::cuda::Layers;
use crate::ops::detail::cuda::Detail;
use crate::ops::grid::cuda::{DeviceGrid, Resampler};
use crate::ops::local_noise::cuda::{DeviceMap, LocalNoise};
use crate::ops::temporal::cuda::Temporal;
use crate::stage::{CudaStage, CudaWork, Instance, StageArgs};

// These mirror `kernels/speckle.cu`.
/// The threads of a block of `speckle_correct`, and the border of their cells that it does not write.
const THREADS: [usize; 2] = [32, 16];
const BORDER: usize = 2;

/// Mirrors `Job` there.
#[derive(Clone, Copy)]
#[repr(C)]
struct Job {
    samples: DeviceGrid,
    noise: DeviceMap,
    features: u64,
    corrections: u64,
    smooth: u64,
    cells: [u32; 2],
    per_spread: f32,
    gain: f32,
}

pub(super) struct Speckle {
    resampler: Resampler,
    noise: LocalNoise,
    describe: Kernel,
    correct: Kernel,
    layers: Layers,
    detail: Detail,
    features: Buffer,
    smooth: Buffer,
    temporal: Temporal,
}

impl Speckle {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let function = |name: &str| gpu.function(&kernels::SPECKLE, &format!("speckle_{name}"));
        Ok(Self {
            resampler: Resampler::new(gpu)?,
            noise: LocalNoise::new(gpu)?,
            describe: function("features")?,
            correct: function("correct")?,
            layers: Layers::new(gpu, &SPECKLE)?,
            detail: Detail::new(gpu)?,
            features: Buffer::default(),
            smooth: Buffer::default(),
            temporal: Temporal::new(gpu)?,
        })
    }
}

impl Instance for Speckle {}

impl CudaStage for Speckle {
    fn queue(&mut self, args: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let (stream, plane) = (work.stream, *work.plane);
        self.temporal.queue(args.area, temporal_settings(args), stream, plane)?;
        let Some(Settings { grid, prior, detail, gain }) = Settings::of(args) else { return Ok(()) };
        let cells = network::cells(grid);
        let samples = self.resampler.gather(stream, grid, plane)?;
        let mut job = Job {
            samples,
            noise: self.noise.queue(stream, samples, prior)?,
            features: self.features.reserve(stream, cells[0] * cells[1] * INPUTS * size_of::<f32>())?,
            corrections: 0,
            smooth: grid.floats(stream, &mut self.smooth)?,
            cells: cells.map(|side| side as u32),
            per_spread: prior.spread.recip(),
            gain,
        };
        let tiles = [0, 1].map(|side| cells[side].div_ceil(THREADS[side] - 2 * BORDER));
        // SAFETY: `Job` matches the kernels' argument, and each array has room for the grid.
        unsafe {
            Launch::over(cells).queue(stream, &self.describe, job)?;
            job.corrections = self.layers.queue(stream, cells, job.features)?;
            Launch::new(tiles, THREADS).queue(stream, &self.correct, job)?;
        }
        let change = self.detail.queue(stream, detail, samples, job.smooth, job.noise)?;
        self.resampler.scatter(stream, samples, change, plane)
    }
}
