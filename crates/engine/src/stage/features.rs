//! First-order statistics of the region's grey levels.

use serde_json::json;

use super::histogram::{self, Counter, Histogram};
use super::{Call, CpuStage, CpuWork, CudaStage, CudaWork, Finding, Instance, Role, Slices, Stage};
use crate::error::Result;

pub(crate) static STAGE: Stage = Stage {
    name: "features",
    help: "Measures: the region's minimum, maximum, mean, variance, skewness, kurtosis, energy and entropy.",
    params: &[],
    role: Role::Measure,
    slices: Slices::Pooled,
    needs_noise: |_| false,
    bytes_per_pixel: |_| 0,
    reference: || Box::new(|call, work| features(&histogram::reference(call.area, &work.grey))),
    trials: &[""],
    cpu: || Box::new(Cpu([0; 256])),
    cuda: |gpu| Ok(Box::new(Cuda(Counter::new(gpu)?))),
};

/// Skewness and kurtosis are undefined, and so null, for a flat region.
fn features(counts: &Histogram) -> Option<Finding> {
    let pixels: f64 = counts.iter().copied().map(f64::from).sum();
    let levels = || {
        (0..)
            .zip(counts)
            .filter(|(_, count)| **count > 0)
            .map(|(level, &count)| (level, f64::from(count) / pixels))
    };
    let mean: f64 = levels().map(|(level, share)| f64::from(level) * share).sum();
    let moment =
        |power| levels().map(|(level, share)| (f64::from(level) - mean).powi(power) * share).sum::<f64>();
    Some(json!({
        "minimum": levels().next()?.0, "maximum": levels().last()?.0, "mean": mean, "variance": moment(2),
        "skewness": moment(3) / moment(2).powf(1.5), "kurtosis": moment(4) / moment(2).powi(2) - 3.0,
        "energy": levels().map(|(_, share)| share * share).sum::<f64>(),
        "entropy": levels().map(|(_, share)| share * share.recip().log2()).sum::<f64>(),
    }))
}

struct Cpu(Histogram);

impl Instance for Cpu {
    fn finding(&mut self, _: &Call<'_>) -> Option<Finding> {
        features(&self.0)
    }
}

impl CpuStage for Cpu {
    fn run(&mut self, call: &Call<'_>, work: &mut CpuWork<'_>) {
        self.0 = histogram::on_cpu(work, call.area);
    }
}

struct Cuda(Counter);

impl Instance for Cuda {
    fn finding(&mut self, call: &Call<'_>) -> Option<Finding> {
        features(self.0.counts(call)?)
    }
}

impl CudaStage for Cuda {
    fn queue(&mut self, _: &Call<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        self.0.queue(work).map(drop)
    }
}
