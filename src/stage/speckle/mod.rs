//! Speckle removal by a small convolutional network on the grid, fitted to simulated scans.
//! `reference` defines it; `docs/stages.md` explains it.

mod cpu;
mod cuda;
mod network;
mod reference;

use super::grid::{self, Blend, Grid};
use super::{Call, Param, Role, Slices, Stage, temporal};

pub(crate) static STAGE: Stage = Stage {
    name: "speckle",
    help: "Removes speckle, and keeps edges, points and faint fibres. It needs no setting.",
    params: &[
        Param::number(
            "strength",
            0.0..=4.0,
            1.0,
            "Below 1, removes only that share of the speckle. Above 1, takes coarser detail for speckle too, and costs less.",
        ),
        grid::texture(0.3),
        temporal::PARAM,
    ],
    role: Role::Filter,
    slices: Slices::Apart,
    needs_noise: |_| true,
    bytes_per_pixel: |values| 41 + temporal::bytes_per_pixel(values[2].or(0.0)),
    reference: reference::new,
    trials: &["", "!:strength=3:temporal=1", ":strength=0.4:texture=0"],
    cpu: || Box::<cpu::Speckle>::default(),
    cuda: |gpu| Ok(Box::new(cuda::Speckle::new(gpu)?)),
};

fn temporal_settings(call: &Call<'_>) -> temporal::Settings {
    let [_, _, weight] = call.numbers();
    temporal::Settings::new(weight, call.scene.noise)
}

#[derive(Clone, Copy)]
struct Settings {
    grid: Grid,
    blend: Blend,
    /// The noise's standard deviation in grey levels.
    spread: f32,
    /// Grey levels for each unit of the network's output.
    gain: f32,
}

impl Settings {
    /// `None` when the stage would change nothing.
    fn of(call: &Call<'_>) -> Option<Self> {
        /// Between samples, in grains.
        const SPACING: f32 = 0.7;
        /// Less noise than this is rounding.
        const LEAST_SPREAD: f32 = 0.25;
        let [strength, texture] = call.numbers();
        let (spread, grain) = (call.scene.noise.spread, call.scene.noise.grain);
        let grid = Grid::new(call.area, grain.map(|grain| SPACING * grain * strength.max(1.0)));
        (strength > 0.0 && spread >= LEAST_SPREAD).then(|| Self {
            grid,
            blend: grid.blend(texture, spread),
            spread,
            gain: spread * strength.min(1.0),
        })
    }
}
