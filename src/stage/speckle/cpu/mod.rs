//! `speckle` on the CPU.

mod cells;

use self::cells::Cells;
use super::{Settings, temporal_settings};
use crate::device::sheet::Sheet;
use crate::network::SPECKLE;
use crate::network::cpu::Layers;
use crate::stage::grid::cpu::{gather, scatter};
use crate::stage::temporal::cpu::Temporal;
use crate::stage::{Call, CpuStage, CpuWork, Instance};

#[derive(Default)]
pub(super) struct Speckle {
    cells: Cells,
    layers: Layers,
    /// The samples and the result.
    now: [Sheet; 2],
    temporal: Temporal,
}

impl Instance for Speckle {}

impl CpuStage for Speckle {
    fn run(&mut self, call: &Call<'_>, work: &mut CpuWork<'_>) {
        self.temporal.run(call, temporal_settings(call), work.level, work.plane.view_mut());
        let (level, plane) = (work.level, work.plane.view_mut());
        let Some(settings @ Settings { grid, .. }) = Settings::of(call) else { return };
        let [samples, smooth] = &mut self.now;
        gather(level, grid, plane.view(), call.area, samples);
        let corrections = self.layers.run(level, &SPECKLE, self.cells.features(level, settings, samples));
        self.cells.correct(level, settings, samples, corrections, smooth);
        scatter(level, grid, self.now.each_ref(), settings.blend, call.area, plane);
    }
}
