//! A grid with about one sample for each grain of speckle, and the way to it and back.
//!
//! Speckle is correlated over several pixels, which a small stencil takes for detail. On the grid
//! it is nearly white, and there is less of it to filter.

pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod reference;

use crate::scene::Area;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Grid {
    /// Pixels for each sample, across and down.
    pub step: [usize; 2],
    /// In samples.
    pub size: [usize; 2],
}

impl Grid {
    /// Between samples, for each pixel of the speckle's grain. Further apart, they would blur what is coarser.
    pub const SPACING: f32 = 0.7;

    /// The whole steps that are nearest in ratio to `spacing`.
    pub fn new(area: &Area, spacing: [f32; 2]) -> Self {
        let step = spacing.map(|spacing| (spacing.hypot(0.5) + 0.5) as usize);
        Self { step, size: [area.rect.width.div_ceil(step[0]), area.rect.height.div_ceil(step[1])] }
    }
}
