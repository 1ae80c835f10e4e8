//! `tv` on the CPU.

use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};
use rayon::prelude::*;

use super::flow::cpu::Flow;
use super::{EVEN_SPREAD, MID_GREY, Settings, temporal_settings};
use crate::device::padded::{PaddedPlane, Row};
use crate::device::simd::{load, store};
use crate::frame::{Format, Plane, Rect};
use crate::ops::detail::cpu::Detail;
use crate::ops::grid::cpu::{GREY, INSIDE, gather, scatter};
use crate::ops::local_noise::cpu::{LEVEL, LocalNoise, Map, SPREAD};
use crate::ops::local_noise::{BLOCK, Prior};
use crate::ops::temporal::cpu::Temporal;
use crate::scene::Area;
use crate::stage::{CpuStage, CpuWork, Instance, StageArgs};

#[derive(Default)]
pub(super) struct Tv {
    temporal: Temporal,
    flow: Flow,
    samples: PaddedPlane,
    smooth: PaddedPlane,
    noise: LocalNoise,
    map: Map<BLOCK>,
    detail: Detail,
    /// The region on the grid.
    mask: Arc<[u8]>,
}

impl Instance for Tv {}

impl CpuStage for Tv {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        self.temporal.run(args.area, temporal_settings(args), work.level, work.plane.view_mut());
        let (level, plane) = (work.level, work.plane.view_mut());
        let Some(settings) = Settings::of(args) else { return };
        let Some((grid, prior, detail)) = settings.grid else {
            return self.flow.run(settings.flow, level, args.area, plane);
        };
        gather(level, grid, plane.view(), args.area, &mut self.samples);
        let area = self.area_on_grid(args.area.mask.is_some());
        let (samples, [width, height]) = (&self.samples, grid.size);
        self.noise.measure(level, samples, prior);
        let map = self.map.fill(level, &self.noise, width);
        (self.smooth.reshape(grid.size, 1).par_rows()).for_each(
            |mut row| dispatch!(level, simd => scale::<_, false>(simd, samples, map, prior, &mut row)),
        );
        let (stride, format) =
            (self.smooth.pitch() * 4, Format { width, height, ..plane.format().as_floats() });
        let smooth = Plane::new(bytemuck::cast_slice_mut(self.smooth.floats_mut()), stride, format);
        self.flow.run(settings.flow, level, &area, smooth.expect("a padded plane holds its rows"));
        (self.smooth.par_rows()).for_each(
            |mut row| dispatch!(level, simd => scale::<_, true>(simd, samples, map, prior, &mut row)),
        );
        scatter(level, grid, self.detail.run(level, detail, [samples, &self.smooth], map), args.area, plane);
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

/// Makes the flow's input, or takes its result `BACK` to grey levels.
#[inline(always)]
fn scale<S: Simd, const BACK: bool>(
    simd: S,
    samples: &PaddedPlane,
    map: &Map<BLOCK>,
    prior: Prior,
    row: &mut Row<'_>,
) {
    let (levels, spreads) = (map.line(row.y, LEVEL), map.line(row.y, SPREAD));
    let (grey, inside) = (samples.line(row.y, GREY), samples.line(row.y, INSIDE));
    let target = row.line(GREY);
    for i in 0..target.len() / S::f32s::LEN {
        let (grey, unit) =
            (load(simd, grey, i), spreads.load(simd, i).max(prior.least_for_detail()) * EVEN_SPREAD.recip());
        let scaled = ((grey - levels.load(simd, i)) / unit + MID_GREY).max(1.0).min(255.0);
        let result = if BACK { (load(simd, target, i) - scaled).mul_add(unit, grey) } else { scaled };
        store::<S>(result * load(simd, inside, i), target, i);
    }
}
