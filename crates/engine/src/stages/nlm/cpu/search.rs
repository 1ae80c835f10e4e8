//! One thread's rows of the search for like patches.
//!
//! For each offset, sums of squared differences slide down the columns and along the row, so a patch's size
//! costs nothing. Each pair of pixels is weighed once, for both. All the offsets of one height pass over a
//! row together, while it is in the cache.

use std::ops::Range;

use fearless_simd::Simd;
use fearless_simd::prelude::*;

use super::{Settings, Strips};
use crate::device::padded::PaddedPlane;
use crate::device::simd::Aligned;
use crate::ops::window::cpu::RAISED;

/// Offsets side by side share a loop, and with it their own pixel's loads and sums.
const GROUP: usize = 3;
/// Only a difference with a pixel outside the region has a larger square.
const LARGEST_SQUARE: f32 = 255.0 * 255.0;

#[derive(Default)]
pub(super) struct Band {
    /// Sums down the patch, for each offset across. A group's are interleaved.
    columns: Aligned,
    /// For each row and one more, which takes what belongs to other bands: a line of weighted differences,
    /// and one of weights.
    sums: Aligned,
}

impl Band {
    pub fn sums(&self, strips: Strips, row: usize) -> [&[f32]; 2] {
        let len = strips.len() * strips.lanes;
        [2 * row, 2 * row + 1].map(|line| &self.sums[line * len..][..len])
    }

    #[inline(always)]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        settings: Settings,
        strips: Strips,
        levels: &PaddedPlane,
        masked: bool,
        rows: Range<usize>,
    ) {
        let (search, patch) = (settings.search as isize, settings.patch);
        // A patch's width of zeros comes first, for the sum along the row to drop as it starts.
        let per_offset = (strips.width + 4 * patch + 1) * S::f32s::LEN;
        self.sums.reset(2 * strips.len() * S::f32s::LEN * (rows.len() + 1), 0.0);
        for dy in 0..=settings.search {
            self.columns.reset((2 * settings.search + 1) * per_offset, 0.0);
            let first = rows.start.saturating_sub(dy);
            for y in first..rows.end {
                let place = |y: usize| if rows.contains(&y) { y - rows.start } else { rows.len() };
                let is_clear = !masked && y > patch && y + dy + patch < strips.size[1];
                let sum_rows = [place(y), place(y + dy)];
                let row = Row { settings, strips, levels, y, dy, sum_rows, is_first: y == first, is_clear };
                let mut dx = if dy == 0 { 1 } else { -search };
                while dx <= search {
                    let columns = &mut self.columns[(dx + search) as usize * per_offset..];
                    if dx + GROUP as isize <= search + 1 {
                        row.weigh::<S, GROUP>(simd, dx, columns, &mut self.sums);
                        dx += GROUP as isize;
                    } else {
                        row.weigh::<S, 1>(simd, dx, columns, &mut self.sums);
                        dx += 1;
                    }
                }
            }
        }
    }
}

/// Row `y`, and the one `dy` below that it is compared with.
#[derive(Clone, Copy)]
struct Row<'a> {
    settings: Settings,
    strips: Strips,
    levels: &'a PaddedPlane,
    y: usize,
    dy: usize,
    /// Which rows of the sums are those two's.
    sum_rows: [usize; 2],
    /// Whether the columns' sums have yet to be started.
    is_first: bool,
    /// Whether only the frame's sides can cut a patch.
    is_clear: bool,
}

impl Row<'_> {
    /// Adds the `N` offsets from `dx` on to `sums`.
    #[inline(always)]
    fn weigh<S: Simd, const N: usize>(self, simd: S, dx: isize, columns: &mut [f32], sums: &mut [f32]) {
        let (Self { strips, settings: Settings { patch, search, falloff }, .. }, lanes) =
            (self, S::f32s::LEN);
        // Steps count the column that enters the patch, from `patch` before the strip.
        let (steps, reach, line_len) = (strips.width + 2 * patch, patch as isize, strips.len() * lanes);
        let pair = |down: isize, first: usize, count: usize| {
            let own = &self.levels.onward(self.y, 0, [0, down])[first * lanes..][..count * lanes];
            let other = self.levels.onward(self.y + self.dy, 0, [0, down]);
            let other = &other[first.wrapping_add_signed(dx) * lanes..][..(count + N - 1) * lanes];
            [own.as_ptr(), other.as_ptr()]
        };
        let sum_lines = [(self.sum_rows[0], 0), (self.sum_rows[1], dx)]
            .map(|(row, dx)| 2 * row * line_len + strips.margin.wrapping_add_signed(dx) * lanes);
        assert!(sum_lines[0] + line_len + strips.width * lanes <= sums.len());
        assert!(sum_lines[1] + line_len + (strips.width + N - 1) * lanes <= sums.len());
        let (columns, sums) =
            (columns[..(steps + 2 * patch + 1) * N * lanes].as_mut_ptr(), sums.as_mut_ptr());
        let mut sweep = Sweep::<S, N> {
            simd,
            entering: pair(reach, search, steps),
            leaving: pair(-reach - 1, search, steps),
            centres: pair(0, strips.margin, strips.width),
            columns: [columns.wrapping_add((2 * patch + 1) * N * lanes), columns],
            totals: sum_lines.map(|start| sums.wrapping_add(start)),
            weights: sum_lines.map(|start| sums.wrapping_add(start + line_len)),
            distances: [S::f32s::splat(simd, 0.0); N],
        };
        if self.is_first {
            // What leaves is above the frame, and counts for nothing.
            let leaving = pair(-1 - self.y as isize, search, steps);
            for down in -reach - 1..reach {
                let mut start = Sweep { entering: pair(down, search, steps), leaving, ..sweep };
                // SAFETY: each line was cut to hold `steps`.
                (0..steps).for_each(
                    #[inline(always)]
                    |step| unsafe { start.slide::<false>(step) },
                );
            }
        }

        // At these columns, no lane has a pixel of a pair beyond either side of the frame.
        let last_strip = strips.size[0] as isize - ((lanes - 1) * strips.width) as isize;
        let left = ((-dx).max(0) as usize).min(strips.width);
        let right = (last_strip - reach - (dx + N as isize - 1).max(0)).max(left as isize) as usize;
        let right = if self.is_clear { right } else { left };
        // SAFETY: each line was cut to hold `steps` or the strip's width, the assertions do the same for the
        // sums, and `right` is within the strip.
        unsafe {
            for step in 0..2 * patch {
                sweep.slide::<false>(step);
            }
            for (columns, clear_up_to) in [(0..left, right), (right..strips.width, 0)] {
                for x in columns.clone() {
                    sweep.slide::<false>(x + 2 * patch);
                    sweep.add::<false>(x, falloff);
                }
                for x in columns.end..clear_up_to {
                    sweep.slide::<true>(x + 2 * patch);
                    sweep.add::<true>(x, falloff);
                }
            }
        }
    }
}

/// The way of `N` offsets along a strip. Pairs of lines are the pixel's own, and the first offset's.
/// They are pointers because the lines that are written overlap.
#[derive(Clone, Copy)]
struct Sweep<S: Simd, const N: usize> {
    simd: S,
    /// The rows that enter and leave the patch, and its middle one.
    entering: [*const f32; 2],
    leaving: [*const f32; 2],
    centres: [*const f32; 2],
    /// The sums of the column that enters the patch, and of the one that leaves.
    columns: [*mut f32; 2],
    totals: [*mut f32; 2],
    weights: [*mut f32; 2],
    distances: [S::f32s; N],
}

/// `CLEAR` promises that all pixels are inside the region. The callers keep every index within its line.
impl<S: Simd, const N: usize> Sweep<S, N> {
    #[inline(always)]
    unsafe fn load(&self, line: *const f32, index: usize) -> S::f32s {
        // SAFETY: the caller's.
        S::f32s::from_slice(self.simd, unsafe {
            std::slice::from_raw_parts(line.add(index * S::f32s::LEN), S::f32s::LEN)
        })
    }

    #[inline(always)]
    unsafe fn store(&self, vector: S::f32s, line: *mut f32, index: usize) {
        // SAFETY: the caller's, and only one slice lives at a time.
        vector.store_slice(unsafe {
            std::slice::from_raw_parts_mut(line.add(index * S::f32s::LEN), S::f32s::LEN)
        });
    }

    /// Moves one column down a row, and the patches right to end at it. The sums are whole numbers, and exact.
    #[inline(always)]
    unsafe fn slide<const CLEAR: bool>(&mut self, step: usize) {
        let zero = S::f32s::splat(self.simd, 0.0);
        // SAFETY: the caller's.
        unsafe {
            let (entering, leaving) = (self.load(self.entering[0], step), self.load(self.leaving[0], step));
            for n in 0..N {
                let new = entering - self.load(self.entering[1], step + n);
                let old = leaving - self.load(self.leaving[1], step + n);
                let column = self.load(self.columns[0], step * N + n);
                let column = if CLEAR {
                    (-old).mul_add(old, new.mul_add(new, column))
                } else {
                    let (new, old) = (new * new, old * old);
                    column
                        + (new.simd_le(LARGEST_SQUARE).select(new, zero)
                            - old.simd_le(LARGEST_SQUARE).select(old, zero))
                };
                self.store(column, self.columns[0], step * N + n);
                self.distances[n] += column - self.load(self.columns[1], step * N + n);
            }
        }
    }

    /// Weighs the pairs at column `x`, for both of their pixels.
    #[inline(always)]
    unsafe fn add<const CLEAR: bool>(&self, x: usize, falloff: f32) {
        let zero = S::f32s::splat(self.simd, 0.0);
        // SAFETY: the caller's.
        unsafe {
            let own = self.load(self.centres[0], x);
            let (mut total, mut weights) = (self.load(self.totals[0], x), self.load(self.weights[0], x));
            for n in 0..N {
                let root = self.distances[n].mul_add(-falloff, 1.0).max(0.0);
                let (mut weight, difference) =
                    ((root * root) * (root * root), self.load(self.centres[1], x + n) - own);
                if !CLEAR {
                    weight = difference.abs().simd_lt(RAISED).select(weight, zero);
                }
                (total, weights) = (weight.mul_add(difference, total), weights + weight);
                self.store(
                    (-weight).mul_add(difference, self.load(self.totals[1], x + n)),
                    self.totals[1],
                    x + n,
                );
                self.store(weight + self.load(self.weights[1], x + n), self.weights[1], x + n);
            }
            // No offset is zero, so the other pixels' sums were not these, unless both belong to other bands.
            self.store(total, self.totals[0], x);
            self.store(weights, self.weights[0], x);
        }
    }
}
