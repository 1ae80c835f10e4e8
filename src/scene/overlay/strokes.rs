//! Finds pixels that are surely part of a letter, a caliper or a ruled line.
//!
//! An echo is blurred by the beam, most of all from side to side, and is never even along its
//! length. So a mark is either thin and far brighter than what is beside it, or thin and even.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{mask8x32, u8x32};

use crate::frame::PlaneRef;

/// How far from a pixel the tests look.
pub(super) const MARGIN: usize = 10;
/// How far beyond a stroke's first pixel its far flank can begin.
pub(super) const FLANK: usize = WIDEST as usize + 2;
/// Pixels sifted at once.
const BLOCK: usize = 32;
/// Most marks are white, and little tissue is. From this level up, less contrast will do.
const WHITE: u8 = 200;
/// An even stroke needs only this contrast.
const FAINT: u8 = 20;
/// A blurred stroke needs at least this much.
const STARK: u8 = 120;
/// The widest stroke, less one.
const WIDEST: isize = 5;

/// Calls `found` with the column of each sure pixel in part of row `y`, and with a level that
/// parts its stroke from the tissue. Pixels within [`MARGIN`] of the frame's edge are skipped.
#[inline(always)]
pub(super) fn find<S: Simd>(
    simd: S,
    levels: PlaneRef<'_>,
    y: usize,
    columns: Range<usize>,
    contrast: u8,
    mut found: impl FnMut(usize, u8),
) {
    let (start, end) = (columns.start.max(MARGIN), columns.end.min(levels.width().saturating_sub(MARGIN)));
    if y < MARGIN || y + MARGIN >= levels.height() || end < MARGIN + BLOCK {
        return;
    }
    // For any pixel, and for a white one.
    let needs = [contrast, ((u16::from(contrast) * 5 / 8) as u8).max(contrast.min(STARK / 2))];
    let rows = [levels.row(y - 2), levels.row(y), levels.row(y + 2), levels.row(y + 4)];
    let ahead = levels.row(y + MARGIN);
    let mut next = start;
    while next < end {
        let x = next.min(end - BLOCK);
        next += BLOCK;
        prefetch(&ahead[x]);
        let mut suspects = sift(simd, rows, x, needs);
        while suspects != 0 {
            let x = x + suspects.trailing_zeros() as usize;
            suspects &= suspects - 1;
            let spot = Spot { bytes: levels.bytes(), at: y * levels.stride() + x, stride: levels.stride() };
            if let Some(ink) = spot.ink(needs) {
                found(x, ink);
            }
        }
    }
}

/// A fresh frame is in no cache, and its rows are too short for the processor to see a pattern.
#[inline(always)]
fn prefetch(_byte: &u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it only reads.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(
            std::ptr::from_ref(_byte).cast(),
        );
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, row: &[u8], x: usize) -> u8x32<S> {
    u8x32::from_slice(simd, &row[x..x + BLOCK])
}

/// A bit for each pixel of a block that is worth a closer look.
#[inline(always)]
fn sift<S: Simd>(simd: S, [above, row, below, further]: [&[u8]; 4], x: usize, needs: [u8; 2]) -> u64 {
    let row = &row[x - 8..x + 8 + BLOCK];
    let (level, above, below) = (load(simd, row, 8), load(simd, above, x), load(simd, below, x));
    let (left4, left2, right4) = (load(simd, row, 4), load(simd, row, 6), load(simd, row, 12));
    let (left8, right8) = (load(simd, row, 0), load(simd, row, 16));

    let need = level.simd_ge(WHITE).select(u8x32::splat(simd, needs[1]), u8x32::splat(simd, needs[0]));
    let steep = level.saturating_sub(left2.max(left4)).simd_ge(need);
    let upright = is_even(level, left2.max(right4), [above.min(below), above.max(below)]);
    let along = [left8.min(left4).min(right4.min(right8)), left8.max(left4).max(right4.max(right8))];
    let flat = is_even(level, above.max(load(simd, further, x)), along);
    (steep | upright | flat).to_bitmask()
}

/// As [`even_stroke`], but from a few samples: the level beside it, and the extremes along it.
#[inline(always)]
fn is_even<S: Simd>(level: u8x32<S>, beside: u8x32<S>, [low, high]: [u8x32<S>; 2]) -> mask8x32<S> {
    let (height, wobble) = (level.saturating_sub(beside), high.max(level) - low.min(level));
    let twice = wobble.saturating_add(wobble);
    let four_times = twice.saturating_add(twice);
    height.saturating_sub(four_times.saturating_add(four_times)).simd_ge(FAINT)
}

/// A pixel that is at least [`MARGIN`] from the frame's edges.
struct Spot<'a> {
    bytes: &'a [u8],
    at: usize,
    stride: usize,
}

impl Spot<'_> {
    fn level(&self, dx: isize, dy: isize) -> u8 {
        self.bytes[self.at.wrapping_add_signed(dy * self.stride as isize + dx)]
    }

    /// Halfway between the mark and its surroundings, if there is a mark here.
    #[inline(never)]
    fn ink(&self, needs: [u8; 2]) -> Option<u8> {
        let level = self.level(0, 0);
        let height = self
            .ridge(needs)
            .or_else(|| even_stroke(-2..4, |along, across| self.level(across, along)))
            .or_else(|| self.rule())?;
        Some(level - height.min(level) / 2)
    }

    /// The height of a level line. A flat interface is even too, but its echo takes time to rise.
    fn rule(&self) -> Option<u8> {
        let height = even_stroke(-9..10, |along, across| self.level(along, across))?;
        let rise = |y| {
            (-4..4)
                .map(|x| i32::from(self.level(2 * x, y)) - i32::from(self.level(2 * x, y - 1)))
                .sum::<i32>()
                / 8
        };
        (height >= 2 * FAINT && rise(0).max(rise(-1)) >= i32::from(height - height / 5)).then_some(height)
    }

    /// The height of a dot, or of an upright or slanting stroke, that stands out enough.
    fn ridge(&self, needs: [u8; 2]) -> Option<u8> {
        // Speckle has deep, small pits. It takes several pixels to know the level beside a mark.
        let flank = |x: isize, side: isize| {
            let places = [(2, 0), (4, 0), (3, -1), (3, 1)];
            places.iter().fold(0, |most, &(dx, dy)| most.max(self.level(x + side * dx, dy)))
        };
        let (level, left) = (self.level(0, 0), flank(0, -1));
        let need = needs[usize::from(level >= WHITE)];
        if level.saturating_sub(left) < need {
            return None;
        }
        let right = (0..=WIDEST).map(|x| flank(x, 1)).min()?;
        let height = level.checked_sub(left.max(right)).filter(|&height| height >= need)?;
        // Even smoothed text has its steps somewhere. Only a scaler blurs them all.
        let rise = (-2..1).map(|x| self.level(x + 1, 0).saturating_sub(self.level(x, 0))).max()?;
        let fall = (0..=WIDEST).map(|x| self.level(x, 0).saturating_sub(self.level(x + 1, 0))).max()?;
        let is_sharp = rise.max(fall) >= height - height / 4 && rise.min(fall) >= height / 2 + height / 8;
        (is_sharp || height >= needs[0].saturating_add(needs[0] / 2).max(STARK)).then_some(height)
    }
}

/// The height of a thin stroke that keeps its level over `length`. The higher it is, the more
/// compression makes it wobble.
fn even_stroke(length: Range<isize>, level: impl Fn(isize, isize) -> u8) -> Option<u8> {
    let (mut low, mut high, mut beside) = (u8::MAX, 0, [0; 2]);
    for along in length.clone() {
        (low, high) = (low.min(level(along, 0)), high.max(level(along, 0)));
        if high - low > 24 {
            return None;
        }
        beside = [beside[0] + usize::from(level(along, -2)), beside[1] + usize::from(level(along, 4))];
    }
    let height = low.saturating_sub((beside[0].max(beside[1]) / length.len()) as u8);
    (height >= FAINT && high - low <= (height - FAINT) / 10).then_some(height)
}
