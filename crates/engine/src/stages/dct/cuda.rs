//! `dct` on CUDA.

use despeckle_kernels as kernels;

use super::{APRON, CELL, COARSE, FINE, Shrinkage, temporal_settings};
use crate::device::cuda::{Buffer, DevicePlane, Gpu, Kernel, Launch, Swap};
use crate::error::Result;
use crate::ops::temporal::cuda::Temporal;
use crate::stage::{CudaStage, CudaWork, Instance, StageArgs};

// These mirror `kernels/dct.cu`.
const STRIP: [usize; 2] = [2 * (32 - APRON), 16];
const WARPS: usize = 4;

#[repr(C)]
struct Roughness {
    plane: DevicePlane,
    cells: u64,
    lag: u32,
}

#[repr(C)]
struct Job {
    swap: Swap,
    roughness: [u64; 3],
    shrinkage: Shrinkage,
}

pub(super) struct Dct {
    temporal: Temporal,
    measure: Kernel,
    shrink: Kernel,
    /// As [`Shrinkage::left`] takes them.
    roughness: [Buffer; 3],
    result: Buffer,
}

impl Dct {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            temporal: Temporal::new(gpu)?,
            measure: gpu.function(&kernels::DCT, "dct_roughness")?,
            shrink: gpu.function(&kernels::DCT, "dct_shrink")?,
            roughness: Default::default(),
            result: Buffer::default(),
        })
    }
}

impl Instance for Dct {}

impl CudaStage for Dct {
    fn queue(&mut self, args: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let (stream, plane) = (work.stream, *work.plane);
        let (settings, shrinkage) = (temporal_settings(args), Shrinkage::of(args));
        let measure = |lag: usize, buffer: &mut Buffer| {
            if shrinkage.is_none() || settings.weight == 0.0 {
                return Ok(0);
            }
            let [across, down] = plane.size().map(|side| side.div_ceil(CELL));
            let cells = buffer.reserve(stream, across * down * size_of::<f32>())?;
            // SAFETY: `Roughness` matches the kernel's argument, and there is room for each cell.
            unsafe {
                Launch::over([across * CELL, down]).queue(
                    stream,
                    &self.measure,
                    Roughness { plane, cells, lag: lag as u32 },
                )
            }
            .map(|()| cells)
        };
        let before = measure(FINE, &mut self.roughness[0])?;
        self.temporal.queue(args.area, settings, stream, plane)?;
        let roughness =
            [before, measure(FINE, &mut self.roughness[1])?, measure(COARSE, &mut self.roughness[2])?];
        let Some(shrinkage) = shrinkage else { return Ok(()) };
        let ([width, height], swap) = (plane.size(), work.plane.swap(stream, &mut self.result)?);
        let launch = Launch::new([width.div_ceil(STRIP[0]), height.div_ceil(WARPS * STRIP[1])], [32, WARPS]);
        // SAFETY: `Job` matches the kernel's argument.
        unsafe { launch.queue(stream, &self.shrink, Job { swap, roughness, shrinkage }) }
    }
}
