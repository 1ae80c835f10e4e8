//! Moves each pixel toward the warped past.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::Memory;
use super::picture::Padded;
use crate::device::padded::with_scratch;
use crate::frame::PlaneMut;
use crate::ops::temporal::motion::{BLOCK, Match};
use crate::ops::temporal::sample::UNKNOWN;
use crate::ops::temporal::trust::{Limits, MOST_SPACING, OWN, TAP_DIVISOR, WIDE};
use crate::ops::temporal::{sample, trust};

/// How far the sums can reach across.
const REACH: usize = WIDE * MOST_SPACING;

pub(super) fn plane(level: Level, limits: Limits, weight: u16, memory: &mut Memory, mut plane: PlaneMut<'_>) {
    let Memory { layout, input, past, matches, differences, warped_earned, .. } = memory;
    let (width, pitch) = (plane.width(), layout.pitch());
    let targets =
        (plane.par_bands(BLOCK), past.result.samples.par_bands(BLOCK), past.earned.par_bands(BLOCK));
    let bands = targets.into_par_iter().zip(matches.par_chunks(layout.blocks()[0]));
    bands.enumerate().for_each(|(index, ((mut band, result, earned), matches))| {
        with_scratch(layout.size[0] + 2 * REACH, |[grey, lines @ ..]: [_; 9]| {
            let (grey, mut lines) = (&mut grey[..width], Lines::new(lines, limits, matches));
            dispatch!(level, _simd => for row in 0..band.height() {
                let (y, start) = ((index * BLOCK + row) as i32, row * pitch);
                lines.sum_columns(differences, y, limits.spacing[1] as i32, width);
                let differences = &differences.onward([0, y])[..width];
                lines.find_trust(differences, limits.spacing[0] as usize);
                let (input, past_earned) = (&input.samples.onward([0, y])[..width], warped_earned.onward([0, y]));
                lines.find_changes(weight, differences, past_earned);
                lines.find_earned(input, past_earned, &mut earned[start..]);
                for ((result, &input), &change) in result[start..].iter_mut().zip(input).zip(&*lines.changes) {
                    *result = sample::moved(input, change);
                }
                band.read_row(row, grey, 0.0);
                for (grey, &change) in grey.iter_mut().zip(&*lines.changes) {
                    *grey = sample::moved_grey(*grey, change);
                }
                band.write_row(row, grey, 0.0);
            });
        });
    });
}

/// A value of each kind for each pixel of a row.
struct Lines<'a> {
    factors: [&'a mut [u16]; 3],
    /// All ones in a repeat. A branch would keep a loop from becoming vectors.
    repeats: &'a mut [u16],
    /// Of the three taps down. These two start [`REACH`] before the row.
    sums: &'a mut [i16],
    magnitudes: &'a mut [i16],
    /// The trust at first.
    shares: &'a mut [u16],
    changes: &'a mut [i16],
}

impl<'a> Lines<'a> {
    /// For the rows of one band of blocks.
    fn new(scratch: [&'a mut [f32]; 8], limits: Limits, matches: &[Match]) -> Self {
        let [small, wide, magnitude, repeats, shares, signed @ ..] =
            scratch.map(bytemuck::cast_slice_mut::<_, u16>);
        let [sums, magnitudes, changes] = signed.map(bytemuck::cast_slice_mut);
        let mut factors = [small, wide, magnitude];
        for (index, &block) in matches.iter().enumerate() {
            for (line, factor) in factors.iter_mut().zip(limits.factors(block)) {
                line[index * BLOCK..][..BLOCK].fill(factor);
            }
            repeats[index * BLOCK..][..BLOCK].fill(if block.is_repeat { u16::MAX } else { 0 });
        }
        Self { factors, repeats, sums, magnitudes, shares, changes }
    }

    #[inline(always)]
    fn sum_columns(&mut self, differences: &Padded<i16>, y: i32, down: i32, width: usize) {
        let len = width + 2 * REACH;
        let row = |y| &differences.onward([-(REACH as i32), y])[..len];
        let (above, middle, below) = (row(y - down), row(y), row(y + down));
        let (sums, magnitudes) = (&mut self.sums[..len], &mut self.magnitudes[..len]);
        for x in 0..len {
            let [a, b, c] = [above[x] / TAP_DIVISOR, middle[x] / TAP_DIVISOR, below[x] / TAP_DIVISOR];
            sums[x] = a.wrapping_add(b).wrapping_add(c);
            magnitudes[x] = a.wrapping_abs().wrapping_add(b.wrapping_abs()).wrapping_add(c.wrapping_abs());
        }
    }

    #[inline(always)]
    fn find_trust(&mut self, differences: &[i16], across: usize) {
        let len = differences.len();
        let sums: [_; 2 * WIDE + 1] = taps(self.sums, across, len);
        let magnitudes: [_; 3] = taps(self.magnitudes, across, len);
        let [small, wide, magnitude] = self.factors.each_ref().map(|line| &line[..len]);
        for (x, trust) in self.shares[..len].iter_mut().enumerate() {
            let add = |taps: &[&[i16]]| taps.iter().fold(0_i16, |sum, tap| sum.wrapping_add(tap[x]));
            let own = (differences[x] / TAP_DIVISOR).wrapping_abs().wrapping_mul(OWN);
            let sums = [add(&sums[WIDE - 1..WIDE + 2]), add(&sums), add(&magnitudes).max(own)];
            *trust = trust::trust(sums, [small[x], wide[x], magnitude[x]]);
        }
    }

    #[inline(always)]
    fn find_changes(&mut self, weight: u16, differences: &[i16], past_earned: &[u8]) {
        let len = differences.len();
        let (shares, changes, repeats) =
            (&mut self.shares[..len], &mut self.changes[..len], &self.repeats[..len]);
        for (share, &earned) in shares.iter_mut().zip(past_earned) {
            *share = trust::share(*share, weight, earned);
        }
        for x in 0..len {
            let repeat = repeats[x] as i16;
            changes[x] = differences[x] & repeat | trust::change(shares[x], differences[x]) & !repeat;
        }
    }

    #[inline(always)]
    fn find_earned(&self, input: &[i16], past_earned: &[u8], earned: &mut [u8]) {
        let len = input.len();
        let (shares, repeats) = (&self.shares[..len], &self.repeats[..len]);
        let (past_earned, earned) = (&past_earned[..len], &mut earned[..len]);
        for x in 0..len {
            let (repeat, known) = (repeats[x] as u8, u8::from(input[x] != UNKNOWN).wrapping_neg());
            earned[x] = (past_earned[x] & repeat | trust::earned(shares[x]) & !repeat) & known;
        }
    }
}

/// `N` views of a line of columns, `across` apart, with the row itself in the middle.
#[inline(always)]
fn taps<const N: usize>(columns: &[i16], across: usize, width: usize) -> [&[i16]; N] {
    let mut taps = [columns; N];
    for (index, tap) in taps.iter_mut().enumerate() {
        *tap = &columns[REACH + index * across - N / 2 * across..][..width];
    }
    taps
}
