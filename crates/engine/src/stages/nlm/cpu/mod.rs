//! `nlm` on the CPU.
//!
//! Each lane of a vector has its own strip of columns, so the next vector holds each pixel's right-hand
//! neighbour. No load or store is then unaligned, and a patch's sum slides across as well as down.

mod search;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use self::search::Band;
use super::Settings;
use crate::device::cpu::band_rows;
use crate::device::padded::{PaddedPlane, with_scratch};
use crate::frame::PlaneMut;
use crate::ops::window::cpu::{RAISED, read_inside, write_inside};
use crate::scene::Area;
use crate::stage::{CpuStage, CpuWork, Instance, StageArgs};

#[derive(Default)]
pub(super) struct Nlm {
    /// Whole levels, raised, in strips.
    levels: PaddedPlane,
    bands: Vec<Band>,
}

/// How a row is dealt to the lanes.
#[derive(Clone, Copy)]
struct Strips {
    lanes: usize,
    /// The columns of one strip.
    width: usize,
    /// It repeats this many of its neighbours' on either side.
    margin: usize,
    /// In pixels.
    size: [usize; 2],
}

impl Strips {
    #[inline(always)]
    fn new<S: Simd>(_simd: S, size: [usize; 2], settings: Settings) -> Self {
        let lanes = S::f32s::LEN;
        Self { lanes, width: size[0].div_ceil(lanes), margin: settings.search + settings.patch, size }
    }

    /// The vectors of one row.
    #[inline(always)]
    fn len(self) -> usize {
        self.width + 2 * self.margin
    }

    /// The floats of a row in plain order, with the outer strips' margins.
    fn plain_len(self) -> usize {
        self.width * self.lanes + 2 * self.margin
    }
}

impl Instance for Nlm {}

impl CpuStage for Nlm {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        let Some(settings) = Settings::of(args) else { return };
        let (level, plane, area) = (work.level, work.plane.view(), args.area);
        let (size, rows) = ([plane.width(), plane.height()], band_rows(plane.width(), plane.height()));
        let strips = dispatch!(level, simd => Strips::new(simd, size, settings));
        let levels =
            self.levels.reshape_with_margin([strips.len() * strips.lanes, size[1]], 1, strips.margin + 1);
        levels.par_rows().for_each(|mut row| {
            with_scratch(strips.plain_len(), |[line]| {
                line.fill(0.0);
                dispatch!(level, _simd => {
                    read_inside(plane, area.mask_row(row.y), row.y, &mut line[strips.margin..], 0.5);
                    line.iter_mut().for_each(|level| *level = if *level > 0.0 { level.floor() + RAISED } else { 0.0 });
                });
                for (x, vector) in row.line(0).chunks_exact_mut(strips.lanes).take(strips.len()).enumerate() {
                    vector.iter_mut().enumerate().for_each(|(lane, level)| *level = line[lane * strips.width + x]);
                }
            });
        });
        self.bands.resize_with(size[1].div_ceil(rows), Band::default);
        self.bands.par_iter_mut().zip(work.plane.par_bands(rows)).enumerate().for_each(|(index, (band, plane))| {
            let (top, masked) = (index * rows, area.mask.is_some());
            dispatch!(level, simd => band.search(simd, settings, strips, &self.levels, masked, top..top + plane.height()));
            with_scratch(strips.plain_len(), |scratch| dispatch!(level, _simd => finish(band, strips, area, top, plane, scratch)));
        });
    }
}

#[inline(always)]
fn finish(
    band: &Band,
    strips: Strips,
    area: &Area,
    top: usize,
    mut plane: PlaneMut<'_>,
    [line, spare, totals, weights]: [&mut [f32]; 4],
) {
    let width = plane.width();
    for row in 0..plane.height() {
        // What a strip found for the pixels in its margins is added to theirs.
        for (strip_sums, sums) in band.sums(strips, row).into_iter().zip([&mut *totals, &mut *weights]) {
            sums.fill(0.0);
            for (x, vector) in strip_sums.chunks_exact(strips.lanes).enumerate() {
                vector.iter().enumerate().for_each(|(lane, sum)| sums[lane * strips.width + x] += sum);
            }
        }
        plane.read_row(row, &mut line[..width], 0.0);
        for ((grey, total), weight) in
            line[..width].iter_mut().zip(&totals[strips.margin..]).zip(&weights[strips.margin..])
        {
            let level = (*grey + 0.5).floor();
            *grey = level + (total + *grey - level) / (weight + 1.0);
        }
        write_inside(&mut plane, area.mask_row(top + row), row, line, spare);
    }
}
