//! A grid with about one sample for each grain of speckle, and the way to it and back.
//!
//! Speckle is correlated over several pixels, which a small stencil takes for detail. On the grid
//! it is nearly white, and there is less of it to filter.

pub(super) mod cpu;
pub(super) mod cuda;
pub(super) mod reference;

use super::Param;
use crate::scene::Area;

/// Speckle is rarely this many standard deviations above its mean. Needles and calipers are.
const BRIGHT: f32 = 3.0;

pub(super) const fn texture(default: f64) -> Param {
    Param::number(
        "texture",
        0.0..=1.0,
        default,
        "The share of the input that is blended back. 0 is the smoothest, and looks waxy.",
    )
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Grid {
    /// Pixels for each sample, across and down.
    pub step: [usize; 2],
    /// In samples.
    pub size: [usize; 2],
}

impl Grid {
    /// The whole steps that are nearest in ratio to `spacing`.
    pub fn new(area: &Area, spacing: [f32; 2]) -> Self {
        let step = spacing.map(|spacing| (spacing.hypot(0.5) + 0.5) as usize);
        Self { step, size: [area.rect.width.div_ceil(step[0]), area.rect.height.div_ceil(step[1])] }
    }

    pub fn is_coarse(self) -> bool {
        self.step != [1, 1]
    }

    /// `spread` is the noise's standard deviation.
    pub fn blend(self, texture: f32, spread: f32) -> Blend {
        Blend { texture, per_spread: if self.is_coarse() { spread.recip() } else { 0.0 } }
    }
}

/// How much of the input stays in the result: `texture`, or all of a pixel that is too bright for
/// speckle, since the grid would blur it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Blend {
    texture: f32,
    per_spread: f32,
}
