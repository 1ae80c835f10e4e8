//! Windows on the CPU.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::{MOST_REACH, Taps};
use crate::device::cpu::band_rows;
use crate::device::padded::{PaddedPlane, with_scratch};
use crate::device::simd::{Each, WIDEST, exp2, load, store, widen};
use crate::frame::{PlaneMut, PlaneRef};
use crate::scene::Area;

/// A raised padded plane holds grey levels plus this, so that the zeros outside the region are no level.
pub(crate) const RAISED: f32 = 256.0;
/// Room for taps on either side of a line, in whole vectors.
pub(crate) const SIDE: usize = MOST_REACH.next_multiple_of(WIDEST);

/// Row `y`'s grey levels plus `offset`, and zero outside the region.
#[inline(always)]
pub(crate) fn read_inside(plane: PlaneRef<'_>, mask: Option<&[u8]>, y: usize, line: &mut [f32], offset: f32) {
    plane.read_row(y, &mut line[..plane.width()], offset);
    for (level, &inside) in line.iter_mut().zip(mask.unwrap_or_default()) {
        *level *= f32::from(inside);
    }
}

/// Fills a padded plane with raised levels, with zeros for `margin` pixels all round.
pub(crate) fn raise(level: Level, plane: PlaneRef<'_>, area: &Area, margin: usize, padded: &mut PaddedPlane) {
    padded.reshape_with_margin([plane.width(), plane.height()], 1, margin).par_rows().for_each(|mut row| {
        dispatch!(level, _simd => read_inside(plane, area.mask_row(row.y), row.y, row.line(0), RAISED));
    });
}

/// Gives the pixels of row `y` that are inside the region the levels in `line`. `spare` is as long.
#[inline(always)]
pub(crate) fn write_inside(
    plane: &mut PlaneMut<'_>,
    mask: Option<&[u8]>,
    y: usize,
    line: &[f32],
    spare: &mut [f32],
) {
    let Some(mask) = mask else { return plane.write_row(y, &line[..plane.width()], 0.0) };
    let old = &mut spare[..plane.width()];
    plane.read_row(y, old, 0.0);
    for ((old, &new), &inside) in old.iter_mut().zip(line).zip(mask) {
        *old = if inside == 1 { new } else { *old };
    }
    plane.write_row(y, old, 0.0);
}

/// A row that is about to be written.
#[derive(Clone, Copy)]
pub(crate) struct RowAt<'a> {
    pub y: usize,
    band: PlaneRef<'a>,
    in_band: usize,
}

impl RowAt<'_> {
    /// Its present grey levels.
    #[inline(always)]
    pub fn read(self, line: &mut [f32]) {
        self.band.read_row(self.in_band, &mut line[..self.band.width()], 0.0);
        line[self.band.width()..].fill(0.0);
    }
}

/// Makes a row's new levels. It is a trait so that it can be inlined for each instruction set.
pub(crate) trait RowFilter: Sync {
    /// `line` and `spare` have whole vectors. What `line` holds outside the region is ignored.
    fn fill<S: Simd>(&self, simd: S, at: RowAt<'_>, line: &mut [f32], spare: &mut [f32]);
}

/// Gives each row of the region the levels that `filter` makes.
pub(crate) fn write_rows(level: Level, mut plane: PlaneMut<'_>, area: &Area, filter: &impl RowFilter) {
    let rows = band_rows(plane.width(), plane.height()).div_ceil(2);
    plane.par_bands(rows).enumerate().for_each(|(index, mut band)| {
        with_scratch(band.width(), |[line, spare]| {
            dispatch!(level, simd => for row in 0..band.height() {
                let y = index * rows + row;
                filter.fill(simd, RowAt { y, band: band.view(), in_band: row }, line, spare);
                write_inside(&mut band, area.mask_row(y), row, line, spare);
            });
        });
    });
}

/// Fills `sums` with the weighted sum of lines of `values`. `start` gives the place of the line at
/// each offset.
#[inline(always)]
pub(crate) fn weigh<S: Simd, T: Tap>(
    simd: S,
    taps: &Taps,
    values: &[T],
    start: impl Fn(isize) -> usize,
    sums: &mut [f32],
) {
    // Three pairs to a sweep keep their weights and places in registers.
    for first in (1..=taps.reach.max(1) as isize).step_by(3) {
        let offsets = [0, first, first + 1, first + 2];
        let places =
            offsets.each(|offset| [-1, 1].each(|side| start(side * offset.min(taps.reach as isize))));
        match first {
            1 => sweep::<S, T, true>(simd, values, places, offsets.each(|offset| taps.at(offset)), sums),
            _ => sweep::<S, T, false>(simd, values, places, offsets.each(|offset| taps.at(offset)), sums),
        }
    }
}

/// Adds three pairs of lines to the middle line if `FIRST`, and else to the sums so far.
#[inline(always)]
fn sweep<S: Simd, T: Tap, const FIRST: bool>(
    simd: S,
    values: &[T],
    places: [[usize; 2]; 4],
    weights: [f32; 4],
    sums: &mut [f32],
) {
    assert!(places.as_flattened().iter().all(|place| place + sums.len() <= values.len()));
    for i in 0..sums.len() / S::f32s::LEN {
        // SAFETY: the assertion covers every line.
        let at = |place: usize| unsafe {
            values.get_unchecked(place + i * S::f32s::LEN..place + (i + 1) * S::f32s::LEN)
        };
        let mut sum = if FIRST { T::sum(simd, [at(places[0][0])]) * weights[0] } else { load(simd, sums, i) };
        for pair in 1..4 {
            sum = T::sum(simd, [at(places[pair][0]), at(places[pair][1])]).mul_add(weights[pair], sum);
        }
        store::<S>(sum, sums, i);
    }
}

/// What [`weigh`] can read.
pub(crate) trait Tap: Sized {
    /// Of `N` vectors' worth.
    fn sum<S: Simd, const N: usize>(simd: S, runs: [&[Self]; N]) -> S::f32s;
}

impl Tap for f32 {
    #[inline(always)]
    fn sum<S: Simd, const N: usize>(simd: S, runs: [&[Self]; N]) -> S::f32s {
        if N == 1 { load(simd, runs[0], 0) } else { load(simd, runs[0], 0) + load(simd, runs[N - 1], 0) }
    }
}

impl Tap for u8 {
    #[inline(always)]
    fn sum<S: Simd, const N: usize>(simd: S, runs: [&[Self]; N]) -> S::f32s {
        (if N == 1 { widen(simd, runs[0]) } else { widen(simd, runs[0]) + widen(simd, runs[N - 1]) })
            .to_float()
    }
}

/// A neighbour's offset, and the logarithm to base 2 of its weight.
pub(crate) type Neighbour = ([isize; 2], f32);

/// For row `y` of a raised padded plane: the neighbours' weighted differences, and
/// their weights. Each weight falls by a factor of 2 for every `1 / falloff` of the difference's square.
#[inline(always)]
pub(crate) fn likeness<S: Simd>(
    simd: S,
    padded: &PaddedPlane,
    (y, neighbours, falloff): (usize, &[Neighbour], f32),
    [totals, weights]: [&mut [f32]; 2],
) {
    let (len, zero) = (totals.len(), S::f32s::splat(simd, 0.0));
    let (own, weights) = (&padded.line(y, 0)[..len], &mut weights[..len]);
    totals.fill(0.0);
    weights.fill(0.0);
    // The windows are symmetric, so neighbours come in pairs.
    for pair in neighbours.as_chunks::<2>().0 {
        let pair = [0, 1].map(|i| (&padded.moved(y, 0, pair[i].0)[..len], pair[i].1));
        for i in 0..len / S::f32s::LEN {
            let (centre, mut total, mut weight) =
                (load(simd, own, i), load(simd, totals, i), load(simd, weights, i));
            for (line, nearness) in pair {
                let other = load(simd, line, i);
                let difference = other - centre;
                let share = other
                    .simd_gt(0.0)
                    .select(exp2::<S>((difference * difference).mul_add(-falloff, nearness)), zero);
                (total, weight) = (share.mul_add(difference, total), weight + share);
            }
            store::<S>(total, totals, i);
            store::<S>(weight, weights, i);
        }
    }
}
