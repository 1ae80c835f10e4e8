//! The bilateral filter (Tomasi and Manduchi, 1998).

use std::f32::consts::LOG2_E;

use despeckle_kernels as kernels;
use fearless_simd::Simd;
use fearless_simd::prelude::*;

use crate::device::cuda::{Buffer, Kernel};
use crate::device::padded::PaddedPlane;
use crate::device::simd::{load, store};
use crate::error::Result;
use crate::ops::window::cpu::{Neighbour, RAISED, RowAt, RowFilter, likeness, raise, write_rows};
use crate::ops::window::cuda::{Likeness, tiled};
use crate::ops::window::reference::{filter, square, weighted_mean};
use crate::stage::{
    CpuStage, CpuWork, CudaStage, CudaWork, Instance, Needs, Param, Params, Role, Slices, Stage, StageArgs,
    filter_reference, params,
};

params! {
    /// Bilateral filter: averages nearby pixels of similar brightness.
    Bilateral {
        /// The standard deviation of the distance, in pixels. The time grows with its square.
        spatial: f32 = Param::number(0.1..=16.0, 3.0),
        /// The standard deviation of the difference, in grey levels. More blurs stronger edges.
        range: f32 = Param::number(0.1..=1000.0, 25.0),
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "bilateral",
    help: Bilateral::HELP,
    params: Bilateral::PARAMS,
    role: Role::Filter,
    slices: Slices::Together,
    needs: |values| Needs::new(Needs::cost_of_window(3.0 * Bilateral::from_values(values).spatial), 4),
    reference: || filter_reference(reference),
    trials: &[":spatial=1.4", "", ":spatial=0.1:range=1000", ":spatial=2:range=0.1"],
    cpu: || Box::<Cpu>::default(),
    cuda: |gpu| Ok(Box::new(Cuda(gpu.function(&kernels::WINDOW, "likeness")?, Buffer::default()))),
};

/// The window is a disc of 1.5 standard deviations, as OpenCV's is.
fn reach(spatial: f32) -> usize {
    ((1.5 * spatial).round_ties_even() as usize).max(1)
}

fn disc(spatial: f32) -> impl Iterator<Item = (isize, isize, f32)> + Clone {
    let offsets = square(reach(spatial)).map(|(dx, dy)| (dx, dy, (dx * dx + dy * dy) as f32));
    offsets.filter(move |offset| offset.2 <= reach(spatial).pow(2) as f32)
}

fn reference(args: &StageArgs<'_>, grey: &mut [f32]) {
    let Bilateral { spatial, range } = args.params();
    filter(args.area, grey, |pixels, x, y, own| {
        weighted_mean(disc(spatial).filter_map(|(dx, dy, square)| {
            let other = pixels.at(x + dx, y + dy)?;
            Some(((-0.5 * (square / spatial.powi(2) + ((other - own) / range).powi(2))).exp(), other))
        }))
    });
}

fn falloff(deviation: f32) -> f32 {
    0.5 * LOG2_E / deviation.powi(2)
}

#[derive(Default)]
struct Cpu {
    raised: PaddedPlane,
    neighbours: Vec<Neighbour>,
    falloff: f32,
}

impl Instance for Cpu {}

impl CpuStage for Cpu {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        let Bilateral { spatial, range } = args.params();
        let others = disc(spatial).filter(|offset| offset.2 > 0.0);
        self.neighbours.clear();
        self.neighbours.extend(others.map(|(dx, dy, square)| ([dx, dy], -falloff(spatial) * square)));
        self.falloff = falloff(range);
        raise(work.level, work.plane.view(), args.area, reach(spatial), &mut self.raised);
        write_rows(work.level, work.plane.view_mut(), args.area, self);
    }
}

impl RowFilter for Cpu {
    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, at: RowAt<'_>, line: &mut [f32], weights: &mut [f32]) {
        likeness(simd, &self.raised, (at.y, &self.neighbours, self.falloff), [line, weights]);
        for i in 0..line.len() / S::f32s::LEN {
            let own = load(simd, self.raised.line(at.y, 0), i) - RAISED;
            store::<S>(own + load(simd, line, i) / (load(simd, weights, i) + 1.0), line, i);
        }
    }
}

struct Cuda(Kernel, Buffer);

impl Instance for Cuda {}

impl CudaStage for Cuda {
    fn queue(&mut self, args: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let (Bilateral { spatial, range }, swap) =
            (args.params(), work.plane.swap(work.stream, &mut self.1)?);
        let reach = reach(spatial) as u32;
        let job = Likeness {
            swap,
            reach,
            reach_squared: reach * reach,
            falloffs: [spatial, range].map(falloff),
            step: 0.0,
        };
        // SAFETY: `Likeness` is the kernel's argument.
        unsafe { tiled(swap.from, reach as usize).queue(work.stream, &self.0, job) }
    }
}
