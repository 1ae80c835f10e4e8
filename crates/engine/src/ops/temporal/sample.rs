//! Grey levels as integers, in which 0 stands for a pixel that is unknown: outside the region, or
//! beyond the plane. Mirrors `kernels/temporal.cu`.

use crate::frame::round;

pub(super) const UNKNOWN: i16 = 0;
/// Steps of a sample in one grey level.
pub(super) const STEPS: i16 = 16;
pub(super) const BLACK: i16 = 1;
pub(super) const WHITE: i16 = BLACK + 255 * STEPS;

/// Catmull-Rom weights for each eighth of a pixel, in 128ths.
pub(super) const CUBIC: [[i16; 4]; 8] = [
    [0, 128, 0, 0],
    [-6, 123, 12, -1],
    [-9, 111, 29, -3],
    [-9, 93, 50, -6],
    [-8, 72, 72, -8],
    [-6, 50, 93, -9],
    [-3, 29, 111, -9],
    [-1, 12, 123, -6],
];

#[inline(always)]
pub(super) fn of_grey(grey: f32) -> i16 {
    (round(grey * f32::from(STEPS)) as i16).wrapping_add(BLACK)
}

/// `sample` after a change. An unknown one stays so.
#[inline(always)]
pub(super) fn moved(sample: i16, change: i16) -> i16 {
    sample.wrapping_add(change).clamp(BLACK, WHITE) & i16::from(sample != UNKNOWN).wrapping_neg()
}

/// `grey` after a change to its sample. What it has below a step stays.
#[inline(always)]
pub(super) fn moved_grey(grey: f32, change: i16) -> f32 {
    (grey + f32::from(change) / f32::from(STEPS)).clamp(0.0, 255.0)
}

/// The whole level that the search compares. Black becomes 1, to stay apart from unknown.
#[inline(always)]
pub(super) fn byte(sample: i16) -> u8 {
    (sample.wrapping_add(7) >> 4).max(sample.min(1)) as u8
}
