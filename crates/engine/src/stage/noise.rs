//! Reports the noise estimate, and leaves the picture alone.

use super::{Call, CpuStage, CpuWork, CudaStage, CudaWork, Finding, Instance, Role, Slices, Stage};
use crate::error::Result;

pub(crate) static STAGE: Stage = Stage {
    name: "noise",
    help: "Measures: reports the sigma that sigma=auto uses, and changes no pixel.",
    params: &[],
    role: Role::Measure,
    slices: Slices::Apart,
    needs_noise: |_| true,
    bytes_per_pixel: |_| 0,
    reference: || Box::new(|call, _| Noise.finding(call)),
    trials: &[""],
    cpu: || Box::new(Noise),
    cuda: |_| Ok(Box::new(Noise)),
};

/// The estimate is made before a frame reaches its lane, so neither device has work to do.
struct Noise;

impl Instance for Noise {
    fn finding(&mut self, call: &Call<'_>) -> Option<Finding> {
        Some(serde_json::json!({ "sigma": call.scene.noise.sigma }))
    }
}

impl CpuStage for Noise {
    fn run(&mut self, _: &Call<'_>, _: &mut CpuWork<'_>) {}
}

impl CudaStage for Noise {
    fn queue(&mut self, _: &Call<'_>, _: &mut CudaWork<'_>) -> Result<()> {
        Ok(())
    }
}
