//! The noise's strength from place to place on a grid, and the level around each place.
//!
//! Scanners bend their grey maps and compound unevenly, so the speckle's spread changes several times
//! over within one picture. A filter that goes by one spread takes bright speckle for detail.
//! `reference` defines it.

pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod reference;

// These mirror `kernels/local_noise.cuh` and `training/speckle/fit.py`.
/// Samples on the side of a block. Each block has one estimate, and places between them are interpolated.
pub(crate) const BLOCK: usize = 8;
/// The blocks to either side that count for the level, and for the noise. Their weights fall evenly.
const LEVEL_REACH: usize = 4;
const NOISE_REACH: usize = 1;
/// The noise is measured by a - b - c + d over a box with these corners, which are two grains apart.
const CORNERS: [[isize; 2]; 4] = [[-1, -1], [2, -1], [-1, 2], [2, 2]];
/// The standard deviation of Gaussian noise, for each unit of that difference's mean size.
const PER_DIFFERENCE: f32 = 0.625;
/// A box counts in full if all its corners have this level. Black holds no noise.
const LIT: f32 = 4.0;
/// A box counts for at most this many times the picture's spread, since more is an edge.
const EDGE: f32 = 4.5;
/// The picture's spread has the weight of this many boxes.
const PRIOR_WEIGHT: f32 = 16.0;

/// What is known of the noise beforehand, in grey levels.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Prior {
    /// The whole picture's standard deviation.
    pub spread: f32,
    /// The least and the most that it can be in one place.
    limits: [f32; 2],
}

impl Prior {
    pub fn measured(spread: f32) -> Self {
        Self { spread, limits: [0.35 * spread, 2.5 * spread] }
    }

    /// The same everywhere.
    pub fn given(spread: f32) -> Self {
        Self { spread, limits: [spread; 2] }
    }

    /// The least spread to judge detail by. Dark speckle has little of it, but rare peaks that are high.
    pub fn least_for_detail(self) -> f32 {
        0.7 * self.spread
    }

    /// From the weighted sum of the boxes' estimates, and of their weights.
    #[inline(always)]
    fn updated(self, total: f32, weight: f32) -> f32 {
        ((total + PRIOR_WEIGHT * self.spread) / (weight + PRIOR_WEIGHT))
            .max(self.limits[0])
            .min(self.limits[1])
    }
}

fn blocks(samples: [usize; 2]) -> [usize; 2] {
    samples.map(|side| side.div_ceil(BLOCK))
}
