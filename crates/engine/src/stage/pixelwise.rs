//! What the stages that change each pixel by itself share.

use despeckle_kernels as kernels;

use super::{CudaStage, CudaWork, Instance, Reference, StageArgs, filter_reference};
use crate::device::cuda::{DevicePlane, Gpu, Kernel, Launch};
use crate::error::Result;
use crate::ops::window;

/// What a stage's values come to, for its arithmetic.
pub(crate) type Numbers = [f32; 3];

pub(crate) fn reference(change: fn(&StageArgs<'_>, f32) -> f32) -> Reference {
    filter_reference(move |args, grey| {
        window::reference::filter(args.area, grey, |_, _, _, level| change(args, level))
    })
}

/// Mirrors `Job` in `kernels/pixelwise.cu`.
#[repr(C)]
struct Job(DevicePlane, Numbers);

struct Cuda {
    kernel: Kernel,
    numbers: fn(&StageArgs<'_>) -> Numbers,
}

pub(crate) fn cuda(
    gpu: &Gpu,
    kernel: &str,
    numbers: fn(&StageArgs<'_>) -> Numbers,
) -> Result<Box<dyn CudaStage>> {
    Ok(Box::new(Cuda { kernel: gpu.function(&kernels::PIXELWISE, kernel)?, numbers }))
}

impl Instance for Cuda {}

impl CudaStage for Cuda {
    fn queue(&mut self, args: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        // SAFETY: `Job` matches the kernel's argument.
        unsafe {
            Launch::over(work.plane.quads()).through(*work.plane).queue(
                work.stream,
                &self.kernel,
                Job(*work.plane, (self.numbers)(args)),
            )
        }
    }
}
