//! First-order statistics of the region's grey levels.

use crate::error::Result;
use crate::ops::histogram;
use crate::ops::histogram::{Counter, Histogram};
use crate::stage::{
    CpuStage, CpuWork, CudaStage, CudaWork, Finding, Instance, Needs, Role, Slices, Stage, StageArgs,
    Statistics, params,
};

params! {
    /// Measures: the region's minimum, maximum, mean, variance, skewness, kurtosis, energy and entropy.
    Features {}
}

pub(crate) static STAGE: Stage = Stage {
    name: "features",
    help: Features::HELP,
    params: Features::PARAMS,
    role: Role::Measure,
    slices: Slices::Pooled,
    needs: |_| Needs::new(1.0, 0),
    reference: || Box::new(|args, work| features(&histogram::reference(args.area, &work.grey))),
    trials: &[""],
    cpu: || Box::new(Cpu([0; 256])),
    cuda: |gpu| Ok(Box::new(Cuda(Counter::new(gpu)?))),
};

fn features(counts: &Histogram) -> Option<Finding> {
    let pixels: f64 = counts.iter().copied().map(f64::from).sum();
    let levels = || {
        (0..=u8::MAX)
            .zip(counts)
            .filter(|(_, count)| **count > 0)
            .map(|(level, &count)| (level, f64::from(count) / pixels))
    };
    let mean: f64 = levels().map(|(level, share)| f64::from(level) * share).sum();
    let moment =
        |power| levels().map(|(level, share)| (f64::from(level) - mean).powi(power) * share).sum::<f64>();
    Some(Finding::Statistics(Statistics {
        minimum: levels().next()?.0,
        maximum: levels().next_back()?.0,
        mean,
        variance: moment(2),
        skewness: moment(3) / moment(2).powf(1.5),
        kurtosis: moment(4) / moment(2).powi(2) - 3.0,
        energy: levels().map(|(_, share)| share * share).sum::<f64>(),
        entropy: levels().map(|(_, share)| share * share.recip().log2()).sum::<f64>(),
    }))
}

struct Cpu(Histogram);

impl Instance for Cpu {
    fn finding(&mut self, _: &StageArgs<'_>) -> Option<Finding> {
        features(&self.0)
    }
}

impl CpuStage for Cpu {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        self.0 = histogram::on_cpu(work.level, work.plane.view(), args.area);
    }
}

struct Cuda(Counter);

impl Instance for Cuda {
    fn finding(&mut self, args: &StageArgs<'_>) -> Option<Finding> {
        features(self.0.counts(args.slice)?)
    }
}

impl CudaStage for Cuda {
    fn queue(&mut self, _: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        self.0.queue(work.stream, *work.plane).map(drop)
    }
}
