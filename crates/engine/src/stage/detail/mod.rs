//! What follows the smoothing on a grid: it keeps the input's own detail on borders and points, and
//! sharpens along borders. `reference` defines it.
//!
//! Both go by the structure tensor of the smoothed samples, in which even tissue is flat. The input
//! cannot tell: its speckle is as steep as any border.

pub(super) mod cpu;
pub(super) mod cuda;
pub(super) mod reference;

use super::Param;
use super::local_noise::Prior;

// These mirror `kernels/detail.cu`.
/// A gradient is taken less this share of the one between the samples `FAR` to either side, so that
/// a long slope counts for less than a border.
const SLOPE: f32 = 0.5;
const FAR: isize = 3;
/// Smooths the tensor, across and down.
const WINDOW: [f32; 5] = [1.0 / 16.0, 4.0 / 16.0, 6.0 / 16.0, 4.0 / 16.0, 1.0 / 16.0];
/// The share of a place's strength that comes from gradients with one direction. A peak of speckle has all.
const ALIGNED: f32 = 0.75;
/// In spreads of the noise for each sample: from the first strength to the second, detail is kept more and more.
const STRONG: [f32; 2] = [0.37, 0.78];
/// A gradient much under this, in the same unit, is not sharpened.
const WEAK: f32 = 0.15;

pub(super) const fn texture(default: f64) -> Param {
    Param::number(
        "texture",
        0.0..=1.0,
        default,
        "The share of the input that is blended back in even tissue. Borders and points get six times as much. 0 is the smoothest, and looks waxy.",
    )
}

pub(super) const SHARPEN: Param = Param::number(
    "sharpen",
    0.0..=1.0,
    0.0,
    "Makes long borders steeper, with no halo, and leaves speckle and points as they are.",
);

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Settings {
    texture: f32,
    /// The share that detail gets back on top of `texture`.
    extra: f32,
    sharpen: f32,
    /// The gain with which detail gets back the local mean of what the smoothing took from it.
    restore: f32,
    least_spread: f32,
}

impl Settings {
    pub fn new(texture: f32, sharpen: f32, restore: f32, prior: Prior) -> Self {
        let extra = (5.0 * texture).min(1.0 - texture);
        Self { texture, extra, sharpen, restore, least_spread: prior.least_for_detail() }
    }
}
