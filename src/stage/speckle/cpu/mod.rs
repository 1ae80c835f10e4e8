//! `speckle` on the CPU.

mod cells;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use self::cells::Cells;
use super::{MOVED, NEW, Pasts, Settings, continuity};
use crate::device::cpu::Total;
use crate::device::sheet::{AROUND, Row, Sheet};
use crate::device::simd::{Each, load, store};
use crate::network::SPECKLE;
use crate::network::cpu::Layers;
use crate::stage::grid::cpu::{GREY, INSIDE, gather, scatter};
use crate::stage::{Call, CpuStage, CpuWork, Instance};

#[derive(Default)]
pub(super) struct Speckle {
    cells: Cells,
    layers: Layers,
    /// The samples and the result.
    now: [Sheet; 2],
    pasts: Pasts<[Sheet; 2]>,
    steadied: Sheet,
}

impl Instance for Speckle {}

impl CpuStage for Speckle {
    fn run(&mut self, call: &Call<'_>, work: &mut CpuWork<'_>) {
        let (level, plane) = (work.level, work.plane.view_mut());
        let settings = Settings::of(call);
        let (past, known) = self.pasts.recall(call, settings);
        let Some(settings @ Settings { grid, .. }) = settings else { return };
        let [samples, smooth] = &mut self.now;
        gather(level, grid, plane.view(), call.area, samples);
        let corrections = self.layers.run(level, &SPECKLE, self.cells.features(level, settings, samples));
        self.cells.correct(level, settings, samples, corrections, smooth);
        if known {
            let changes = |y| dispatch!(level, simd => changes(simd, settings.spread, &self.now, past, y));
            let sums = Total::of_pairs((0..grid.size[1]).into_par_iter().map(changes));
            let settings = Settings { temporal: settings.temporal * continuity(sums), ..settings };
            self.steadied.reshape(grid.size, 1).par_rows().for_each(|mut row| {
                dispatch!(level, simd => steady(simd, settings, &self.now, past, &mut row));
            });
            std::mem::swap(&mut self.now[1], &mut self.steadied);
        }
        scatter(level, grid, self.now.each_ref(), settings.blend, call.area, plane);
        if settings.temporal > 0.0 {
            std::mem::swap(&mut self.now, past);
        }
    }
}

/// A row's share of the sums for [`continuity`].
#[inline(always)]
fn changes<S: Simd>(simd: S, spread: f32, now: &[Sheet; 2], past: &[Sheet; 2], y: usize) -> [Total; 2] {
    let mut totals = [Total::default(); 2];
    for (which, full) in [(0, NEW * spread), (1, spread)] {
        let (now, past, mut sum) =
            (now[which].line(y, GREY), past[which].line(y, GREY), S::f32s::splat(simd, 0.0));
        for i in 0..now.len() / S::f32s::LEN {
            sum += (load(simd, now, i) - load(simd, past, i)).abs().min(full);
        }
        totals[which] = Total::from(sum.reduce_sum() / full);
    }
    totals
}

#[inline(always)]
fn steady<S: Simd>(simd: S, settings: Settings, now: &[Sheet; 2], past: &[Sheet; 2], row: &mut Row<'_>) {
    let y = row.y;
    let target = row.line(GREY);
    let len = target.len();
    let pairs =
        [0, 1].each(|i| AROUND.each(|by| [&now[i], &past[i]].each(|sheet| &sheet.moved(y, GREY, by)[..len])));
    let (inside, one) = (&now[0].line(y, INSIDE)[..len], S::f32s::splat(simd, 1.0));
    for i in 0..len / S::f32s::LEN {
        let mut nearby = [S::f32s::splat(simd, 0.0); 2];
        for which in 0..2 {
            for [now, past] in pairs[which] {
                nearby[which] += (load(simd, now, i) - load(simd, past, i)).abs();
            }
        }
        let u = load(simd, pairs[1][0][0], i);
        let change = u - load(simd, pairs[1][0][1], i);
        let new = (nearby[0] * (9.0 * NEW * settings.spread).recip()).min(1.0);
        // The floor keeps its powers from being denormal, which is slow.
        let moved =
            ((nearby[1] * (1.0 / 9.0)).max(change.abs()) * (MOVED * settings.spread).recip()).max(1e-3);
        let still = S::f32s::splat(simd, settings.temporal) / (moved * moved).mul_add(moved * moved, 1.0);
        store::<S>((u - (one - new * (one - still)) * change) * load(simd, inside, i), target, i);
    }
}
