//! Shrinkage of overlapping 8x8 DCT blocks (Yu and Sapiro, 2011), after a running mean over past frames.
//!
//! Each block gives up a share of every coefficient, and each pixel loses a weighted mean of what its
//! 16 blocks gave up. The share is continuous in the pixels, so that the devices agree.

mod cpu;
mod cuda;
mod reference;

use crate::ops::temporal;
use crate::scene::BLOCK;
use crate::stage::{Needs, Param, Params, Role, Slices, Stage, StageArgs, params};

params! {
    /// Removes the noise of ordinary video from luma and chroma. It needs no setting, and looks for no scan
    /// area.
    Dct {
        /// Multiplies the estimated noise level. Higher values remove more noise, and more fine texture.
        strength: f32 = Param::number(0.0..=4.0, 1.0),
        /// The weight of earlier frames in a motion-compensated average. It removes far more noise, and
        /// limits the stream to one lane.
        temporal: f32 = Param::number(0.0..=1.0, 0.0),
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "dct",
    help: Dct::HELP,
    params: Dct::PARAMS,
    role: Role::VideoFilter,
    slices: Slices::Apart,
    needs: |values| {
        let luma = Needs::new(40.0, 4).with_temporal(Dct::from_values(values).temporal);
        // Most video has half as much chroma as luma.
        Needs { cost: 1.5 * luma.cost, bytes_per_pixel: 2 * luma.bytes_per_pixel, ..luma }
    },
    reference: reference::new,
    trials: &["", ":temporal=0.8", ":strength=0", ":strength=4"],
    cpu: || Box::<cpu::Dct>::default(),
    cuda: |gpu| Ok(Box::new(cuda::Dct::new(gpu)?)),
};

// These mirror `kernels/dct.cu`.
/// Blocks start at every second pixel, from this far before the plane, which is mirrored there.
const APRON: usize = BLOCK - 2;
/// A block's weight at each of its pixels, across and down. The four that meet in a pixel sum to 1.
const WINDOW: [f32; BLOCK] = [0.143, 0.241, 0.295, 0.321, 0.321, 0.295, 0.241, 0.143];
/// Roughness is the sum of (a - b - c + d)² over the corners of the boxes that start in a square cell.
const CELL: usize = 8;
/// The sides of those boxes: for a measure of noise, and for one of texture.
const FINE: usize = 1;
const COARSE: usize = 6;

/// Mirrors `Shrinkage` in `kernels/dct.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Shrinkage {
    /// For each band, 1 / t², where t is the coefficient that loses half.
    sharpness: [f32; 3],
    /// The fine and the coarse roughness that the noise alone gives four cells.
    noise_roughness: [f32; 2],
    /// The least share of the noise's variance that the running mean can leave.
    least_left: f32,
}

impl Shrinkage {
    /// `None` when there is no noise to remove.
    fn of(args: &StageArgs<'_>) -> Option<Self> {
        /// In standard deviations.
        const THRESHOLD: f32 = 2.85;
        let (Dct { strength, temporal: weight }, spreads @ [low, _, high]) =
            (args.params(), args.scene.spectrum.0);
        (strength > 0.0 && spreads != [0.0; 3]).then(|| Self {
            sharpness: spreads.map(|spread| (THRESHOLD * strength * spread).max(1e-3).powi(-2)),
            noise_roughness: [high, low]
                .map(|spread| (4 * CELL * CELL) as f32 * (2.0 * spread.max(0.1)).powi(2)),
            least_left: ((1.0 - weight) / (1.0 + weight)).max(0.05),
        })
    }

    /// The share of the noise's variance to reckon with in a block. It is given the fine roughness of the
    /// four nearest cells before and after the running mean, and the coarse one after.
    #[inline(always)]
    fn left(self, [before, after, coarse]: [f32; 3]) -> f32 {
        /// Room for chance in the roughness of pure noise.
        const MARGIN: f32 = 1.2;
        /// Texture with this share of the noise's variance is half believed.
        const FAINT: f32 = 0.12;
        let removed = (before - after) / (before.min(MARGIN * self.noise_roughness[0]) + 1.0);
        let left = 1.0 - (1.0 - self.least_left) * removed.clamp(0.0, 1.0);
        // The mean lets the strongest peaks of noise through, as it would a small thing that moves. They
        // would show as specks where there is no texture, so there the whole noise is reckoned with.
        let texture = (coarse / self.noise_roughness[1] - left).max(0.0) / FAINT;
        left + (1.0 - left) / (1.0 + texture * texture)
    }
}

fn temporal_settings(args: &StageArgs<'_>) -> temporal::Settings {
    /// The mean allows for speckle, whose level varies over the picture. Video keeps more detail with less.
    const CAUTION: f32 = 0.9;
    let Dct { strength, temporal: weight } = args.params();
    let spread = CAUTION * strength * args.scene.spectrum.0[1];
    temporal::Settings { weight, spread, grain: [1.0; 2], follows: args.scene.follows }
}

/// The pixel that stands at `place` in a line of `len` that is mirrored, again and again, at its ends.
#[inline(always)]
fn mirrored(place: isize, len: usize) -> usize {
    let place = place.rem_euclid(2 * len as isize) as usize;
    place.min(2 * len - 1 - place)
}

/// The two of `cells` in a line that are nearest to the middle of block number `block`.
#[inline(always)]
fn nearest_cells(block: usize, cells: usize) -> [usize; 2] {
    let after = (block + 1) / (CELL / 2);
    [after.saturating_sub(1).min(cells - 1), after.min(cells - 1)]
}
