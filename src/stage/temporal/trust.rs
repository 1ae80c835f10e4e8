//! How much of the past a pixel takes. Mirrors `kernels/temporal.cu`.
//!
//! The past is trusted as far as noise explains how it differs from the present. Three sums of
//! the differences around the pixel test that, over taps that are a grain apart.

use super::Settings;
use super::motion::{COST_UNITS, Match, NO_MATCH};
use super::sample::STEPS;
use crate::frame::round;

/// Weights and trust are in 256ths.
const ONE: i32 = 256;
/// The taps reach this many grains across for the wide sum. The others, and all down, reach one.
pub(super) const WIDE: usize = 3;
/// Taps are at most this far apart.
pub(super) const MOST_SPACING: usize = 8;
/// Each difference is divided by this, so that the sums fit 16 bits.
pub(super) const TAP_DIVISOR: i16 = 4;
/// For each of [`Sums`], the standard deviations at which no trust is left. It starts to fall one before.
const DISTRUST: [i32; 3] = [7 * ONE / 2, 3 * ONE, 5 * ONE / 2];

/// Of the differences: over 3x3 taps, which finds small things; over 7x3, which finds faint
/// ones; and of their magnitudes over 3x3, which finds detail that is out of line.
pub(super) type Sums = [i16; 3];

/// What follows from the settings. Mirrors `Limits` in `kernels/temporal.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Limits {
    /// Between taps, across and down.
    pub spacing: [u32; 2],
    /// The noise's standard deviation, as a cost.
    spread: u32,
    /// The most that the past counts for.
    weight: i32,
    /// Each sum times this, over a difference's standard deviation in steps, is in 65,536ths of its own.
    scales: [i32; 3],
}

impl Limits {
    pub fn new(Settings { weight, spread, grain }: Settings) -> Self {
        let spacing = grain.map(|grain| (grain.round() as u32).clamp(1, MOST_SPACING as u32));
        let independent = |taps: f32, i: usize| {
            // Speckle is still a little alike one grain away.
            let apart = if grain[i] < 1.1 { 1.0 } else { 1.3 * grain[i] };
            (taps * spacing[i] as f32 / apart).clamp(1.0, taps)
        };
        let of_mean = |across: f32| (independent(across, 0) * independent(3.0, 1)).sqrt() / (3.0 * across);
        let scales = [of_mean(3.0), of_mean((2 * WIDE + 1) as f32), 1.0 / 9.0];
        Self {
            spacing,
            spread: (spread * COST_UNITS as f32) as u32,
            weight: (weight * ONE as f32).round() as i32,
            scales: scales.map(|scale| (scale * f32::from(TAP_DIVISOR) * (ONE * ONE) as f32) as i32),
        }
    }

    /// Whether a block is a repeat, from its cost against the last input. A codec seldom repeats exactly.
    #[inline(always)]
    pub fn is_repeat(self, cost: u32) -> bool {
        cost <= self.spread / 16
    }

    /// Whether this frame is a cut: its blocks match far worse than is `usual`, which this brings
    /// up to date. That is 0 when nothing is known.
    pub fn is_cut(self, matches: &[Match], usual: &mut u32) -> bool {
        let costs = matches.iter().map(|block| block.cost).filter(|&cost| cost != NO_MATCH);
        let total: u64 = costs.clone().map(|cost| u64::from(cost.min(4 * self.spread))).sum();
        let Some(mean) = total.checked_div(costs.count() as u64) else { return false };
        let (mean, before) = (mean as u32, if *usual == 0 { self.spread } else { *usual });
        *usual = (3 * before + mean).div_ceil(4);
        2 * mean > self.spread.max(3 * before)
    }

    #[inline(always)]
    pub fn gate(self, block: Match, is_cut: bool) -> Gate {
        // Scanners average frames themselves, and their noise varies over the picture. So the
        // block's own cost measures the differences, up to what the noise could cause.
        let deviation = (block.cost * 5 / 4).min(self.spread * 13 / 10) as i32 * STEPS / COST_UNITS as i32;
        const ROUNDING: i32 = STEPS / 3;
        Gate {
            factors: self.scales.map(|scale| scale / (deviation + ROUNDING)),
            weight: if is_cut { 0 } else { self.weight },
            is_repeat: block.is_repeat,
        }
    }
}

/// What holds for the pixels of one block.
#[derive(Clone, Copy)]
pub(super) struct Gate {
    factors: [i32; 3],
    weight: i32,
    is_repeat: bool,
}

impl Gate {
    /// A pixel's change, and the weight that its result has earned for the next frame. The past
    /// has `earned` its own: as in a running mean, n frames count for n / (n + 1).
    #[inline(always)]
    pub fn blend(self, difference: i16, sums: Sums, earned: u8) -> (i16, u8) {
        let left = |i: usize| {
            DISTRUST[i].wrapping_sub(i32::from(sums[i].wrapping_abs()).wrapping_mul(self.factors[i]) >> 8)
        };
        let trust = left(0).min(left(1)).min(left(2)).clamp(0, ONE);
        let share = trust.wrapping_mul(self.weight.min(earned.into())) >> 8;
        let change = share.wrapping_mul(difference.into()).wrapping_add(ONE / 2) >> 8;
        let next = round((ONE * ONE) as f32 / (2 * ONE).wrapping_sub(share) as f32);
        if self.is_repeat { (difference, earned) } else { (change as i16, next as u8) }
    }
}
