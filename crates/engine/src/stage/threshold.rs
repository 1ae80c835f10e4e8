//! Makes each pixel black or white.

use fearless_simd::Simd;

use super::window::cpu::{RowAt, RowFilter, write_rows};
use super::{Call, CpuStage, CpuWork, Instance, Param, Role, Slices, Stage, pixelwise};

pub(crate) static STAGE: Stage = Stage {
    name: "threshold",
    help: "Makes each pixel black or white.",
    params: &[Param::number("level", 0.0..=255.0, 127.0, "What is brighter than this becomes white.")],
    role: Role::Sorter,
    slices: Slices::Together,
    needs_noise: |_| false,
    bytes_per_pixel: |_| 0,
    reference: || pixelwise::reference(|call, level| Threshold::of(call).sort(level)),
    trials: &["", ":level=0", ":level=77", ":level=255"],
    cpu: || Box::new(Threshold(0.0)),
    cuda: |gpu| pixelwise::cuda(gpu, "threshold", |call| [Threshold::of(call).0; 3]),
};

#[derive(Clone, Copy)]
struct Threshold(f32);

impl Threshold {
    fn of(call: &Call<'_>) -> Self {
        Self(call.numbers::<1>()[0])
    }

    #[inline(always)]
    fn sort(self, level: f32) -> f32 {
        if level > self.0 { 255.0 } else { 0.0 }
    }
}

impl Instance for Threshold {}

impl CpuStage for Threshold {
    fn run(&mut self, call: &Call<'_>, work: &mut CpuWork<'_>) {
        write_rows(work.level, work.plane.view_mut(), call.area, &Self::of(call));
    }
}

impl RowFilter for Threshold {
    #[inline(always)]
    fn fill<S: Simd>(&self, _: S, at: RowAt<'_>, line: &mut [f32], _: &mut [f32]) {
        at.read(line);
        for level in line {
            *level = self.sort(*level);
        }
    }
}
