//! Moves each pixel toward the warped past.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::Memory;
use super::picture::{Padded, run};
use crate::device::sheet::with_scratch;
use crate::frame::PlaneMut;
use crate::stage::temporal::motion::BLOCK;
use crate::stage::temporal::sample::{self, UNKNOWN};
use crate::stage::temporal::trust::{Gate, Limits, MOST_SPACING, TAP_DIVISOR, WIDE};

/// How far the sums reach across, in whole blocks.
const REACH: usize = (WIDE * MOST_SPACING).next_multiple_of(BLOCK);

/// What the blend reads.
#[derive(Clone, Copy)]
struct Sources<'a> {
    spacing: [usize; 2],
    input: &'a Padded<i16>,
    differences: &'a Padded<i16>,
    earned: &'a Padded<u8>,
}

pub(super) fn plane(
    level: Level,
    limits: Limits,
    is_cut: bool,
    memory: &mut Memory,
    mut plane: PlaneMut<'_>,
) {
    let Memory { layout, input, past, matches, differences, warped_earned, .. } = memory;
    let spacing = limits.spacing.map(|spacing| spacing as usize);
    let sources = Sources { spacing, input: &input.samples, differences, earned: warped_earned };
    let (width, pitch) = (plane.width(), layout.pitch());
    let matches = matches.par_chunks(layout.blocks()[0]);
    let bands =
        (plane.par_bands(BLOCK), past.result.samples.par_bands(BLOCK), past.earned.par_bands(BLOCK), matches);
    bands.into_par_iter().enumerate().for_each(|(index, (mut band, result, earned, matches))| {
        with_scratch(layout.size[0] + 2 * REACH, |[grey, sums, magnitudes]| {
            let gates = Vec::from_iter(matches.iter().map(|&block| limits.gate(block, is_cut)));
            let (sums, magnitudes) = (bytemuck::cast_slice_mut(sums), bytemuck::cast_slice_mut(magnitudes));
            dispatch!(level, _simd => for row in 0..band.height() {
                let y = (index * BLOCK + row) as i32;
                sources.sum_columns(y, sums, magnitudes);
                band.read_row(row, &mut grey[..width], 0.0);
                sources.blend_row(y, &gates, [sums, magnitudes], grey, &mut result[row * pitch..], &mut earned[row * pitch..]);
                band.write_row(row, &grey[..width], 0.0);
            });
        });
    });
}

impl Sources<'_> {
    /// Adds up the three taps down, from [`REACH`] before the row to as far after it.
    #[inline(always)]
    fn sum_columns(self, y: i32, sums: &mut [i16], magnitudes: &mut [i16]) {
        let (len, down) = (self.input.layout.size[0] + 2 * REACH, self.spacing[1] as i32);
        let row = |y| &self.differences.onward([-(REACH as i32), y])[..len];
        let (above, middle, below) = (row(y - down), row(y), row(y + down));
        let (sums, magnitudes) = (&mut sums[..len], &mut magnitudes[..len]);
        for x in 0..len {
            let [a, b, c] = [above[x] / TAP_DIVISOR, middle[x] / TAP_DIVISOR, below[x] / TAP_DIVISOR];
            sums[x] = a.wrapping_add(b).wrapping_add(c);
            magnitudes[x] = a.wrapping_abs().wrapping_add(b.wrapping_abs()).wrapping_add(c.wrapping_abs());
        }
    }

    #[inline(always)]
    fn blend_row(
        self,
        y: i32,
        gates: &[Gate],
        [sums, magnitudes]: [&[i16]; 2],
        grey: &mut [f32],
        result: &mut [i16],
        earned: &mut [u8],
    ) {
        let (input, differences) = (self.input.onward([0, y]), self.differences.onward([0, y]));
        let (past_earned, across) = (self.earned.onward([0, y]), self.spacing[0]);
        let targets = itertools::izip!(
            gates,
            grey.as_chunks_mut::<BLOCK>().0,
            result.as_chunks_mut::<BLOCK>().0,
            earned.as_chunks_mut::<BLOCK>().0
        );
        for (block, (gate, grey, result, earned)) in targets.enumerate() {
            let (x, middle) = (block * BLOCK, block * BLOCK + REACH);
            let small = with_pair(run(sums, middle), sums, middle, across);
            let wide = (2..WIDE + 1).fold(small, |wide, taps| with_pair(wide, sums, middle, taps * across));
            let magnitude = with_pair(run(magnitudes, middle), magnitudes, middle, across);
            let (input, differences, past_earned) = (run(input, x), run(differences, x), run(past_earned, x));
            let (mut changes, mut next) = ([0; BLOCK], [0; BLOCK]);
            for i in 0..BLOCK {
                (changes[i], next[i]) =
                    gate.blend(differences[i], [small[i], wide[i], magnitude[i]], past_earned[i]);
            }
            *earned = std::array::from_fn(|i| if input[i] == UNKNOWN { 0 } else { next[i] });
            *result = std::array::from_fn(|i| sample::moved(input[i], changes[i]));
            grey.iter_mut().zip(changes).for_each(|(grey, change)| *grey = sample::moved_grey(*grey, change));
        }
    }
}

/// Adds to `sums` the columns that are `apart` on either side.
#[inline(always)]
fn with_pair(mut sums: [i16; BLOCK], columns: &[i16], middle: usize, apart: usize) -> [i16; BLOCK] {
    let (left, right) = (run(columns, middle - apart), run(columns, middle + apart));
    for i in 0..BLOCK {
        sums[i] = sums[i].wrapping_add(left[i]).wrapping_add(right[i]);
    }
    sums
}
