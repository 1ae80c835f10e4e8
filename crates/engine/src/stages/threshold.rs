//! Makes each pixel black or white.

use fearless_simd::Simd;

use crate::ops::window::cpu::{RowAt, RowFilter, write_rows};
use crate::stage::{
    CpuStage, CpuWork, Instance, Needs, Param, Role, Slices, Stage, StageArgs, params, pixelwise,
};

params! {
    /// Makes each pixel black or white.
    Threshold {
        /// What is brighter than this becomes white.
        level: f32 = Param::number(0.0..=255.0, 127.0),
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "threshold",
    help: Threshold::HELP,
    params: Threshold::PARAMS,
    role: Role::Classifier,
    slices: Slices::Together,
    needs: |_| Needs::new(1.0, 0),
    reference: || pixelwise::reference(|args, level| Cutoff::of(args).sort(level)),
    trials: &["", ":level=0", ":level=77", ":level=255"],
    cpu: || Box::new(Cutoff(0.0)),
    cuda: |gpu| pixelwise::cuda(gpu, "threshold", |args| [Cutoff::of(args).0; 3]),
};

#[derive(Clone, Copy)]
struct Cutoff(f32);

impl Cutoff {
    fn of(args: &StageArgs<'_>) -> Self {
        Self(args.params::<Threshold>().level)
    }

    #[inline(always)]
    fn sort(self, level: f32) -> f32 {
        if level > self.0 { 255.0 } else { 0.0 }
    }
}

impl Instance for Cutoff {}

impl CpuStage for Cutoff {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        write_rows(work.level, work.plane.view_mut(), args.area, &Self::of(args));
    }
}

impl RowFilter for Cutoff {
    #[inline(always)]
    fn fill<S: Simd>(&self, _: S, at: RowAt<'_>, line: &mut [f32], _: &mut [f32]) {
        at.read(line);
        for level in line {
            *level = self.sort(*level);
        }
    }
}
