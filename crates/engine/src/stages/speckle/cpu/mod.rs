//! `speckle` on the CPU.

mod cells;
mod ripple;

use self::cells::Cells;
use super::{Settings, temporal_settings};
use crate::device::padded::PaddedPlane;
use crate::device::ring::Span;
use crate::network::SPECKLE;
use crate::network::cpu::Layers;
use crate::ops::detail::cpu::{Detail, Smoothed};
use crate::ops::grid::cpu::{GREY, gather};
use crate::ops::local_noise::BLOCK;
use crate::ops::local_noise::cpu::{LocalNoise, Map};
use crate::ops::temporal::cpu::Temporal;
use crate::stage::{CpuStage, CpuWork, Instance, StageArgs};

#[derive(Default)]
pub(super) struct Speckle {
    cells: Cells,
    layers: Layers,
    samples: PaddedPlane,
    smooth: PaddedPlane,
    spare: PaddedPlane,
    noise: LocalNoise,
    map: Map<BLOCK>,
    detail: Detail,
    temporal: Temporal,
}

impl Instance for Speckle {}

impl CpuStage for Speckle {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        self.temporal.run(args.area, temporal_settings(args), work.level, work.plane.view_mut());
        let (level, plane) = (work.level, work.plane.view_mut());
        let Some(settings @ Settings { grid, .. }) = Settings::of(args) else { return };
        let Self { cells, layers, samples, smooth, spare, noise, map, detail, .. } = self;
        gather(level, grid, plane.view(), args.area, samples);
        noise.measure(level, samples, settings.prior);
        let corrections = layers.run(level, &SPECKLE, cells.features(level, settings, samples, noise));
        cells.correct(level, settings, samples, corrections, smooth);
        ripple::remove(level, samples, smooth, spare);
        let read = |(): &mut (), y, span: Span, line: &mut [f32]| {
            line.copy_from_slice(span.cut(smooth.padded(y, GREY, 0), 0))
        };
        let smoothed = Smoothed { grid, samples, noise: map.fill(level, noise, grid.size[0]) };
        detail.run(level, settings.detail, smoothed, &read, args.area, plane);
    }
}
