//! Speckle removal by a small convolutional network on the grid, fitted to simulated scans.
//! `reference` defines it; `docs/stages.md` explains it.

mod cpu;
mod cuda;
mod network;
mod reference;

use super::grid::{self, Blend, Grid};
use super::{Call, Param, Role, Slices, Stage};
use crate::frame::Rect;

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
        Param::number(
            "temporal",
            0.0..=1.0,
            0.0,
            "The weight of past frames where nothing has moved. It calms flicker, and keeps the stream on one lane.",
        ),
    ],
    role: Role::Filter,
    slices: Slices::Apart,
    needs_noise: |_| true,
    bytes_per_pixel: |_| 41,
    reference: reference::new,
    trials: &["", "!:strength=3:temporal=1", ":strength=0.4:texture=0"],
    cpu: || Box::<cpu::Speckle>::default(),
    cuda: |gpu| Ok(Box::new(cuda::Speckle::new(gpu)?)),
};

// In standard deviations of the noise. These mirror `kernels/speckle.cu`.
/// A sample whose surroundings changed by less than this since the last frame is in part a repeat.
const NEW: f32 = 0.15;
/// A result that differs from the past one by about this much has moved, and takes little from it.
const MOVED: f32 = 0.4;
/// Over the samples that are new, a mean change of the result from the first of these to the second
/// is more and more a cut, after which even faint things must not linger. Each change counts up to 1.
const CUT: [f32; 2] = [0.3, 0.42];

/// The share of `temporal` that applies, from the sums over all samples of how new each is, and
/// of its result's change.
fn continuity([new, change]: [f64; 2]) -> f32 {
    ((CUT[1] - (change / new.max(1.0)) as f32) / (CUT[1] - CUT[0])).clamp(0.0, 1.0)
}

#[derive(Clone, Copy)]
struct Settings {
    grid: Grid,
    blend: Blend,
    /// The noise's standard deviation in grey levels.
    spread: f32,
    /// Grey levels for each unit of the network's output.
    gain: f32,
    temporal: f32,
}

impl Settings {
    /// `None` when the stage would change nothing.
    fn of(call: &Call<'_>) -> Option<Self> {
        /// Between samples, in grains.
        const SPACING: f32 = 0.7;
        /// Less noise than this is rounding.
        const LEAST_SPREAD: f32 = 0.25;
        let [strength, texture, temporal] = call.numbers();
        let (spread, grain) = (call.scene.noise.spread, call.scene.noise.grain);
        let grid = Grid::new(call.area, grain.map(|grain| SPACING * grain * strength.max(1.0)));
        (strength > 0.0 && spread >= LEAST_SPREAD).then(|| Self {
            grid,
            blend: grid.blend(texture, spread),
            spread,
            gain: spread * strength.min(1.0),
            temporal,
        })
    }
}

/// What is remembered of the last frame, for each field.
#[derive(Default)]
struct Pasts<T>([(Option<(Rect, Grid)>, T); 2]);

impl<T> Pasts<T> {
    /// The memory for this call, and whether it holds the frame just before, on the same grid.
    fn recall(&mut self, call: &Call<'_>, settings: Option<Settings>) -> (&mut T, bool) {
        let (last, memory) = &mut self.0[call.area.rect.y % call.area.row_step];
        let place = settings
            .filter(|settings| settings.temporal > 0.0)
            .map(|settings| (call.area.rect, settings.grid));
        let same_place = std::mem::replace(last, place) == place;
        (memory, same_place && place.is_some() && call.scene.follows)
    }
}
