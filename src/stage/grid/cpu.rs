//! The way to the grid and back on the CPU.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::{BRIGHT, Blend, Grid};
use crate::device::cpu::band_rows;
use crate::device::sheet::{Row, Sheet, with_scratch};
use crate::device::simd::{WIDEST, load, store};
use crate::frame::{PlaneMut, PlaneRef};
use crate::scene::Area;

/// The channels of gathered samples: the mean grey level, and 1. Both are 0 outside the region.
pub(in crate::stage) const GREY: usize = 0;
pub(in crate::stage) const INSIDE: usize = 1;

/// Keeps a division by no weight at all finite.
const NO_WEIGHT: f32 = 1e-6;

pub(in crate::stage) fn gather(
    level: Level,
    grid: Grid,
    plane: PlaneRef<'_>,
    area: &Area,
    samples: &mut Sheet,
) {
    samples.reshape(grid.size, 2).par_rows().for_each(|mut row| {
        with_scratch(grid.size[0] * grid.step[0], |scratch| {
            dispatch!(level, _simd => gather_row(grid, plane, area, scratch, &mut row));
        });
    });
}

#[inline(always)]
fn gather_row(grid: Grid, plane: PlaneRef<'_>, area: &Area, scratch: [&mut [f32]; 3], row: &mut Row<'_>) {
    let [grey, totals, counts] = scratch;
    let (grey, top) = (&mut grey[..plane.width()], row.y * grid.step[1]);
    totals.fill(0.0);
    counts.fill(0.0);
    for y in top..plane.height().min(top + grid.step[1]) {
        plane.read_row(y, grey, 0.0);
        let sums = totals.iter_mut().zip(counts.iter_mut()).zip(&*grey);
        if let Some(mask) = area.mask_row(y) {
            for (((total, count), grey), &inside) in sums.zip(mask) {
                (*total, *count) = (*total + grey * f32::from(inside), *count + f32::from(inside));
            }
        } else {
            for ((total, count), grey) in sums {
                (*total, *count) = (*total + grey, *count + 1.0);
            }
        }
    }
    let [means, insides] = row.lines(GREY);
    let (means, insides) = (&mut means[..grid.size[0]], &mut insides[..grid.size[0]]);
    for (columns, sums) in [(&*totals, &mut *means), (&*counts, &mut *insides)] {
        // The usual steps are constants, so that they vectorise.
        match grid.step[0] {
            1 => add_runs(1, columns, sums),
            2 => add_runs(2, columns, sums),
            3 => add_runs(3, columns, sums),
            4 => add_runs(4, columns, sums),
            5 => add_runs(5, columns, sums),
            6 => add_runs(6, columns, sums),
            step => add_runs(step, columns, sums),
        }
    }
    for (mean, inside) in means.iter_mut().zip(insides) {
        (*mean, *inside) = if *inside > 0.0 { (*mean / *inside, 1.0) } else { (0.0, 0.0) };
    }
}

#[inline(always)]
fn add_runs(step: usize, columns: &[f32], sums: &mut [f32]) {
    for (sum, run) in sums.iter_mut().zip(columns.chunks_exact(step)) {
        *sum = run.iter().sum();
    }
}

/// Blends `smooth`, which is 0 outside the region, into `plane`. `samples` is what was gathered.
pub(in crate::stage) fn scatter(
    level: Level,
    grid: Grid,
    [samples, smooth]: [&Sheet; 2],
    blend: Blend,
    area: &Area,
    mut plane: PlaneMut<'_>,
) {
    let rows = band_rows(plane.width(), plane.height()).div_ceil(4);
    let len = (grid.size[0] + 1) * grid.step[0] + 3 * WIDEST;
    plane.par_bands(rows).enumerate().for_each(|(index, mut band)| {
        with_scratch(len, |[totals, weights, enlarged, grey]| {
            dispatch!(level, simd => for y in 0..band.height() {
                let (width, pixel_row) = (band.width(), index * rows + y);
                between_rows(simd, smooth, GREY, grid, pixel_row, totals);
                between_rows(simd, samples, INSIDE, grid, pixel_row, weights);
                let enlarged = between_columns(simd, grid, totals, weights, enlarged);
                band.read_row(y, &mut grey[..width], 0.0);
                mix(blend, &enlarged[..width], area.mask_row(pixel_row), &mut grey[..width]);
                band.write_row(y, &grey[..width], 0.0);
            });
        });
    });
}

/// Fills `line` with the samples at the height of pixel row `y`, after one zero and before another.
#[inline(always)]
fn between_rows<S: Simd>(simd: S, sheet: &Sheet, channel: usize, grid: Grid, y: usize, line: &mut [f32]) {
    let place = (y as f32 + 0.5) / grid.step[1] as f32 + 0.5;
    let (row, share) = (place as usize, place.fract());
    let len = (grid.size[0] + 2).next_multiple_of(S::f32s::LEN);
    let (above, below) = (sheet.onward(row, channel, [-1, -1]), sheet.onward(row, channel, [-1, 0]));
    let (above, below, line) = (&above[..len], &below[..len], &mut line[..len]);
    for i in 0..len / S::f32s::LEN {
        let above = load(simd, above, i);
        store::<S>((load(simd, below, i) - above).mul_add(share, above), line, i);
    }
}

/// Returns, for each pixel, the total over the weight at its place between two samples.
#[inline(always)]
fn between_columns<'a, S: Simd>(
    simd: S,
    grid: Grid,
    totals: &[f32],
    weights: &[f32],
    pixels: &'a mut [f32],
) -> &'a [f32] {
    let (step, gaps) = (grid.step[0], grid.size[0] + 1);
    // Each gap between two samples holds `step` pixels. The first is this far from the sample.
    let start = if step.is_multiple_of(2) { 0.5 } else { 0.0 };
    let ramp = S::f32s::from_fn(simd, |i| (i as f32 + start) / step as f32);
    if step <= 2 {
        for i in 0..gaps.div_ceil(S::f32s::LEN) {
            let (total, weight) = (load(simd, totals, i), load(simd, weights, i));
            if step == 1 {
                store::<S>(total / weight.max(NO_WEIGHT), pixels, i);
                continue;
            }
            let (rise, gain) = (load(simd, &totals[1..], i) - total, load(simd, &weights[1..], i) - weight);
            let near = rise.mul_add(0.25, total) / gain.mul_add(0.25, weight).max(NO_WEIGHT);
            let far = rise.mul_add(0.75, total) / gain.mul_add(0.75, weight).max(NO_WEIGHT);
            store::<S>(near.zip_low(far), pixels, 2 * i);
            store::<S>(near.zip_high(far), pixels, 2 * i + 1);
        }
    } else {
        // A vector that overruns its gap is overwritten by the next gap's.
        for gap in 0..gaps {
            let (total, weight) = (totals[gap], weights[gap]);
            let (rise, gain) = (totals[gap + 1] - total, weights[gap + 1] - weight);
            let (mut share, mut done) = (ramp, 0);
            while done < step {
                let level = share.mul_add(rise, total) / share.mul_add(gain, weight).max(NO_WEIGHT);
                level.store_slice(&mut pixels[gap * step + done..][..S::f32s::LEN]);
                (share, done) = (share + S::f32s::LEN as f32 / step as f32, done + S::f32s::LEN);
            }
        }
    }
    &pixels[step.div_ceil(2)..]
}

#[inline(always)]
fn mix(blend: Blend, smooth: &[f32], mask: Option<&[u8]>, grey: &mut [f32]) {
    #[inline(always)]
    fn mixed(blend: Blend, u: f32, f: f32) -> f32 {
        let kept = ((f - u) * blend.per_spread - BRIGHT).max(blend.texture).min(1.0);
        (u + kept * (f - u)).clamp(0.0, 255.0)
    }
    let pixels = grey.iter_mut().zip(smooth);
    if let Some(mask) = mask {
        for ((f, &u), &inside) in pixels.zip(mask) {
            *f = if inside == 1 { mixed(blend, u, *f) } else { *f };
        }
    } else {
        for (f, &u) in pixels {
            *f = mixed(blend, u, *f);
        }
    }
}
