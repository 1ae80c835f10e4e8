//! Reports the noise estimate, and leaves the picture alone.

use crate::error::Result;
use crate::stage::{
    CpuStage, CpuWork, CudaStage, CudaWork, Finding, Instance, Needs, Role, Slices, Stage, StageArgs, params,
};

params! {
    /// Measures: reports the sigma that sigma=auto uses, and changes no pixel.
    Noise {}
}

pub(crate) static STAGE: Stage = Stage {
    name: "noise",
    help: Noise::HELP,
    params: Noise::PARAMS,
    role: Role::Measure,
    slices: Slices::Apart,
    needs: |_| Needs { noise: true, ..Needs::new(1.0, 0) },
    reference: || Box::new(|args, _| Estimate.finding(args)),
    trials: &[""],
    cpu: || Box::new(Estimate),
    cuda: |_| Ok(Box::new(Estimate)),
};

/// The estimate is made before a frame reaches its lane, so neither device has work to do.
struct Estimate;

impl Instance for Estimate {
    fn finding(&mut self, args: &StageArgs<'_>) -> Option<Finding> {
        Some(Finding::Noise(args.scene.noise.sigma))
    }
}

impl CpuStage for Estimate {
    fn run(&mut self, _: &StageArgs<'_>, _: &mut CpuWork<'_>) {}
}

impl CudaStage for Estimate {
    fn queue(&mut self, _: &StageArgs<'_>, _: &mut CudaWork<'_>) -> Result<()> {
        Ok(())
    }
}
