//! Moves the past to where it is now.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, i16x16};

use super::Past;
use super::picture::Padded;
use crate::ops::temporal::motion::{BLOCK, Match};
use crate::ops::temporal::sample::{BLACK, CUBIC, UNKNOWN, WHITE};

/// Fills one block of `differences` and `earned`, which are the bands that hold it.
#[inline(always)]
pub(super) fn block<S: Simd>(
    simd: S,
    input: &Padded<i16>,
    past: &Past,
    block: [usize; 2],
    Match { vector: [dx, dy], is_repeat, .. }: Match,
    differences: &mut [i16],
    earned: &mut [u8],
) {
    let (pitch, left) = (input.layout.pitch(), block[0] * BLOCK);
    let [x, y] = block.map(|index| (index * BLOCK) as i32);
    let (across, down, zero) = (Taps::new(simd, dx), Taps::new(simd, dy), i16x16::splat(simd, 0));
    let from = past.result.samples.onward([x + (dx >> 3) - 1, y + (dy >> 3) - 1]);
    let mut rows = [zero; BLOCK + 3];
    for (row, moved) in rows.iter_mut().enumerate() {
        let from = &from[row * pitch..][..BLOCK + 3];
        *moved = across.between([
            load(simd, from, 0),
            load(simd, from, 1),
            load(simd, from, 2),
            load(simd, from, 3),
        ]);
    }
    let present = input.onward([x, y]);
    // For a repeat, the last frame's change is made again.
    let base = if is_repeat { past.input.samples.onward([x, y]) } else { present };
    let nearest = past.earned.onward([x + ((dx + 4) >> 3), y + ((dy + 4) >> 3)]);
    for row in 0..BLOCK {
        let warped = down.between([rows[row], rows[row + 1], rows[row + 2], rows[row + 3]]);
        let (present, base) = (load(simd, present, row * pitch), load(simd, base, row * pitch));
        let difference = warped.min(base).min(present).simd_eq(UNKNOWN).select(zero, warped - base);
        difference.store_slice(&mut differences[row * pitch + left..][..BLOCK]);
        earned[row * pitch + left..][..BLOCK].copy_from_slice(&nearest[row * pitch..][..BLOCK]);
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, samples: &[i16], start: usize) -> i16x16<S> {
    i16x16::from_slice(simd, &samples[start..][..BLOCK])
}

/// Interpolates at one fraction of a pixel.
struct Taps<S: Simd> {
    eighths: usize,
    weights: [i16x16<S>; 4],
}

impl<S: Simd> Taps<S> {
    #[inline(always)]
    fn new(simd: S, distance: i32) -> Self {
        let eighths = (distance & 7) as usize;
        let [a, b, c, d] = CUBIC[eighths];
        let weights =
            [i16x16::splat(simd, a), i16x16::splat(simd, b), i16x16::splat(simd, c), i16x16::splat(simd, d)];
        Self { eighths, weights }
    }

    #[inline(always)]
    fn between(&self, [a, b, c, d]: [i16x16<S>; 4]) -> i16x16<S> {
        if self.eighths == 0 {
            return b;
        }
        // The sum needs 20 bits. That of the samples' upper parts comes near it, and the sum
        // modulo 2¹⁶ gives the rest exactly.
        let [p, q, r, s] = self.weights;
        let upper = (a >> 7) * p + (b >> 7) * q + (c >> 7) * r + (d >> 7) * s;
        let rest = a * p + b * q + c * r + d * s - (upper << 7);
        let cubic = (upper + ((rest + 64) >> 7)).max(BLACK).min(WHITE);
        let nearer = if self.eighths < 4 { b } else { c };
        a.min(b).min(c.min(d)).simd_eq(UNKNOWN).select(nearer, cubic)
    }
}
