//! `tv` on CUDA.

use cudarc::driver::CudaFunction;

use super::flow::cuda::Flow;
use super::{Settings, temporal_settings};
use crate::device::cuda::{Buffer, Gpu, Kernels, Launch};
use crate::error::Result;
use crate::stage::grid::cuda::{DeviceGrid, Resampler};
use crate::stage::temporal::cuda::Temporal;
use crate::stage::{Call, CudaStage, CudaWork, Instance};

static KERNELS: Kernels =
    Kernels { name: "tv_restore", ptx: include_str!("../../../kernels/ptx/tv_restore.ptx") };

/// Mirrors `Job` in `kernels/tv_restore.cu`.
#[repr(C)]
struct Restore {
    samples: DeviceGrid,
    smooth: u64,
    restored: u64,
    per_spread: f32,
}

pub(super) struct Tv {
    temporal: Temporal,
    flow: Flow,
    resampler: Resampler,
    restore: CudaFunction,
    smooth: Buffer,
    restored: Buffer,
}

impl Tv {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            temporal: Temporal::new(gpu)?,
            flow: Flow::new(gpu)?,
            resampler: Resampler::new(gpu)?,
            restore: gpu.function(&KERNELS, "tv_restore")?,
            smooth: Buffer::default(),
            restored: Buffer::default(),
        })
    }
}

impl Instance for Tv {}

impl CudaStage for Tv {
    fn queue(&mut self, call: &Call<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let (stream, plane) = (work.stream, *work.plane);
        self.temporal.queue(call, temporal_settings(call), stream, plane)?;
        let Some(settings) = Settings::of(call) else { return Ok(()) };
        let Some((grid, blend)) = settings.grid else { return self.flow.queue(settings.flow, stream, plane) };
        let mut smooth = grid.floats(stream, &mut self.smooth)?;
        let samples = self.resampler.gather(stream, grid, plane, Some(smooth))?;
        let mask = (plane.mask != 0).then_some(samples.mask);
        self.flow.queue(settings.flow, stream, plane.with_floats(smooth, mask, grid.size))?;
        if grid.is_coarse() {
            let restored = grid.floats(stream, &mut self.restored)?;
            let job = Restore { samples, smooth, restored, per_spread: settings.spread.recip() };
            // SAFETY: `Restore` matches the kernel's argument, and each array has room for the grid.
            unsafe { Launch::over(grid.size).queue(stream, &self.restore, job) }?;
            smooth = restored;
        }
        self.resampler.scatter(stream, samples, smooth, blend, plane)
    }
}
