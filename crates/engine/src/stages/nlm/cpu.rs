//! `nlm` on the CPU.
//!
//! For each offset, sums of squared differences slide down the columns, so a patch's height costs
//! nothing. Each pair of pixels is weighed once, for both. All the offsets of one height pass over
//! a row together, while it is in the cache.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use super::Settings;
use crate::device::cpu::band_rows;
use crate::device::padded::{PaddedPlane, with_scratch};
use crate::device::simd::{Aligned, WIDEST, load, store};
use crate::frame::PlaneMut;
use crate::ops::window::cpu::{RAISED, read_inside, write_inside};
use crate::scene::Area;
use crate::stage::{CpuStage, CpuWork, Instance, StageArgs};

/// Room for the widest search on either side of a line.
const SIDE: usize = 2 * WIDEST;
/// Only a difference with a pixel outside the region has a larger square.
const LARGEST_SQUARE: f32 = 255.0 * 255.0;

#[derive(Default)]
pub(super) struct Nlm {
    /// Whole levels, raised.
    levels: PaddedPlane,
    bands: Vec<Band>,
}

#[derive(Default)]
struct Band {
    /// A line of sums down the patch for each offset across.
    columns: Aligned,
    /// For each row and one more, which takes what belongs to other bands: the weighted
    /// differences, and the weights.
    sums: Aligned,
}

impl Instance for Nlm {}

impl CpuStage for Nlm {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        let Some(settings) = Settings::of(args) else { return };
        let (level, plane, area) = (work.level, work.plane.view(), args.area);
        let (size, rows) = ([plane.width(), plane.height()], band_rows(plane.width(), plane.height()));
        self.levels.reshape_with_margin(size, 1, settings.search + settings.patch + 1).par_rows().for_each(|mut row| {
            dispatch!(level, _simd => {
                let (y, line) = (row.y, row.line(0));
                read_inside(plane, area.mask_row(y), y, line, 0.5);
                line.iter_mut().for_each(|level| *level = if *level > 0.0 { level.floor() + RAISED } else { 0.0 });
            });
        });
        self.bands.resize_with(size[1].div_ceil(rows), Band::default);
        self.bands.par_iter_mut().zip(work.plane.par_bands(rows)).enumerate().for_each(|(index, (band, plane))| {
            let (rows, masked) = (index * rows..index * rows + plane.height(), area.mask.is_some());
            match settings.patch {
                0 => dispatch!(level, simd => band.search::<_, 0>(simd, settings, &self.levels, masked, rows.clone())),
                1 => dispatch!(level, simd => band.search::<_, 1>(simd, settings, &self.levels, masked, rows.clone())),
                2 => dispatch!(level, simd => band.search::<_, 2>(simd, settings, &self.levels, masked, rows.clone())),
                3 => dispatch!(level, simd => band.search::<_, 3>(simd, settings, &self.levels, masked, rows.clone())),
                4 => dispatch!(level, simd => band.search::<_, 4>(simd, settings, &self.levels, masked, rows.clone())),
                _ => dispatch!(level, simd => band.search::<_, 5>(simd, settings, &self.levels, masked, rows.clone())),
            }
            with_scratch(size[0], |scratch| dispatch!(level, _simd => band.finish(&self.levels, area, rows.start, plane, scratch)));
        });
    }
}

/// `CLEAR` promises that both pixels are inside the region.
#[inline(always)]
fn square<S: Simd, const CLEAR: bool>(simd: S, [own, other]: [&[f32]; 2], i: usize) -> S::f32s {
    let difference = load(simd, other, i) - load(simd, own, i);
    let square = difference * difference;
    if CLEAR { square } else { square.simd_le(LARGEST_SQUARE).select(square, S::f32s::splat(simd, 0.0)) }
}

#[inline(always)]
fn slide<S: Simd, const CLEAR: bool>(
    simd: S,
    [entering, leaving]: [[&[f32]; 2]; 2],
    vectors: Range<usize>,
    sums: &mut [f32],
) {
    for i in vectors.start..vectors.end.min(sums.len() / S::f32s::LEN) {
        let change = square::<S, CLEAR>(simd, entering, i) - square::<S, CLEAR>(simd, leaving, i);
        store::<S>(load(simd, sums, i) + change, sums, i);
    }
}

impl Band {
    #[inline(always)]
    fn search<S: Simd, const PATCH: usize>(
        &mut self,
        simd: S,
        settings: Settings,
        levels: &PaddedPlane,
        masked: bool,
        rows: Range<usize>,
    ) {
        let (search, patch, len) = (settings.search as isize, PATCH as isize, levels.line(0, 0).len());
        let (pitch, zero) = (len + 2 * SIDE, S::f32s::splat(simd, 0.0));
        self.sums.reset(2 * pitch * (rows.len() + 1), 0.0);
        for dy in 0..=search {
            self.columns.reset((2 * settings.search + 1) * pitch, 0.0);
            let first = rows.start.saturating_sub(dy as usize);
            for (y, dx) in itertools::iproduct!(first..rows.end, if dy == 0 { 1 } else { -search }..=search) {
                let pair = |down: isize| {
                    [&levels.moved(y, 0, [0, down])[..len], &levels.moved(y, 0, [dx, down + dy])[..len]]
                };
                let columns = &mut self.columns[(dx + search) as usize * pitch..][..pitch];
                let sums = &mut columns[SIDE..][..len];
                for down in (-patch - 1..patch).filter(|_| y == first) {
                    let entering = pair(down);
                    for i in 0..len / S::f32s::LEN {
                        store::<S>(load(simd, sums, i) + square::<S, false>(simd, entering, i), sums, i);
                    }
                }
                let (lines, [width, height]) = ([pair(patch), pair(-patch - 1)], levels.size());
                let clear = match !masked && y > PATCH && y + dy as usize + PATCH < height {
                    true => SIDE / S::f32s::LEN..width.saturating_sub(SIDE).max(SIDE) / S::f32s::LEN,
                    false => 0..0,
                };
                slide::<S, false>(simd, lines, 0..clear.start, sums);
                slide::<S, true>(simd, lines, clear.clone(), sums);
                slide::<S, false>(simd, lines, clear.end..len, sums);

                let place =
                    |y: usize| 2 * pitch * if rows.contains(&y) { y - rows.start } else { rows.len() } + SIDE;
                let (ours, theirs) = (place(y), place(y + dy as usize).wrapping_add_signed(dx));
                let (columns, [own, other]) = (&columns[SIDE - PATCH..][..len + 2 * PATCH], pair(0));
                assert!(ours.max(theirs) + pitch + len <= self.sums.len());
                let sums = self.sums.as_mut_ptr();
                for i in 0..len / S::f32s::LEN {
                    // In pairs, which halves the chain of additions that wait for each other.
                    let (x, mut distance) = (i * S::f32s::LEN, load(simd, &columns[2 * PATCH..][..len], i));
                    for tap in 0..PATCH {
                        distance += load(simd, &columns[2 * tap..][..len], i)
                            + load(simd, &columns[2 * tap + 1..][..len], i);
                    }
                    let (root, difference) = (
                        distance.mul_add(-settings.falloff, 1.0).max(0.0),
                        load(simd, other, i) - load(simd, own, i),
                    );
                    let weight = difference.abs().simd_lt(RAISED).select((root * root) * (root * root), zero);
                    let term = weight * difference;
                    for (at, value) in
                        [(ours, term), (ours + pitch, weight), (theirs, -term), (theirs + pitch, weight)]
                    {
                        // SAFETY: the assertion keeps it inside the sums, and only one slice lives at a time.
                        let sums = unsafe { std::slice::from_raw_parts_mut(sums.add(at + x), S::f32s::LEN) };
                        store::<S>(load(simd, sums, 0) + value, sums, 0);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn finish(
        &self,
        levels: &PaddedPlane,
        area: &Area,
        top: usize,
        mut plane: PlaneMut<'_>,
        [line, spare]: [&mut [f32]; 2],
    ) {
        let (width, pitch) = (plane.width(), line.len() + 2 * SIDE);
        for row in 0..plane.height() {
            let (totals, weights) = self.sums[2 * pitch * row + SIDE..].split_at(pitch);
            plane.read_row(row, &mut line[..width], 0.0);
            for (((grey, level), total), weight) in
                line.iter_mut().zip(levels.line(top + row, 0)).zip(totals).zip(weights)
            {
                *grey = level - RAISED + (total + *grey - (level - RAISED)) / (weight + 1.0);
            }
            write_inside(&mut plane, area.mask_row(top + row), row, line, spare);
        }
    }
}
