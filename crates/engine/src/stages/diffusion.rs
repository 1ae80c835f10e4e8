//! Anisotropic diffusion (Perona and Malik, 1990), between each pixel and its eight neighbours.

use std::f32::consts::LOG2_E;

use despeckle_kernels as kernels;
use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use crate::device::cuda::{Buffer, Kernel, Swap};
use crate::device::padded::{PaddedPlane, with_scratch};
use crate::device::simd::{load, store};
use crate::error::Result;
use crate::ops::window::cpu::{Neighbour, RAISED, RowAt, RowFilter, likeness, raise, write_rows};
use crate::ops::window::cuda::{Likeness, tiled};
use crate::ops::window::reference::{filter, square};
use crate::stage::{
    CpuStage, CpuWork, CudaStage, CudaWork, Instance, Needs, Param, Params, Role, Slices, Stage, StageArgs,
    filter_reference, params,
};

params! {
    /// Perona-Malik diffusion over 8 neighbours: smooths within areas, and not across their edges.
    Diffusion {
        /// More gives a smoother picture, and costs time in proportion.
        iterations: u32 = Param::whole(0.0..=1000.0, 8.0).reducible(),
        /// Edges stronger than about this many grey levels are kept.
        k: f32 = Param::number(0.1..=1000.0, 30.0),
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "diffusion",
    help: Diffusion::HELP,
    params: Diffusion::PARAMS,
    role: Role::Filter,
    slices: Slices::Together,
    needs: |values| Needs::new(1.0 + Diffusion::from_values(values).iterations as f32, 4),
    reference: || filter_reference(reference),
    trials: &[":iterations=3", "", ":iterations=0", ":iterations=1:k=0.1", ":iterations=2:k=1000"],
    cpu: || Box::<Cpu>::default(),
    cuda: |gpu| Ok(Box::new(Cuda(gpu.function(&kernels::WINDOW, "likeness")?, Default::default()))),
};

/// The longest step that never overshoots.
const STEP: f32 = 1.0 / 8.0;

fn reference(args: &StageArgs<'_>, grey: &mut [f32]) {
    let Diffusion { iterations, k } = args.params();
    for _ in 0..iterations {
        filter(args.area, grey, |pixels, x, y, own| {
            let steps = square(1).filter_map(|(dx, dy)| Some(pixels.at(x + dx, y + dy)? - own));
            own + STEP * steps.map(|step| step * (-(step / k).powi(2)).exp()).sum::<f32>()
        });
    }
}

/// The iterations, and the falloff of the conductance.
fn settings(args: &StageArgs<'_>) -> (usize, f32) {
    let Diffusion { iterations, k } = args.params();
    (iterations as usize, LOG2_E / (k * k))
}

#[derive(Default)]
struct Cpu([PaddedPlane; 2]);

impl Instance for Cpu {}

impl CpuStage for Cpu {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        let ((iterations @ 1.., falloff), level, [now, next]) = (settings(args), work.level, &mut self.0)
        else {
            return;
        };
        raise(level, work.plane.view(), args.area, 1, now);
        for _ in 1..iterations {
            let step = Step { raised: now, falloff, lowered_by: 0.0 };
            next.reshape_with_margin(now.size(), 1, 1).par_rows().for_each(|mut row| {
                with_scratch(
                    now.size()[0],
                    |[spare]| dispatch!(level, simd => step.take(simd, row.y, row.line(0), spare)),
                );
            });
            std::mem::swap(now, next);
        }
        write_rows(
            level,
            work.plane.view_mut(),
            args.area,
            &Step { raised: now, falloff, lowered_by: RAISED },
        );
    }
}

struct Step<'a> {
    raised: &'a PaddedPlane,
    falloff: f32,
    lowered_by: f32,
}

impl Step<'_> {
    #[inline(always)]
    fn take<S: Simd>(&self, simd: S, y: usize, line: &mut [f32], spare: &mut [f32]) {
        const RING: [Neighbour; 8] = [
            ([-1, -1], 0.0),
            ([0, -1], 0.0),
            ([1, -1], 0.0),
            ([-1, 0], 0.0),
            ([1, 0], 0.0),
            ([-1, 1], 0.0),
            ([0, 1], 0.0),
            ([1, 1], 0.0),
        ];
        likeness(simd, self.raised, (y, &RING, self.falloff), [line, spare]);
        for i in 0..line.len() / S::f32s::LEN {
            let own = load(simd, self.raised.line(y, 0), i);
            store::<S>(
                own.simd_gt(0.0).select(load(simd, line, i).mul_add(STEP, own - self.lowered_by), own),
                line,
                i,
            );
        }
    }
}

impl RowFilter for Step<'_> {
    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, at: RowAt<'_>, line: &mut [f32], spare: &mut [f32]) {
        self.take(simd, at.y, line, spare);
    }
}

/// The result, and two planes of floats for the iterations before the last.
struct Cuda(Kernel, [Buffer; 3]);

impl Instance for Cuda {}

impl CudaStage for Cuda {
    fn queue(&mut self, args: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let (iterations @ 1.., falloff) = settings(args) else { return Ok(()) };
        let whole = work.plane.swap(work.stream, &mut self.1[2])?;
        let mut from = whole.from;
        for left in (0..iterations).rev() {
            let to = if left == 0 { whole.to } else { from.floats_in(work.stream, &mut self.1[left % 2])? };
            let swap = Swap { from: std::mem::replace(&mut from, to), to, ..whole };
            let job = Likeness { swap, reach: 1, reach_squared: 2, falloffs: [0.0, falloff], step: STEP };
            // SAFETY: `Likeness` is the kernel's argument.
            unsafe { tiled(to, 1).queue(work.stream, &self.0, job) }?;
        }
        Ok(())
    }
}
