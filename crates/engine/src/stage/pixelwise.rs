//! What the stages that change each pixel by itself share.

use despeckle_kernels as kernels;

use super::{Call, CudaStage, CudaWork, Instance, Reference, filter_reference, window};
use crate::device::cuda::{DevicePlane, Gpu, Kernel, Launch};
use crate::error::Result;

/// What a stage's values come to, for its arithmetic.
pub(super) type Numbers = [f32; 3];

pub(super) fn reference(change: fn(&Call<'_>, f32) -> f32) -> Reference {
    filter_reference(move |call, grey| {
        window::reference::filter(call.area, grey, |_, _, _, level| change(call, level))
    })
}

/// Mirrors `Job` in `kernels/pixelwise.cu`.
#[repr(C)]
struct Job(DevicePlane, Numbers);

struct Cuda {
    kernel: Kernel,
    numbers: fn(&Call<'_>) -> Numbers,
}

pub(super) fn cuda(gpu: &Gpu, kernel: &str, numbers: fn(&Call<'_>) -> Numbers) -> Result<Box<dyn CudaStage>> {
    Ok(Box::new(Cuda { kernel: gpu.function(&kernels::PIXELWISE, kernel)?, numbers }))
}

impl Instance for Cuda {}

impl CudaStage for Cuda {
    fn queue(&mut self, call: &Call<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        // SAFETY: `Job` matches the kernel's argument.
        unsafe {
            Launch::over(work.plane.quads()).through(*work.plane).queue(
                work.stream,
                &self.kernel,
                Job(*work.plane, (self.numbers)(call)),
            )
        }
    }
}
