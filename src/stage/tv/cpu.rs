//! `tv` on the CPU.

use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use super::flow::cpu::Flow;
use super::{EVEN_OUT, RESTORE, RING, STANDS_OUT, Settings, temporal_settings};
use crate::device::sheet::{AROUND, Row, Sheet};
use crate::device::simd::{Each, load, store};
use crate::frame::{Format, Plane, Rect};
use crate::scene::Area;
use crate::stage::grid::cpu::{GREY, INSIDE, gather, scatter};
use crate::stage::temporal::cpu::Temporal;
use crate::stage::{Call, CpuStage, CpuWork, Instance};

#[derive(Default)]
pub(super) struct Tv {
    temporal: Temporal,
    flow: Flow,
    samples: Sheet,
    smooth: Sheet,
    restored: Sheet,
    /// The region on the grid.
    mask: Arc<[u8]>,
}

impl Instance for Tv {}

impl CpuStage for Tv {
    fn run(&mut self, call: &Call<'_>, work: &mut CpuWork<'_>) {
        self.temporal.run(call, temporal_settings(call), work.level, work.plane.view_mut());
        let (level, plane) = (work.level, work.plane.view_mut());
        let Some(settings) = Settings::of(call) else { return };
        let Some((grid, blend)) = settings.grid else {
            return self.flow.run(settings.flow, level, call.area, plane);
        };
        gather(level, grid, plane.view(), call.area, &mut self.samples);
        let area = self.area_on_grid(call.area.mask.is_some());
        let (samples, [width, height]) = (&self.samples, grid.size);
        (self.smooth.reshape(grid.size, 1).par_rows()).for_each(|mut row| {
            let grey = samples.line(row.y, GREY);
            row.line(GREY).copy_from_slice(grey);
        });
        let (stride, format) =
            (self.smooth.pitch() * 4, Format { width, height, ..plane.format().as_floats() });
        let smooth = Plane::new(bytemuck::cast_slice_mut(self.smooth.floats_mut()), stride, format);
        self.flow.run(settings.flow, level, &area, smooth.expect("a sheet holds its rows"));

        let mut smooth = &self.smooth;
        if grid.is_coarse() {
            self.restored.reshape(grid.size, 1).par_rows().for_each(|mut row| {
                dispatch!(level, simd => restore(simd, samples, smooth, settings.spread, &mut row));
            });
            smooth = &self.restored;
        }
        scatter(level, grid, [samples, smooth], blend, call.area, plane);
    }
}

impl Tv {
    fn area_on_grid(&mut self, masked: bool) -> Area {
        let [width, height] = self.samples.size();
        let mut area = Area { rect: Rect { x: 0, y: 0, width, height }, row_step: 1, mask: None };
        if masked {
            if self.mask.len() != area.mask_pitch() * height {
                self.mask = vec![0; area.mask_pitch() * height].into();
            }
            for (y, bytes) in Arc::make_mut(&mut self.mask).chunks_mut(area.mask_pitch()).enumerate() {
                bytes
                    .iter_mut()
                    .zip(self.samples.line(y, INSIDE))
                    .for_each(|(byte, &inside)| *byte = (inside > 0.0).into());
            }
            area.mask = Some(self.mask.clone());
        }
        area
    }
}

#[inline(always)]
fn restore<S: Simd>(simd: S, samples: &Sheet, smooth: &Sheet, spread: f32, row: &mut Row<'_>) {
    let y = row.y;
    let target = row.line(GREY);
    let len = target.len();
    let ring = RING.each(|by| [&smooth.moved(y, GREY, by)[..len], &samples.moved(y, INSIDE, by)[..len]]);
    let around = AROUND.each(|by| [&samples.moved(y, GREY, by)[..len], &smooth.moved(y, GREY, by)[..len]]);
    let (inside, zero) = (&samples.line(y, INSIDE)[..len], S::f32s::splat(simd, 0.0));
    for i in 0..len / S::f32s::LEN {
        let u = load(simd, around[0][1], i);
        let (mut steps, mut small, mut removed) = (zero, zero, zero);
        for [other, inside] in ring {
            let step = (load(simd, other, i) - u) * load(simd, inside, i);
            steps += step;
            small += step * step.abs().mul_add(-spread.recip(), 1.0).max(0.0);
        }
        for ([before, after], [dx, dy]) in around.into_iter().zip(AROUND) {
            let weight = RESTORE * ((2 - dx.abs()) * (2 - dy.abs())) as f32 / 16.0;
            removed = (load(simd, before, i) - load(simd, after, i)).mul_add(weight, removed);
        }
        let stands_out = (steps.abs() * (4.0 * spread * STANDS_OUT).recip()).min(1.0);
        let level = stands_out.mul_add(removed, small.mul_add(EVEN_OUT / 4.0, u));
        store::<S>(level * load(simd, inside, i), target, i);
    }
}
