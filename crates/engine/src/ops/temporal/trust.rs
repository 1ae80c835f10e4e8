//! How much of the past a pixel takes. Mirrors `kernels/temporal.cu`.
//!
//! The past is trusted as far as noise explains how it differs from the present. Three sums of
//! the differences around the pixel test that, over taps that are a grain apart.

use super::Settings;
use super::motion::{COST_UNITS, Match, NO_MATCH};
use super::sample::STEPS;

/// The whole of a pixel, as a weight.
const ONE: u16 = 256;
/// Full trust, and one standard deviation.
const FULL: u16 = 32;
/// The taps reach this many grains across for the wide sum. The others, and all down, reach one.
pub(super) const WIDE: usize = 3;
/// Taps are at most this far apart.
pub(super) const MOST_SPACING: usize = 8;
/// Each difference is divided by this, so that the sums fit 16 bits.
pub(super) const TAP_DIVISOR: i16 = 4;
/// The magnitudes add up to at least this many times the pixel's own, or a lone point would be lost in them.
pub(super) const OWN: i16 = 3;
/// For each of [`Sums`], the standard deviations at which no trust is left. It starts to fall one before.
const DISTRUST: [u16; 3] = [4 * FULL, 21 * FULL / 8, 5 * FULL / 2];

/// Of the differences: over 3x3 taps, which finds small things; over 7x3, which finds faint
/// ones; and of their magnitudes over 3x3, which finds detail that is out of line.
pub(super) type Sums = [i16; 3];

/// Each of the [`Sums`] times its factor, over 2¹³, is in standard deviations of [`FULL`].
pub(super) type Factors = [u16; 3];

/// What follows from the settings. Mirrors `Limits` in `kernels/temporal.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Limits {
    /// Between taps, across and down.
    pub spacing: [u32; 2],
    /// The noise's standard deviation, as a cost.
    spread: u32,
    /// The most that the past counts for.
    weight: u32,
    /// The [`Factors`] for differences whose standard deviation is one step.
    scales: [u32; 3],
}

impl Limits {
    pub fn new(Settings { weight, spread, grain, .. }: Settings) -> Self {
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
            weight: (weight * f32::from(ONE)).round() as u32,
            scales: scales.map(|scale| (scale * f32::from(TAP_DIVISOR) * f32::from(FULL) * 8192.0) as u32),
        }
    }

    /// The most that the past counts for in this frame. That is nothing at a cut, where the blocks
    /// match far worse than is `usual`. This brings that up to date; it is 0 when nothing is known.
    pub fn weight(self, matches: &[Match], usual: &mut u32) -> u16 {
        let costs = matches.iter().map(|block| block.cost).filter(|&cost| cost != NO_MATCH);
        let total: u64 = costs.clone().map(|cost| u64::from(cost.min(4 * self.spread))).sum();
        let Some(mean) = total.checked_div(costs.count() as u64) else { return self.weight as u16 };
        let (mean, before) = (mean as u32, if *usual == 0 { self.spread } else { *usual });
        *usual = (3 * before + mean).div_ceil(4);
        if 2 * mean > self.spread.max(3 * before) { 0 } else { self.weight as u16 }
    }

    /// Scanners average frames themselves, and their noise varies over the picture. So a block's
    /// own cost tells how large its differences are, up to what the noise could cause.
    pub fn factors(self, block: Match) -> Factors {
        /// Stands for the rounding to 8 bits, and keeps the factors within 16.
        const ROUNDING: u32 = 6;
        let deviation = (block.cost * 11 / 8).min(self.spread * 13 / 10) * STEPS as u32 / COST_UNITS;
        self.scales.map(|scale| (scale / (deviation + ROUNDING)) as u16)
    }
}

// What follows keeps to 16 bits and the upper halves of products, for the sake of vectors.

/// From 0 to [`FULL`].
#[inline(always)]
pub(super) fn trust(sums: Sums, factors: Factors) -> u16 {
    let left = |i: usize| {
        let sum = sums[i].unsigned_abs().min(u16::MAX >> 3) << 3;
        DISTRUST[i].saturating_sub((u32::from(sum).wrapping_mul(factors[i].into()) >> 16) as u16)
    };
    left(0).min(left(1)).min(left(2)).min(FULL)
}

/// The past's share of a pixel. It is at most `weight`, and what the past has `earned`.
#[inline(always)]
pub(super) fn share(trust: u16, weight: u16, earned: u8) -> u16 {
    trust.wrapping_mul(weight.min(earned.into())) / FULL
}

/// That share of a difference, rounded.
#[inline(always)]
pub(super) fn change(share: u16, difference: i16) -> i16 {
    let doubled = i32::from((share << 7) as i16).wrapping_mul((difference << 2).into()) >> 16;
    (doubled as i16).wrapping_add(1) >> 1
}

/// The weight that a result has earned, if the past had this share of it. In a running mean, a
/// share s is followed by 1 / (2 - s), which is close to s + (1 - s)² (1 + s) / 2.
#[inline(always)]
pub(super) fn earned(share: u16) -> u8 {
    let rest = (ONE - 1).wrapping_sub(share);
    let gain = (rest.wrapping_mul(rest) / ONE).wrapping_mul(ONE.wrapping_sub(rest / 2)) / ONE;
    share.wrapping_add(gain).wrapping_add(1).min(ONE - 1) as u8
}
