//! The Gaussian blur.

use despeckle_kernels as kernels;
use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use crate::device::cpu::band_rows;
use crate::device::cuda::{Buffer, Kernel};
use crate::device::simd::{Aligned, WIDEST};
use crate::error::Result;
use crate::frame::{Format, Plane, PlaneMut, PlaneRef};
use crate::ops::window::cpu::{SIDE, read_inside, weigh, write_inside};
use crate::ops::window::cuda::{Separable, overlapping};
use crate::ops::window::reference::{filter, square, weighted_mean};
use crate::ops::window::{MOST_REACH, Taps};
use crate::scene::Area;
use crate::stage::{
    CpuStage, CpuWork, CudaStage, CudaWork, Instance, Needs, Param, Params, Role, Slices, Stage, StageArgs,
    filter_reference, params,
};

params! {
    /// Gaussian blur.
    Gaussian {
        /// The standard deviation in pixels. The time grows in proportion.
        sigma: f32 = Param::number(0.0..=MOST_REACH as f64 / 3.0, 1.0),
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "gaussian",
    help: Gaussian::HELP,
    params: Gaussian::PARAMS,
    role: Role::Filter,
    slices: Slices::Together,
    needs: |values| Needs::new(1.0 + 2.0 * Gaussian::from_values(values).sigma, 0),
    reference: || filter_reference(reference),
    trials: &[":sigma=0.7", "", ":sigma=0", ":sigma=2.2"],
    cpu: || Box::<Cpu>::default(),
    cuda: |gpu| Ok(Box::new(Cuda(gpu.function(&kernels::WINDOW, "gaussian")?, Buffer::default()))),
};

fn taps(args: &StageArgs<'_>) -> Taps {
    Taps::gaussian(args.params::<Gaussian>().sigma)
}

fn reference(args: &StageArgs<'_>, grey: &mut [f32]) {
    let taps = taps(args);
    filter(args.area, grey, |pixels, x, y, _| {
        weighted_mean(
            square(taps.reach)
                .filter_map(|(dx, dy)| Some((taps.at(dx) * taps.at(dy), pixels.at(x + dx, y + dy)?))),
        )
    });
}

/// The arithmetic is so light that memory would be the limit. So each thread works down its band in
/// place, with a ring of rows that stays in the cache.
#[derive(Default)]
struct Cpu(Vec<Band>);

#[derive(Default)]
struct Band {
    /// The samples of the rows before it and after it, from before their own bands change them.
    halos: [Vec<u8>; 2],
    /// Grey levels, and with a mask their weights, for a window's rows.
    rings: [Aligned; 2],
    /// Stands in for them where the bytes are the levels, and takes a quarter of the cache.
    bytes: Vec<u8>,
    lines: [Aligned; 3],
}

impl Instance for Cpu {}

impl CpuStage for Cpu {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        let (taps, level, plane) = (taps(args), work.level, &mut work.plane);
        let (height, rows) = (plane.height(), band_rows(plane.width(), plane.height()));
        self.0.resize_with(height.div_ceil(rows), Band::default);
        for (band, top) in self.0.iter_mut().zip((0..).step_by(rows)) {
            let around = [top - taps.reach.min(top)..top, top + rows..height.min(top + rows + taps.reach)];
            for (halo, rows) in band.halos.iter_mut().zip(around) {
                halo.clear();
                rows.for_each(|y| halo.extend_from_slice(plane.row(y)));
            }
        }
        self.0.par_iter_mut().zip(plane.par_bands(rows)).enumerate().for_each(|(index, (band, plane))| {
            dispatch!(level, simd => band.blur(simd, &taps, args.area, index * rows, plane));
        });
    }
}

impl Band {
    #[inline(always)]
    fn blur<S: Simd>(&mut self, simd: S, taps: &Taps, area: &Area, top: usize, mut plane: PlaneMut<'_>) {
        let (width, reach, masked) = (plane.width(), taps.reach, area.mask.is_some());
        let (len, window) = (width.next_multiple_of(WIDEST), 2 * reach + 1);
        let in_bytes = !masked && plane.format().holds_grey();
        let channels = if in_bytes { 0 } else { 1 + usize::from(masked) };
        self.rings[..channels].iter_mut().for_each(|ring| ring.reset(window * len, 0.0));
        self.bytes.clear();
        self.bytes.resize(window * len, 0);
        self.lines.iter_mut().for_each(|line| line.reset(len + 2 * SIDE, 0.0));
        let [columns, means, weights] = self.lines.each_mut().map(|line| &mut line[..]);
        let (means, weights) = (&mut means[..len], &mut weights[..len]);
        // Without a mask, only the frame's rim lacks weight: a factor for its column, times one for its row.
        let gain = |at: usize, end: usize| {
            let others = at.saturating_sub(reach)..end.min(at + reach + 1);
            others.map(|other| taps.at(other as isize - at as isize)).sum::<f32>().recip()
        };
        let rim = (0..width.min(reach)).chain(width.saturating_sub(reach).max(reach)..width);
        rim.clone().for_each(|x| weights[x] = gain(x, width));
        let [before, after] = self.halos.each_ref().map(|bytes| halo(bytes, plane.format()));
        let (bottom, mut newest) = (top + plane.height(), 0);

        for y in top.saturating_sub(reach)..bottom + reach {
            newest = if newest + 1 == window { 0 } else { newest + 1 };
            let slot = newest * len..(newest + 1) * len;
            let source = match y {
                _ if y < top => before.map(|rows| (rows, rows.height() + y - top)),
                _ if y < bottom => Some((plane.view(), y - top)),
                _ => after.map(|rows| (rows, y - bottom)).filter(|(rows, row)| *row < rows.height()),
            };
            let mask = source.and_then(|_| area.mask_row(y));
            match (source, in_bytes) {
                (Some((rows, row)), true) => self.bytes[slot.start..][..width].copy_from_slice(rows.row(row)),
                (Some((rows, row)), false) => {
                    read_inside(rows, mask, row, &mut self.rings[0][slot.clone()], 0.0)
                }
                (None, true) => self.bytes[slot.clone()].fill(0),
                (None, false) => self.rings[0][slot.clone()].fill(0.0),
            }
            if masked {
                let insides = &mut self.rings[1][slot];
                insides.fill(0.0);
                insides
                    .iter_mut()
                    .zip(mask.unwrap_or_default())
                    .for_each(|(weight, &inside)| *weight = inside.into());
            }

            let Some(y) = y.checked_sub(reach).filter(|&y| y >= top) else { continue };
            let start = |dy: isize| {
                let slot = (newest + reach + 1).wrapping_add_signed(dy);
                len * if slot >= window { slot - window } else { slot }
            };
            for (ring, sums) in self.rings.iter().zip([&mut *means, &mut *weights]).take(channels.max(1)) {
                if in_bytes {
                    weigh(simd, taps, &self.bytes, start, &mut columns[SIDE..][..len]);
                } else {
                    weigh(simd, taps, ring, start, &mut columns[SIDE..][..len]);
                }
                weigh(simd, taps, columns, |dx| SIDE.wrapping_add_signed(dx), sums);
            }
            if masked {
                means.iter_mut().zip(&*weights).for_each(|(mean, weight)| *mean /= weight.max(1e-12));
            } else {
                rim.clone().for_each(|x| means[x] *= weights[x]);
                if y < reach || y + reach >= area.rect.height {
                    let gain = gain(y, area.rect.height);
                    means.iter_mut().for_each(|mean| *mean *= gain);
                }
            }
            write_inside(&mut plane, area.mask_row(y), y - top, means, weights);
        }
    }
}

/// `None` when there are no rows.
fn halo(bytes: &[u8], format: Format) -> Option<PlaneRef<'_>> {
    let height = bytes.len() / format.row_bytes();
    (height > 0).then(|| Plane::new(bytes, format.row_bytes(), Format { height, ..format }).ok())?
}

struct Cuda(Kernel, Buffer);

impl Instance for Cuda {}

impl CudaStage for Cuda {
    fn queue(&mut self, args: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let (taps, swap) = (taps(args), work.plane.swap(work.stream, &mut self.1)?);
        // SAFETY: `Separable` is the kernel's argument, and it has no use for sums.
        unsafe {
            overlapping(swap.from, taps.reach).queue(
                work.stream,
                &self.0,
                Separable { swap, taps: taps.for_device(), sums: 0 },
            )
        }
    }
}
