//! A bit for each pixel of a rectangle, most of them clear.

use std::ops::Range;

use itertools::izip;

/// How far [`Bits::spread`] reaches: over a letter's soft edge or black outline.
const SPREAD: usize = 2;

#[derive(Default)]
pub(super) struct Bits {
    words: Vec<u64>,
    /// Words in a row.
    pitch: usize,
    /// Whether each row has a bit set. The others need no work.
    used: Vec<bool>,
}

impl Bits {
    /// Clears every bit.
    pub fn reset(&mut self, width: usize, height: usize) {
        if (self.pitch, self.used.len()) != (width.div_ceil(64), height) {
            self.pitch = width.div_ceil(64);
            (self.words, self.used) = (vec![0; self.pitch * height], vec![false; height]);
        }
        for (row, used) in self.words.chunks_mut(self.pitch).zip(&mut self.used) {
            if std::mem::take(used) {
                row.fill(0);
            }
        }
    }

    pub fn row(&self, y: usize) -> &[u64] {
        &self.words[y * self.pitch..][..self.pitch]
    }

    /// Sets the bits of `pattern`, the lowest at column `x`. They must all lie in one word.
    #[inline(always)]
    pub fn set(&mut self, x: usize, y: usize, pattern: u64) {
        self.words[y * self.pitch + x / 64] |= pattern << (x % 64);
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
            let (row, near): (_, Range<usize>) =
                (seeds.row(y), y.saturating_sub(SPREAD)..height.min(y + SPREAD + 1));
            let (before, after) = ([0].iter().chain(row), row[1..].iter().chain(&[0]));
            for (index, (&before, &word, &after)) in izip!(before, row, after).enumerate() {
                let wide = (1..=SPREAD).fold(word, |wide, by| {
                    wide | word << by | word >> by | before >> (64 - by) | after << (64 - by)
                });
                if wide != 0 {
                    near.clone().for_each(|y| self.words[y * self.pitch + index] |= wide);
                }
            }
            self.used[near].fill(true);
        }
    }
}
