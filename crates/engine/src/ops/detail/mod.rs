//! What follows the smoothing on a grid: it keeps the input's own detail on borders and points, and
//! sharpens along borders. `reference` defines it.
//!
//! Both go by the structure tensor of the smoothed samples, in which even tissue is flat. The input
//! cannot tell: its speckle is as steep as any border.

pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod reference;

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

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Settings {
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
