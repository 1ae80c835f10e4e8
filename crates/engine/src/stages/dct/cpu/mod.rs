//! `dct` on the CPU.
//!
//! Even and odd columns are kept in lines of their own. A vector then holds the same pixel of
//! neighbouring blocks, and nothing is ever transposed. The blocks of a row share their transforms down.

mod roughness;
mod transform;

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use itertools::izip;
use rayon::prelude::*;

use self::transform::{forward, inverse};
use super::{APRON, CELL, COARSE, FINE, Shrinkage, WINDOW, mirrored, nearest_cells, temporal_settings};
use crate::device::cpu::band_rows;
use crate::device::padded::{PaddedPlane, with_scratch};
use crate::device::simd::{Each, WIDEST, load, store};
use crate::frame::{PlaneMut, PlaneRef};
use crate::ops::temporal::cpu::Temporal;
use crate::scene::{Area, BLOCK, Spectrum};
use crate::stage::{CpuStage, CpuWork, Instance, StageArgs};

/// Pairs of columns, or of rows, in the apron.
const PAIRS: usize = APRON / 2;
/// A coefficient with this much energy loses nothing. Stopping there keeps clear of denormals, which are slow.
const SURE: f32 = 1e4;
/// Lines that a thread works in: see [`Lines`].
const LINES: usize = 5 * BLOCK + 1;

#[derive(Default)]
pub(super) struct Dct {
    temporal: Temporal,
    /// As [`Shrinkage::left`] takes them. Without a running mean, they are empty.
    roughness: [Vec<f32>; 3],
    /// The even and the odd columns, with the apron on either side. Outside the region is no number.
    columns: PaddedPlane,
}

/// Each has a place for every block of a row, and a vector to spare.
struct Lines<'a> {
    /// By frequency down, the even and the odd columns: first as they are, and then what they lose.
    spectra: [[&'a mut [f32]; 2]; BLOCK],
    /// What the rows under the present blocks have lost so far, from the top.
    losses: [[&'a mut [f32]; 2]; BLOCK],
    /// What the blocks give up at each of their columns, for one frequency down.
    shares: [&'a mut [f32]; BLOCK],
    /// One over the share of the noise that is left in each block.
    calm: &'a mut [f32],
}

impl Instance for Dct {}

impl CpuStage for Dct {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        let (level, area, plane) = (work.level, args.area, &mut work.plane);
        let (settings, shrinkage) = (temporal_settings(args), Shrinkage::of(args));
        let measure = |plane: PlaneRef<'_>, lag, cells: &mut Vec<f32>| match shrinkage {
            Some(_) if settings.weight > 0.0 => roughness::measure(level, plane, area, lag, cells),
            _ => cells.clear(),
        };
        measure(plane.view(), FINE, &mut self.roughness[0]);
        self.temporal.run(args.area, settings, level, plane.view_mut());
        measure(plane.view(), FINE, &mut self.roughness[1]);
        measure(plane.view(), COARSE, &mut self.roughness[2]);
        let Some(shrinkage) = shrinkage else { return };
        self.deinterleave(level, plane.view(), area);
        let (width, rows) = (plane.width(), band_rows(plane.width(), plane.height()).next_multiple_of(2));
        plane.par_bands(rows).enumerate().for_each(|(index, band)| {
            with_scratch(self.columns.size()[0] + WIDEST, |lines: [_; LINES]| {
                let (lines, mut row) = (Lines::new(lines), vec![0.0; width.next_multiple_of(2)]);
                dispatch!(level, simd => self.shrink_band(simd, shrinkage, lines, &mut row, index * rows, band));
            });
        });
    }
}

impl<'a> Lines<'a> {
    fn new(lines: [&'a mut [f32]; LINES]) -> Self {
        let mut lines = lines.into_iter();
        let mut next = || lines.next().unwrap_or_default();
        Self {
            spectra: [(); BLOCK].map(|()| [next(), next()]),
            losses: [(); BLOCK].map(|()| [next(), next()]),
            shares: [(); BLOCK].map(|()| next()),
            calm: next(),
        }
    }
}

impl Dct {
    fn deinterleave(&mut self, level: Level, plane: PlaneRef<'_>, area: &Area) {
        let (width, pairs) = (plane.width(), plane.width().div_ceil(2) + 2 * PAIRS);
        self.columns.reshape([pairs, plane.height()], 2).par_rows().for_each(|mut row| {
            with_scratch(2 * pairs, |[line]| {
                dispatch!(level, _simd => {
                    roughness::read(plane, area, row.y, &mut line[APRON..]);
                    for x in (0..APRON).chain(APRON + width..2 * pairs) {
                        line[x] = line[APRON + mirrored(x as isize - APRON as isize, width)];
                    }
                    let [even, odd] = row.lines(0);
                    for (even, odd, pair) in izip!(even, odd, line[..2 * pairs].as_chunks::<2>().0) {
                        [*even, *odd] = *pair;
                    }
                });
            });
        });
    }

    /// `band` starts at row `top`, which is even.
    #[inline(always)]
    fn shrink_band<S: Simd>(
        &self,
        simd: S,
        shrinkage: Shrinkage,
        mut lines: Lines<'_>,
        row: &mut [f32],
        top: usize,
        mut band: PlaneMut<'_>,
    ) {
        let ([pairs, height], width) = (self.columns.size(), band.width());
        let vectors = pairs.div_ceil(S::f32s::LEN);
        lines.clear();
        for blocks in top / 2..(top + band.height()).div_ceil(2) + PAIRS {
            let first = 2 * blocks as isize - APRON as isize;
            self.transform_down(
                simd,
                std::array::from_fn(|y| mirrored(first + y as isize, height)),
                &mut lines,
            );
            self.find_calm(shrinkage, blocks, width, lines.calm);
            for v in 0..BLOCK {
                let sharpness = std::array::from_fn(|u| shrinkage.sharpness[Spectrum::band(u, v)]);
                lines.shrink_across(simd, v, sharpness, vectors);
            }
            lines.transform_back(simd, vectors);
            // No later block reaches the top two rows.
            for (y, [even, odd]) in (first - top as isize..).zip(&mut lines.losses[..2]) {
                if (0..band.height() as isize).contains(&y) {
                    band.read_row(y as usize, &mut row[..width], 0.0);
                    for (pair, even, odd) in izip!(row.as_chunks_mut::<2>().0, &**even, &**odd) {
                        *pair = [(pair[0] - even).clamp(0.0, 255.0), (pair[1] - odd).clamp(0.0, 255.0)];
                    }
                    band.write_row(y as usize, &row[..width], 0.0);
                }
                even.fill(0.0);
                odd.fill(0.0);
            }
            lines.losses.rotate_left(2);
        }
    }

    #[inline(always)]
    fn transform_down<S: Simd>(&self, simd: S, rows: [usize; BLOCK], lines: &mut Lines<'_>) {
        for phase in 0..2 {
            let rows = rows.map(|y| self.columns.line(y, phase));
            for i in 0..self.columns.size()[0].div_ceil(S::f32s::LEN) {
                let spectrum = forward::<S>(eight::<S>(
                    #[inline(always)]
                    |y| load(simd, rows[y], i),
                ));
                for (lines, coefficient) in lines.spectra.iter_mut().zip(spectrum) {
                    store::<S>(coefficient, lines[phase], i);
                }
            }
        }
    }

    /// For row number `blocks` of them.
    #[inline(always)]
    fn find_calm(&self, shrinkage: Shrinkage, blocks: usize, width: usize, calm: &mut [f32]) {
        let (cells, across) = (self.roughness[0].len(), width.div_ceil(CELL));
        if cells == 0 {
            return calm.fill(1.0);
        }
        // Four blocks each way share their cells, but at the start only three.
        if !(blocks + 1).is_multiple_of(CELL / 2) && calm[0] > 0.0 {
            return;
        }
        let [upper, lower] = nearest_cells(blocks, cells / across).map(|y| y * across);
        let (start, rest) = calm.split_at_mut(CELL / 2 - 1);
        for (index, calm) in std::iter::once(start).chain(rest.chunks_mut(CELL / 2)).enumerate() {
            let [left, right] = nearest_cells(index * CELL / 2, across);
            let sum = |cells: &Vec<f32>| {
                cells[upper + left] + cells[upper + right] + cells[lower + left] + cells[lower + right]
            };
            calm.fill(shrinkage.left(self.roughness.each_ref().each(sum)).recip());
        }
    }
}

impl Lines<'_> {
    fn clear(&mut self) {
        let pairs = self.spectra.iter_mut().chain(&mut self.losses).flatten();
        pairs.chain(&mut self.shares).chain([&mut self.calm]).for_each(|line| line.fill(0.0));
    }

    /// Replaces the lines of frequency `v` by what they lose, from the plane's first column on.
    #[inline(always)]
    fn shrink_across<S: Simd>(&mut self, simd: S, v: usize, sharpness: [f32; BLOCK], vectors: usize) {
        let (zero, len) = (S::f32s::splat(simd, 0.0), vectors * S::f32s::LEN);
        let columns: [&[f32]; BLOCK] = std::array::from_fn(|x| &self.spectra[v][x % 2][x / 2..][..len]);
        let (calm, mut shares) = (&self.calm[..len], self.shares.each_mut().map(|line| &mut line[..len]));
        for i in 0..vectors {
            let (block, calm) = (
                forward::<S>(eight::<S>(
                    #[inline(always)]
                    |x| load(simd, columns[x], i),
                )),
                load(simd, calm, i),
            );
            let mut lost = eight::<S>(
                #[inline(always)]
                |u| {
                    let energy = (block[u] * block[u] * (calm * sharpness[u])).min(SURE);
                    block[u] / (energy * energy).mul_add(energy, 1.0)
                },
            );
            lost[0] = if v == 0 { zero } else { lost[0] };
            // One pixel outside the region makes every coefficient of its block no number.
            let is_inside = block[0].simd_eq(block[0]);
            for (line, share) in shares.iter_mut().zip(inverse::<S>(lost)) {
                store::<S>(is_inside.select(share, zero), line, i);
            }
        }
        for phase in 0..2 {
            let shares: [&[f32]; 4] =
                std::array::from_fn(|pair| &self.shares[2 * pair + phase][PAIRS - pair..][..len]);
            for i in 0..vectors {
                let mut sum = zero;
                for (pair, shares) in shares.iter().enumerate() {
                    sum = load(simd, shares, i).mul_add(WINDOW[2 * pair + phase], sum);
                }
                store::<S>(sum, self.spectra[v][phase], i);
            }
        }
    }

    #[inline(always)]
    fn transform_back<S: Simd>(&mut self, simd: S, vectors: usize) {
        for phase in 0..2 {
            for i in 0..vectors {
                let column = inverse::<S>(eight::<S>(
                    #[inline(always)]
                    |v| load(simd, self.spectra[v][phase], i),
                ));
                for (losses, loss, weight) in izip!(&mut self.losses, column, WINDOW) {
                    store::<S>(loss.mul_add(weight, load(simd, losses[phase], i)), losses[phase], i);
                }
            }
        }
    }
}

/// `std::array::from_fn`, but always inlined.
#[inline(always)]
fn eight<S: Simd>(vector: impl Fn(usize) -> S::f32s) -> [S::f32s; BLOCK] {
    [vector(0), vector(1), vector(2), vector(3), vector(4), vector(5), vector(6), vector(7)]
}
