//! `tv` on CUDA.

use despeckle_kernels as kernels;

use super::approximate::cuda::ApproximateFlow;
use super::flow::cuda::Flow;
use super::{Settings, temporal_settings};
use crate::device::cuda::{Buffer, Gpu, Kernel, Launch};
use crate::error::Result;
use crate::ops::detail::cuda::Detail;
use crate::ops::grid::cuda::{DeviceGrid, Resampler};
use crate::ops::local_noise::cuda::{DeviceMap, LocalNoise};
use crate::ops::temporal::cuda::Temporal;
use crate::stage::{CudaStage, CudaWork, Instance, StageArgs};

/// Mirrors `Scaling` in `kernels/tv_scale.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Scaling {
    pub samples: DeviceGrid,
    noise: DeviceMap,
    smooth: u64,
    least_spread: f32,
}

pub(super) struct Tv {
    temporal: Temporal,
    flow: Flow,
    approximate: ApproximateFlow,
    resampler: Resampler,
    noise: LocalNoise,
    scale: Kernel,
    scale_back: Kernel,
    detail: Detail,
    smooth: Buffer,
}

impl Tv {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            temporal: Temporal::new(gpu)?,
            flow: Flow::new(gpu)?,
            approximate: ApproximateFlow::new(gpu)?,
            resampler: Resampler::new(gpu)?,
            noise: LocalNoise::new(gpu)?,
            scale: gpu.function(&kernels::TV_SCALE, "tv_scale")?,
            scale_back: gpu.function(&kernels::TV_SCALE, "tv_scale_back")?,
            detail: Detail::new(gpu)?,
            smooth: Buffer::default(),
        })
    }
}

impl Instance for Tv {}

impl CudaStage for Tv {
    fn queue(&mut self, args: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let (stream, plane) = (work.stream, *work.plane);
        self.temporal.queue(args.area, temporal_settings(args), stream, plane)?;
        let Some(settings) = Settings::of(args) else { return Ok(()) };
        let Some((grid, prior, detail)) = settings.grid else {
            return self.flow.queue(settings.flow, stream, plane);
        };
        let smooth = grid.floats(stream, &mut self.smooth)?;
        let samples = self.resampler.gather(stream, grid, plane)?;
        let noise = self.noise.queue(stream, samples, prior)?;
        let scaling = Scaling { samples, noise, smooth, least_spread: prior.least_for_detail() };
        if let Some(steps) = settings.steps {
            self.approximate.queue(stream, steps, scaling)?;
        } else {
            // SAFETY: `Scaling` matches the kernels' argument, and each array has room for the grid.
            let scale = |kernel| unsafe { Launch::over(grid.padded()).queue(stream, kernel, scaling) };
            scale(&self.scale)?;
            let mask = (plane.mask != 0).then_some(samples.mask);
            self.flow.queue(settings.flow, stream, plane.with_floats(smooth, mask, grid.size))?;
            scale(&self.scale_back)?;
        }
        let change = self.detail.queue(stream, detail, samples, smooth, noise)?;
        self.resampler.scatter(stream, samples, change, plane)
    }
}
