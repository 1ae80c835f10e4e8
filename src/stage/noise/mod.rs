//! Reports the noise estimate, and leaves the picture alone.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use fearless_simd::Level;

use super::{Call, CpuStage, CudaStage, Instance, Stage};
use crate::device::cuda::DevicePlane;
use crate::error::Result;
use crate::frame::PlaneMut;

pub(crate) static STAGE: Stage = Stage {
    name: "noise",
    help: "Measures: reports the sigma that sigma=auto uses, and changes no pixel.",
    params: &[],
    needs_noise: |_| true,
    reference: || Box::new(|_, _| {}),
    trials: &[""],
    cpu: || Box::new(Noise),
    cuda: |_| Ok(Box::new(Noise)),
};

/// The estimate is made before a frame reaches its lane, so neither device has work to do.
struct Noise;

impl Instance for Noise {
    fn finding(&mut self, call: &Call<'_>) -> Option<serde_json::Value> {
        Some(serde_json::json!({ "sigma": call.scene.noise.sigma }))
    }
}

impl CpuStage for Noise {
    fn run(&mut self, _: &Call<'_>, _: Level, _: PlaneMut<'_>) {}
}

impl CudaStage for Noise {
    fn queue(&mut self, _: &Call<'_>, _: &Arc<CudaStream>, _: DevicePlane) -> Result<()> {
        Ok(())
    }
}
