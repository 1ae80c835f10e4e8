//! Grey levels as integers, in which 0 stands for a pixel that is unknown: outside the region, or
//! beyond the plane. Mirrors `kernels/temporal.cu`.

use crate::frame::round;

pub(super) const UNKNOWN: i16 = 0;
/// Steps of a sample in one grey level.
pub(super) const STEPS: i32 = 16;
const BLACK: i32 = 1;
const WHITE: i32 = BLACK + 255 * STEPS;

/// Catmull-Rom weights for each eighth of a pixel, in 128ths.
const CUBIC: [[i16; 4]; 8] = [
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
    round(grey * STEPS as f32) as i16 + BLACK as i16
}

/// `sample` after a change. An unknown one stays so.
#[inline(always)]
pub(super) fn moved(sample: i16, change: i16) -> i16 {
    if sample == UNKNOWN { UNKNOWN } else { sample.wrapping_add(change).clamp(BLACK as i16, WHITE as i16) }
}

/// `grey` after a change to its sample. What it has below a step stays.
#[inline(always)]
pub(super) fn moved_grey(grey: f32, change: i16) -> f32 {
    (grey + f32::from(change) / STEPS as f32).clamp(0.0, 255.0)
}

/// `past - present`, or 0 unless both are known.
#[inline(always)]
pub(super) fn difference(past: i16, present: i16) -> i16 {
    if past.min(present) == UNKNOWN { 0 } else { past.wrapping_sub(present) }
}

/// The whole level that the search compares. Black becomes 1, to stay apart from unknown.
#[inline(always)]
pub(super) fn byte(sample: i16) -> u8 {
    (sample.wrapping_add(7) >> 4).max(sample.min(1)) as u8
}

/// The sample that is `eighths` of the way from the second of four to the third. Beside an unknown
/// one, it is the nearer of those two.
#[inline(always)]
pub(super) fn between(four: [i16; 4], eighths: usize) -> i16 {
    let term = |i: usize| i32::from(CUBIC[eighths][i]).wrapping_mul(four[i].into());
    let sum = term(0).wrapping_add(term(1)).wrapping_add(term(2)).wrapping_add(term(3));
    let cubic = ((sum.wrapping_add(64) >> 7) as i16).clamp(BLACK as i16, WHITE as i16);
    let nearer = if eighths < 4 { four[1] } else { four[2] };
    if four[0].min(four[1]).min(four[2].min(four[3])) == UNKNOWN { nearer } else { cubic }
}
