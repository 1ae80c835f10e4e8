//! Stretches a range of grey levels from black to white.

use fearless_simd::Simd;
use fearless_simd::prelude::*;

use crate::device::simd::{exp2, load, log2, store};
use crate::ops::window::cpu::{RowAt, RowFilter, write_rows};
use crate::stage::pixelwise::Numbers;
use crate::stage::{
    CpuStage, CpuWork, Instance, Needs, Param, Role, Slices, Stage, StageArgs, params, pixelwise,
};

params! {
    /// Stretches a range of grey levels from black to white.
    Levels {
        /// The level that becomes black. Above white, it inverts the picture.
        black: f32 = Param::number(0.0..=255.0, 0.0),
        /// The level that becomes white.
        white: f32 = Param::number(0.0..=255.0, 255.0),
        /// Above 1 brightens the levels between, and below 1 darkens them.
        gamma: f32 = Param::number(0.1..=10.0, 1.0),
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "levels",
    help: Levels::HELP,
    params: Levels::PARAMS,
    role: Role::Filter,
    slices: Slices::Together,
    needs: |_| Needs::new(1.0, 0),
    reference: || {
        pixelwise::reference(|args, level| {
            let [black, gain, power] = numbers(args);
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
    cpu: || Box::new(Stretch(Numbers::default())),
    cuda: |gpu| pixelwise::cuda(gpu, "levels", numbers),
};

/// Black, the gain to a share of white, and the power of that share.
fn numbers(args: &StageArgs<'_>) -> Numbers {
    let Levels { black, white, gamma } = args.params();
    // With no range at all, it is a threshold.
    [black, if white == black { 1e9 } else { (white - black).recip() }, gamma.recip()]
}

struct Stretch(Numbers);

impl Instance for Stretch {}

impl CpuStage for Stretch {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        self.0 = numbers(args);
        write_rows(work.level, work.plane.view_mut(), args.area, self);
    }
}

impl RowFilter for Stretch {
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
