//! From pixels to samples on the CPU.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::GREY;
use crate::device::padded::{PaddedPlane, Row, with_scratch};
use crate::device::simd::{WIDEST, load, store};
use crate::frame::PlaneRef;
use crate::ops::grid::Grid;
use crate::scene::Area;

pub(crate) fn gather(level: Level, grid: Grid, plane: PlaneRef<'_>, area: &Area, samples: &mut PaddedPlane) {
    samples.reshape(grid.size, 2).par_rows().for_each(|mut row| {
        with_scratch(grid.size[0].next_multiple_of(WIDEST) * grid.step[0] + WIDEST, |scratch| {
            dispatch!(level, simd => gather_row(simd, grid, plane, area, scratch, &mut row));
        });
    });
}

#[inline(always)]
fn gather_row<S: Simd>(
    simd: S,
    Grid { step, size }: Grid,
    plane: PlaneRef<'_>,
    area: &Area,
    [grey, totals, counts]: [&mut [f32]; 3],
    row: &mut Row<'_>,
) {
    let (width, top) = (plane.width(), row.y * step[1]);
    let (grey, bottom) = (&mut grey[..width], plane.height().min(top + step[1]));
    totals[width..].fill(0.0);
    plane.read_row(top, &mut totals[..width], 0.0);
    if let Some(mask) = area.mask_row(top) {
        counts[width..].fill(0.0);
        for ((total, count), &inside) in totals.iter_mut().zip(counts.iter_mut()).zip(mask) {
            (*total, *count) = (*total * f32::from(inside), inside.into());
        }
    }
    for y in top + 1..bottom {
        plane.read_row(y, grey, 0.0);
        let sums = totals.iter_mut().zip(&*grey);
        if let Some(mask) = area.mask_row(y) {
            for (((total, grey), count), &inside) in sums.zip(counts.iter_mut()).zip(mask) {
                (*total, *count) = (*total + grey * f32::from(inside), *count + f32::from(inside));
            }
        } else {
            sums.for_each(|(total, grey)| *total += grey);
        }
    }

    // The numbers of pixels stand where the flags will.
    let [means, insides] = row.lines(GREY);
    add_runs(simd, step[0], totals, means);
    if area.mask.is_some() {
        add_runs(simd, step[0], counts, insides);
    } else {
        insides.fill((step[0] * (bottom - top)) as f32);
        insides[size[0] - 1] = ((width - (size[0] - 1) * step[0]) * (bottom - top)) as f32;
    }
    let insides = &mut insides[..means.len()];
    for i in 0..means.len() / S::f32s::LEN {
        let count = load(simd, insides, i);
        store::<S>(load(simd, means, i) / count.max(1.0), means, i);
        store::<S>(count.min(1.0), insides, i);
    }
}

/// Adds up each run of `step` columns. It uses `columns` up.
#[inline(always)]
fn add_runs<S: Simd>(simd: S, mut step: usize, columns: &mut [f32], sums: &mut [f32]) {
    while step.is_multiple_of(2) {
        step /= 2;
        let columns = &mut columns[..2 * step * sums.len()];
        for i in 0..step * sums.len() / S::f32s::LEN {
            let (even, odd) = load(simd, columns, 2 * i).deinterleave(load(simd, columns, 2 * i + 1));
            store::<S>(even + odd, if step == 1 { sums } else { columns }, i);
        }
        if step == 1 {
            return;
        }
    }
    // The usual steps are constants, so that they vectorise.
    match step {
        1 => add_odd_runs(1, columns, sums),
        3 => add_odd_runs(3, columns, sums),
        5 => add_odd_runs(5, columns, sums),
        step => add_odd_runs(step, columns, sums),
    }
}

#[inline(always)]
fn add_odd_runs(step: usize, columns: &[f32], sums: &mut [f32]) {
    for (sum, run) in sums.iter_mut().zip(columns.chunks_exact(step)) {
        *sum = run.iter().sum();
    }
}
