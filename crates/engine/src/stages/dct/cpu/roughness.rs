//! The roughness of each cell of a plane.

use fearless_simd::{Level, dispatch};
use itertools::izip;
use rayon::prelude::*;

use crate::device::cpu::band_rows;
use crate::device::padded::with_scratch;
use crate::frame::PlaneRef;
use crate::scene::Area;
use crate::stages::dct::CELL;

/// Fills `cells`, row after row, for boxes whose corners are `lag` apart.
pub(super) fn measure(level: Level, plane: PlaneRef<'_>, area: &Area, lag: usize, cells: &mut Vec<f32>) {
    let (width, height) = (plane.width(), plane.height());
    cells.resize(width.div_ceil(CELL) * height.div_ceil(CELL), 0.0);
    let rows = cells.par_chunks_mut(width.div_ceil(CELL)).with_min_len(band_rows(width, height) / (2 * CELL));
    rows.enumerate().for_each(|(index, cells)| {
        with_scratch(width, |[upper, lower, sums]| {
            dispatch!(level, _simd => {
                sums.fill(0.0);
                for y in index * CELL..height.saturating_sub(lag).min((index + 1) * CELL) {
                    read(plane, area, y, upper);
                    read(plane, area, y + lag, lower);
                    let right = lag.min(width)..width;
                    for (sum, a, b, c, d) in izip!(&mut *sums, &*upper, &upper[right.clone()], &*lower, &lower[right]) {
                        let square = ((a - b) - (c - d)) * ((a - b) - (c - d));
                        *sum += if square.is_nan() { 0.0 } else { square };
                    }
                }
                for (cell, sums) in cells.iter_mut().zip(sums.as_chunks::<CELL>().0) {
                    *cell = sums.iter().sum();
                }
            });
        });
    });
}

/// Row `y`'s grey levels, and no number outside the region.
#[inline(always)]
pub(super) fn read(plane: PlaneRef<'_>, area: &Area, y: usize, line: &mut [f32]) {
    plane.read_row(y, &mut line[..plane.width()], 0.0);
    for (level, &inside) in line.iter_mut().zip(area.mask_row(y).unwrap_or_default()) {
        *level = if inside == 1 { *level } else { f32::NAN };
    }
}
