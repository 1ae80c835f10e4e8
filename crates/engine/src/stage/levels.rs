//! Stretches a range of grey levels from black to white.

use fearless_simd::Simd;
use fearless_simd::prelude::*;

use super::pixelwise::{self, Numbers};
use super::window::cpu::{RowAt, RowFilter, write_rows};
use super::{Call, CpuStage, CpuWork, Instance, Param, Role, Slices, Stage};
use crate::device::simd::{exp2, load, log2, store};

pub(crate) static STAGE: Stage = Stage {
    name: "levels",
    help: "Stretches a range of grey levels from black to white.",
    params: &[
        Param::number(
            "black",
            0.0..=255.0,
            0.0,
            "The level that becomes black. Above white, it inverts the picture.",
        ),
        Param::number("white", 0.0..=255.0, 255.0, "The level that becomes white."),
        Param::number(
            "gamma",
            0.1..=10.0,
            1.0,
            "Above 1 brightens the levels between, and below 1 darkens them.",
        ),
    ],
    role: Role::Filter,
    slices: Slices::Together,
    needs_noise: |_| false,
    bytes_per_pixel: |_| 0,
    reference: || {
        pixelwise::reference(|call, level| {
            let [black, gain, power] = numbers(call);
            255.0 * ((level - black) * gain).clamp(0.0, 1.0).powf(power)
        })
    },
    trials: &[
        ":black=20:white=201:gamma=0.7",
        "",
        ":black=255:white=0",
        ":black=77:white=77",
        ":gamma=10",
        ":gamma=0.1",
    ],
    cpu: || Box::new(Levels(Numbers::default())),
    cuda: |gpu| pixelwise::cuda(gpu, "levels", numbers),
};

/// Black, the gain to a share of white, and the power of that share.
fn numbers(call: &Call<'_>) -> Numbers {
    let [black, white, gamma] = call.numbers();
    // With no range at all, it is a threshold.
    [black, if white == black { 1e9 } else { (white - black).recip() }, gamma.recip()]
}

struct Levels(Numbers);

impl Instance for Levels {}

impl CpuStage for Levels {
    fn run(&mut self, call: &Call<'_>, work: &mut CpuWork<'_>) {
        self.0 = numbers(call);
        write_rows(work.level, work.plane.view_mut(), call.area, self);
    }
}

impl RowFilter for Levels {
    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, at: RowAt<'_>, line: &mut [f32], _: &mut [f32]) {
        let [black, gain, power] = self.0;
        at.read(line);
        for i in 0..line.len() / S::f32s::LEN {
            let mut share = ((load(simd, line, i) - black) * gain).max(0.0).min(1.0);
            if power != 1.0 {
                share = share.simd_gt(0.0).select(exp2::<S>(log2::<S>(share) * power), share);
            }
            store::<S>(share * 255.0, line, i);
        }
    }
}
