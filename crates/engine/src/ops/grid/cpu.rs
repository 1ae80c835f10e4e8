//! The way to the grid and back on the CPU.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::Grid;
use crate::device::cpu::band_rows;
use crate::device::padded::{PaddedPlane, Row, with_scratch};
use crate::device::simd::{WIDEST, load, store};
use crate::frame::{PlaneMut, PlaneRef};
use crate::scene::Area;

/// The channels of gathered samples: the mean grey level, and 1. Both are 0 outside the region.
pub(crate) const GREY: usize = 0;
pub(crate) const INSIDE: usize = 1;
/// Those of a [`Change`](super::reference::Change).
pub(crate) const ADDED: usize = 0;
const REPLACED: usize = 1;

pub(crate) fn gather(level: Level, grid: Grid, plane: PlaneRef<'_>, area: &Area, samples: &mut PaddedPlane) {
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

pub(crate) fn scatter(level: Level, grid: Grid, change: &PaddedPlane, area: &Area, mut plane: PlaneMut<'_>) {
    let rows = band_rows(plane.width(), plane.height()).div_ceil(4);
    let len = (grid.size[0] + 1) * grid.step[0] + 3 * WIDEST;
    plane.par_bands(rows).enumerate().for_each(|(index, mut band)| {
        with_scratch(len, |[samples, added, replaced, grey]| {
            dispatch!(level, simd => for y in 0..band.height() {
                let (grey, pixel_row) = (&mut grey[..band.width()], index * rows + y);
                between_rows(simd, change, ADDED, grid, pixel_row, samples);
                let added = between_columns(simd, grid, samples, added);
                between_rows(simd, change, REPLACED, grid, pixel_row, samples);
                let replaced = between_columns(simd, grid, samples, replaced);
                band.read_row(y, grey, 0.0);
                apply([added, replaced], area.mask_row(pixel_row), grey);
                band.write_row(y, grey, 0.0);
            });
        });
    });
}

/// Fills `line` with the samples at the height of pixel row `y`, and the first and the last once more.
#[inline(always)]
fn between_rows<S: Simd>(
    simd: S,
    padded: &PaddedPlane,
    channel: usize,
    grid: Grid,
    y: usize,
    line: &mut [f32],
) {
    let (place, [width, height]) = ((y as f32 + 0.5) / grid.step[1] as f32 + 0.5, grid.size);
    let (row, share) = (place as usize, place.fract());
    let (above, below) =
        (padded.line(row.saturating_sub(1), channel), padded.line(row.min(height - 1), channel));
    for i in 0..width.div_ceil(S::f32s::LEN) {
        let above = load(simd, above, i);
        store::<S>((load(simd, below, i) - above).mul_add(share, above), &mut line[1..], i);
    }
    (line[0], line[width + 1]) = (line[1], line[width]);
}

/// Returns, for each pixel, the value at its place between two samples.
#[inline(always)]
fn between_columns<'a, S: Simd>(simd: S, grid: Grid, samples: &[f32], pixels: &'a mut [f32]) -> &'a [f32] {
    let (step, gaps) = (grid.step[0], grid.size[0] + 1);
    // Each gap between two samples holds `step` pixels. The first is this far from the sample.
    let start = if step.is_multiple_of(2) { 0.5 } else { 0.0 };
    let ramp = S::f32s::from_fn(simd, |i| (i as f32 + start) / step as f32);
    match step {
        1 => pixels[..gaps].copy_from_slice(&samples[..gaps]),
        2 => {
            for i in 0..gaps.div_ceil(S::f32s::LEN) {
                let first = load(simd, samples, i);
                let rise = load(simd, &samples[1..], i) - first;
                let (near, far) = (rise.mul_add(0.25, first), rise.mul_add(0.75, first));
                store::<S>(near.zip_low(far), pixels, 2 * i);
                store::<S>(near.zip_high(far), pixels, 2 * i + 1);
            }
        }
        // The gaps' ends come first, so what a vector writes beyond its own gap is written again.
        _ => {
            for done in (0..step).step_by(S::f32s::LEN).rev() {
                let shares = ramp + done as f32 / step as f32;
                for (gap, pair) in samples[..=gaps].windows(2).enumerate() {
                    let values = shares.mul_add(pair[1] - pair[0], pair[0]);
                    values.store_slice(&mut pixels[gap * step + done..][..S::f32s::LEN]);
                }
            }
        }
    }
    &pixels[step.div_ceil(2)..]
}

#[inline(always)]
fn apply([added, replaced]: [&[f32]; 2], mask: Option<&[u8]>, grey: &mut [f32]) {
    #[inline(always)]
    fn changed(f: f32, added: f32, replaced: f32) -> f32 {
        (f + (added - replaced * f)).clamp(0.0, 255.0)
    }
    let pixels = grey.iter_mut().zip(added.iter().zip(replaced));
    if let Some(mask) = mask {
        for ((f, (&added, &replaced)), &inside) in pixels.zip(mask) {
            *f = if inside == 1 { changed(*f, added, replaced) } else { *f };
        }
    } else {
        for (f, (&added, &replaced)) in pixels {
            *f = changed(*f, added, replaced);
        }
    }
}
