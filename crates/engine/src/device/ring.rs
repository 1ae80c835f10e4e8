//! The last few rows of a plane, for work that passes down it once and so stays in the cache.
//!
//! A line here is *padded*: it starts [`WIDEST`] floats before its first column, and has as many after its
//! last whole vector.

use super::simd::{Aligned, WIDEST};

/// Holds `ROWS` padded lines. A row takes the place of the one that is `ROWS` above it.
#[derive(Default)]
pub(crate) struct Ring<const ROWS: usize = 1> {
    floats: Aligned,
    pitch: usize,
}

impl<const ROWS: usize> Ring<ROWS> {
    /// Makes every float zero.
    pub fn reset(&mut self, width: usize) {
        self.reset_to(width, 0.0);
    }

    pub fn reset_to(&mut self, width: usize, value: f32) {
        self.pitch = width.next_multiple_of(WIDEST) + 2 * WIDEST;
        self.floats.reset(ROWS * self.pitch, value);
    }

    #[inline(always)]
    pub fn line(&self, y: isize) -> &[f32] {
        &self.floats[y.rem_euclid(ROWS as isize) as usize * self.pitch..][..self.pitch]
    }

    #[inline(always)]
    pub fn line_mut(&mut self, y: isize) -> &mut [f32] {
        &mut self.floats[y.rem_euclid(ROWS as isize) as usize * self.pitch..][..self.pitch]
    }
}

/// The columns of a row that are worked on, in whole vectors. A scan area often leaves a third of its
/// bounding box empty.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub start: usize,
    pub len: usize,
}

impl Span {
    pub fn whole(width: usize) -> Self {
        Self { start: 0, len: width.next_multiple_of(WIDEST) }
    }

    /// The least that holds all of `inside` that is not zero. That has whole vectors and no padding.
    #[inline(always)]
    pub fn of(inside: &[f32]) -> Self {
        let is_used = |run: &[f32; WIDEST]| run.iter().fold(0, |bits, flag| bits | flag.to_bits()) != 0;
        let runs = inside.as_chunks().0;
        let end = runs.iter().rposition(is_used).map_or(0, |last| last + 1);
        let start = runs[..end].iter().position(is_used).unwrap_or(0);
        Self { start: start * WIDEST, len: (end - start) * WIDEST }
    }

    #[inline(always)]
    pub fn end(self) -> usize {
        self.start + self.len
    }

    /// The least that holds both.
    #[inline(always)]
    pub fn union(self, other: Self) -> Self {
        if self.len == 0 || other.len == 0 {
            return if self.len == 0 { other } else { self };
        }
        let start = self.start.min(other.start);
        Self { start, len: self.end().max(other.end()) - start }
    }

    /// With one more vector on either side, as far as a row of `width` allows.
    #[inline(always)]
    pub fn widened(self, width: usize) -> Self {
        let start = self.start.saturating_sub(WIDEST);
        Self { start, len: (self.end() + WIDEST).min(Self::whole(width).len) - start }
    }

    /// Its part of a padded line, moved `shift` to the right. With all lines cut to one length, a loop
    /// needs one bounds check for them all.
    #[inline(always)]
    pub fn cut(self, padded: &[f32], shift: isize) -> &[f32] {
        &padded[self.start..][WIDEST.wrapping_add_signed(shift)..][..self.len]
    }

    #[inline(always)]
    pub fn cut_mut(self, padded: &mut [f32]) -> &mut [f32] {
        &mut padded[WIDEST + self.start..][..self.len]
    }

    /// As [`Span::cut_mut`], and gives the rest of the line's columns `value`.
    #[inline(always)]
    pub fn cut_amid(self, value: f32, padded: &mut [f32]) -> &mut [f32] {
        let end = padded.len() - WIDEST;
        for rest in [WIDEST..WIDEST + self.start, WIDEST + self.end()..end] {
            padded[rest].as_chunks_mut().0.fill([value; WIDEST]);
        }
        self.cut_mut(padded)
    }
}
