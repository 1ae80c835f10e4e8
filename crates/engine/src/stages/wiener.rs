//! The adaptive Wiener filter (Lee, 1980), as SciPy and MATLAB have it.

use despeckle_kernels as kernels;
use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use crate::device::cpu::Total;
use crate::device::cuda::{Buffer, Kernel};
use crate::device::padded::{PaddedPlane, Row, with_scratch};
use crate::device::simd::{load, store};
use crate::error::Result;
use crate::ops::window::Taps;
use crate::ops::window::cpu::{RAISED, RowAt, RowFilter, SIDE, read_inside, weigh, write_rows};
use crate::ops::window::cuda::{Separable, overlapping};
use crate::ops::window::reference::{Samples, filter, square, weighted_mean};
use crate::stage::{
    CpuStage, CpuWork, CudaStage, CudaWork, Instance, Needs, Param, Params, Role, Slices, Stage, StageArgs,
    filter_reference, params,
};

params! {
    /// Adaptive Wiener filter: smooths most where the local variance is low.
    Wiener {
        /// The window's width in pixels. More smooths more, and costs time in proportion.
        size: u32 = Param::odd(1.0..=31.0, 5.0),
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "wiener",
    help: Wiener::HELP,
    params: Wiener::PARAMS,
    role: Role::Filter,
    slices: Slices::Together,
    needs: |values| Needs::new(2.0 + Wiener::from_values(values).size as f32, 20),
    reference: || filter_reference(reference),
    trials: &[":size=3", "", ":size=1", ":size=11"],
    cpu: || Box::<Cpu>::default(),
    cuda: |gpu| {
        let kernels =
            [gpu.function(&kernels::WINDOW, "wiener_noise")?, gpu.function(&kernels::WINDOW, "wiener")?];
        Ok(Box::new(Cuda { kernels, result: Buffer::default(), sums: Buffer::default() }))
    },
};

/// Next to a border, a mean of an even number of pixels is often a half. With this added, every
/// device rounds it up. Mirrors `kernels/window.cu`.
const TIE: f32 = 1.0 / 1024.0;

fn taps(args: &StageArgs<'_>) -> Taps {
    Taps::new(args.params::<Wiener>().size as usize / 2, |_| 1.0)
}

/// The noise is taken to be the mean of the windows' variances.
fn reference(args: &StageArgs<'_>, grey: &mut [f32]) {
    let (pixels, reach) = (Samples::of(args.area, grey), taps(args).reach);
    let moments = |x: isize, y: isize| {
        let window = square(reach).filter_map(|(dx, dy)| pixels.at(x + dx, y + dy));
        let mean = weighted_mean(window.clone().map(|level| (1.0, level)));
        (mean, weighted_mean(window.map(|level| (1.0, (level - mean).powi(2)))))
    };
    let variances = Samples::from_fn(pixels.size, |x, y| pixels.at(x, y).map(|_| moments(x, y).1));
    let noise = weighted_mean(variances.values.iter().flatten().map(|&variance| (1.0, variance)));
    filter(args.area, grey, |_, x, y, own| {
        let (mean, variance) = moments(x, y);
        TIE + if variance > noise { mean + (1.0 - noise / variance) * (own - mean) } else { mean }
    });
}

#[derive(Default)]
struct Cpu {
    /// The grey level, its square and 1, or zeros outside the region.
    powers: PaddedPlane,
    /// Each window's mean and variance.
    moments: PaddedPlane,
    noise: f32,
}

impl Instance for Cpu {}

impl CpuStage for Cpu {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        let (taps, level, plane) = (taps(args), work.level, work.plane.view());
        let size = [plane.width(), plane.height()];
        self.powers.reshape_with_margin(size, 3, taps.reach).par_rows().for_each(|mut row| {
            dispatch!(level, _simd => {
                let (y, [levels, squares, insides]) = (row.y, row.lines(0));
                read_inside(plane, args.area.mask_row(y), y, levels, RAISED);
                for ((level, square), inside) in levels.iter_mut().zip(squares).zip(insides) {
                    (*level, *inside) = if *level > 0.0 { (*level - RAISED, 1.0) } else { (0.0, 0.0) };
                    *square = *level * *level;
                }
            });
        });
        let rows = self.moments.reshape(size, 2).par_rows().map(|mut row| {
            with_scratch(
                size[0] + 2 * SIDE,
                |scratch| dispatch!(level, simd => moments(simd, &taps, &self.powers, scratch, &mut row)),
            )
        });
        let [variance, count] = Total::of_pairs(rows);
        self.noise = (variance / count.max(1.0)) as f32;
        write_rows(level, work.plane.view_mut(), args.area, self);
    }
}

/// Returns the sum of the variances inside the region, and their number.
#[inline(always)]
fn moments<S: Simd>(
    simd: S,
    taps: &Taps,
    powers: &PaddedPlane,
    scratch: [&mut [f32]; 2],
    row: &mut Row<'_>,
) -> [Total; 2] {
    let (y, [columns, counts], [means, variances]) = (row.y, scratch, row.lines(0));
    let (len, reach) = (means.len(), taps.reach as isize);
    columns.fill(0.0);
    for (channel, sums) in [&mut *means, &mut *variances, &mut counts[..len]].into_iter().enumerate() {
        let top = powers.onward(y, channel, [0, -reach]);
        weigh(simd, taps, top, |dy| (dy + reach) as usize * 3 * powers.pitch(), &mut columns[SIDE..][..len]);
        weigh(simd, taps, columns, |dx| SIDE.wrapping_add_signed(dx), sums);
    }
    let (mut total, mut pixels) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 0.0));
    for i in 0..len / S::f32s::LEN {
        let (count, inside) = (load(simd, counts, i).max(1.0), load(simd, powers.line(y, 2), i));
        let mean = load(simd, means, i) / count;
        let variance = (load(simd, variances, i) / count - mean * mean).max(0.0);
        store::<S>(mean, means, i);
        store::<S>(variance, variances, i);
        (total, pixels) = (variance.mul_add(inside, total), pixels + inside);
    }
    [total.reduce_sum().into(), pixels.reduce_sum().into()]
}

impl RowFilter for Cpu {
    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, at: RowAt<'_>, line: &mut [f32], _: &mut [f32]) {
        let (own, means, variances) =
            (self.powers.line(at.y, 0), self.moments.line(at.y, 0), self.moments.line(at.y, 1));
        for i in 0..line.len() / S::f32s::LEN {
            let (mean, variance) = (load(simd, means, i), load(simd, variances, i));
            let kept = (variance - self.noise).max(0.0) / variance.max(1e-12);
            store::<S>(kept.mul_add(load(simd, own, i) - mean, mean + TIE), line, i);
        }
    }
}

struct Cuda {
    kernels: [Kernel; 2],
    result: Buffer,
    sums: Buffer,
}

impl Instance for Cuda {}

impl CudaStage for Cuda {
    fn queue(&mut self, args: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let (taps, swap) = (taps(args), work.plane.swap(work.stream, &mut self.result)?);
        let job = Separable {
            swap,
            taps: taps.for_device(),
            sums: self.sums.zeroed(work.stream, 2 * size_of::<u64>() * swap.from.slices as usize)?,
        };
        // SAFETY: `Separable` is both kernels' argument.
        self.kernels.iter().try_for_each(|kernel| unsafe {
            overlapping(swap.from, taps.reach).queue(work.stream, kernel, job)
        })
    }
}
