//! A bitmap that is mostly clear, and takes no time over its empty rows.

use itertools::izip;

use crate::frame::{Bitmap, dilated};

/// How far [`Bits::spread`] reaches: over a letter's soft edge or black outline.
const SPREAD: usize = 2;

#[derive(Default)]
pub(super) struct Bits {
    /// As wide as its words, since marks may spill over the rectangle's right side.
    bitmap: Bitmap,
    /// Whether each row has a bit set.
    used: Vec<bool>,
}

impl Bits {
    /// Clears every bit.
    pub fn reset(&mut self, width: usize, height: usize) {
        let size = [width.next_multiple_of(64), height];
        if self.bitmap.size() != size {
            *self = Self { bitmap: Bitmap::new(size), used: vec![false; height] };
        }
        for (row, used) in self.bitmap.words.chunks_mut(size[0] / 64).zip(&mut self.used) {
            if std::mem::take(used) {
                row.fill(0);
            }
        }
    }

    pub fn row(&self, y: usize) -> &[u64] {
        self.bitmap.row(y)
    }

    /// As [`Bitmap::set_run`].
    #[inline(always)]
    pub fn set(&mut self, x: usize, y: usize, pattern: u64) {
        self.bitmap.set_run(x, y, pattern);
        self.used[y] |= pattern != 0;
    }

    /// The rows in which the two differ. They must be of one size.
    pub fn rows_unlike(&self, other: &Self) -> impl Iterator<Item = usize> {
        (0..self.used.len()).filter(|&y| (self.used[y] || other.used[y]) && self.row(y) != other.row(y))
    }

    /// Sets every bit that is near one of `seeds`, which must be of the same size.
    #[inline(always)]
    pub fn spread(&mut self, seeds: &Self) {
        let height = self.used.len();
        for y in (0..height).filter(|&y| seeds.used[y]) {
            let (row, near) = (seeds.row(y), y.saturating_sub(SPREAD)..height.min(y + SPREAD + 1));
            let (before, after) = ([0].iter().chain(row), row[1..].iter().chain(&[0]));
            for (index, (&before, &word, &after)) in izip!(before, row, after).enumerate() {
                let wide = dilated([before, word, after], SPREAD);
                if wide != 0 {
                    near.clone().for_each(|y| self.bitmap.set_run(64 * index, y, wide));
                }
            }
            self.used[near].fill(true);
        }
    }
}
