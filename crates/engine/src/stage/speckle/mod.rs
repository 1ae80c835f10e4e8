//! Speckle removal by a small convolutional network on the grid, fitted to scans with simulated speckle.
//! `reference` defines it; `docs/stages.md` explains it.

mod cpu;
mod cuda;
mod network;
mod reference;

use super::grid::Grid;
use super::local_noise::Prior;
use super::{Call, Param, Role, Slices, Stage, detail, temporal};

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
        detail::texture(0.3),
        temporal::PARAM,
        detail::SHARPEN,
    ],
    role: Role::Filter,
    slices: Slices::Apart,
    needs_noise: |_| true,
    bytes_per_pixel: |values| 68 + temporal::bytes_per_pixel(values[2].or(0.0)),
    reference: reference::new,
    trials: &[":sharpen=0.3", "!:strength=3:temporal=1", ":strength=0.4:texture=0"],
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
    prior: Prior,
    detail: detail::Settings,
    /// Grey levels for each unit of the network's output.
    gain: f32,
}

impl Settings {
    /// `None` when the stage would change nothing.
    fn of(call: &Call<'_>) -> Option<Self> {
        /// Less noise than this is rounding.
        const LEAST_SPREAD: f32 = 0.25;
        let [strength, texture, _, sharpen] = call.numbers();
        let (spread, grain) = (call.scene.noise.spread, call.scene.noise.grain);
        let grid = Grid::new(call.area, grain.map(|grain| Grid::SPACING * grain * strength.max(1.0)));
        let prior = Prior::measured(spread);
        (strength > 0.0 && spread >= LEAST_SPREAD).then(|| Self {
            grid,
            prior,
            detail: detail::Settings::new(texture, sharpen, 0.0, prior),
            gain: spread * strength.min(1.0),
        })
    }
}
