//! Speckle removal by a small convolutional network on the grid, fitted to scans with simulated speckle.
//! `reference` defines it; `docs/stages.md` explains it.

mod cpu;
mod cuda;
mod network;
mod reference;

use crate::ops::grid::Grid;
use crate::ops::local_noise::Prior;
use crate::ops::{detail, temporal};
use crate::stage::{Needs, Param, Params, Role, Slices, Stage, StageArgs, params};

params! {
    /// Removes speckle, and keeps edges, points and faint fibres. It needs no setting.
    Speckle {
        /// Below 1, removes only that fraction of the speckle. Above 1, also removes coarser detail, and is
        /// faster.
        strength: f32 = Param::number(0.0..=4.0, 1.0),
        /// The fraction of the input that is blended back in uniform tissue, and six times as much at
        /// borders and points. 0 is smoothest, but looks waxy.
        texture: f32 = Param::number(0.0..=1.0, 0.3),
        /// The weight of earlier frames in a motion-compensated average. It reduces flicker, and limits the
        /// stream to one lane.
        temporal: f32 = Param::number(0.0..=1.0, 0.0),
        /// Makes long borders steeper, with no halo, and leaves speckle and points as they are.
        sharpen: f32 = Param::number(0.0..=1.0, 0.0),
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "speckle",
    help: Speckle::HELP,
    params: Speckle::PARAMS,
    role: Role::Filter,
    slices: Slices::Merged,
    needs: |values| {
        Needs { noise: true, ..Needs::new(40.0, 68) }.with_temporal(Speckle::from_values(values).temporal)
    },
    reference: reference::new,
    trials: &[":sharpen=0.3", "!:strength=3:temporal=1", ":strength=0.4:texture=0"],
    cpu: || Box::<cpu::Speckle>::default(),
    cuda: |gpu| Ok(Box::new(cuda::Speckle::new(gpu)?)),
};

fn temporal_settings(args: &StageArgs<'_>) -> temporal::Settings {
    temporal::Settings::new(args.params::<Speckle>().temporal, args.scene)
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
    fn of(args: &StageArgs<'_>) -> Option<Self> {
        /// Less noise than this is rounding.
        const LEAST_SPREAD: f32 = 0.25;
        let Speckle { strength, texture, sharpen, .. } = args.params();
        let (spread, grain) = (args.scene.noise.spread, args.scene.noise.grain);
        let grid = Grid::new(args.area, grain.map(|grain| Grid::SPACING * grain * strength.max(1.0)));
        let prior = Prior::measured(spread);
        (strength > 0.0 && spread >= LEAST_SPREAD).then(|| Self {
            grid,
            prior,
            detail: detail::Settings::new(texture, sharpen, 0.0, prior),
            gain: spread * strength.min(1.0),
        })
    }
}
