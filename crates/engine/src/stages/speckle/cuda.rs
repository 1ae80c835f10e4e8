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

/// Mirrors `Job` in `kernels/speckle.cu`.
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

/// Mirrors `Notch` there.
#[repr(C)]
struct Notch {
    samples: DeviceGrid,
    from: u64,
    to: u64,
    direction: [i32; 2],
}

pub(super) struct Speckle {
    resampler: Resampler,
    noise: LocalNoise,
    describe: Kernel,
    correct: Kernel,
    notch: Kernel,
    layers: Layers,
    detail: Detail,
    features: Buffer,
    smooth: Buffer,
    spare: Buffer,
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
            notch: function("notch")?,
            layers: Layers::new(gpu, &SPECKLE)?,
            detail: Detail::new(gpu)?,
            features: Buffer::default(),
            smooth: Buffer::default(),
            spare: Buffer::default(),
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
        // SAFETY: `Job` matches the kernels' argument, and each array has room for the grid.
        unsafe {
            Launch::over(cells).queue(stream, &self.describe, job)?;
            job.corrections = self.layers.queue(stream, cells, job.features)?;
            Launch::over(cells).queue(stream, &self.correct, job)?;
        }
        let spare = grid.floats(stream, &mut self.spare)?;
        for (from, to, direction) in [(job.smooth, spare, [1, 0]), (spare, job.smooth, [0, 1])] {
            // SAFETY: as above, for `Notch`.
            unsafe {
                Launch::over(grid.size).queue(stream, &self.notch, Notch { samples, from, to, direction })
            }?;
        }
        let change = self.detail.queue(stream, detail, samples, job.smooth, job.noise)?;
        self.resampler.scatter(stream, samples, change, plane)
    }
}
