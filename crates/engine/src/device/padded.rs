//! Floats in rows, with zeros all round them, so that a stencil's loop knows nothing of borders.

use std::cell::RefCell;

use rayon::prelude::*;

use super::cpu::band_rows;
use super::simd::{Aligned, WIDEST};

/// Each row has one line for every channel.
#[derive(Default)]
pub(crate) struct PaddedPlane {
    floats: Aligned,
    shape: Shape,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Shape {
    width: usize,
    height: usize,
    channels: usize,
    /// Rows of zeros above and below. At the sides, it is rounded up to whole vectors.
    margin: usize,
    /// Whether the zeros between the lines are left for each [`Row`] to make.
    is_recast: bool,
}

impl Shape {
    fn recast([width, height]: [usize; 2], channels: usize) -> Self {
        Self { width, height, channels, margin: 2, is_recast: true }
    }

    fn len(self) -> usize {
        self.start((self.height + self.margin) as isize, 0)
    }

    #[inline(always)]
    fn span(self) -> usize {
        self.width.next_multiple_of(WIDEST)
    }

    #[inline(always)]
    fn side(self) -> usize {
        self.margin.next_multiple_of(WIDEST)
    }

    /// One line's zeros also stand before the next.
    #[inline(always)]
    fn pitch(self) -> usize {
        self.span() + self.side()
    }

    #[inline(always)]
    fn start(self, y: isize, channel: usize) -> usize {
        self.side() + (self.margin.wrapping_add_signed(y) * self.channels + channel) * self.pitch()
    }
}

impl PaddedPlane {
    /// With a margin of 3. A change of shape makes every float zero.
    pub fn reshape(&mut self, size: [usize; 2], channels: usize) -> &mut Self {
        self.reshape_with_margin(size, channels, 3)
    }

    pub fn reshape_with_margin(
        &mut self,
        [width, height]: [usize; 2],
        channels: usize,
        margin: usize,
    ) -> &mut Self {
        let shape = Shape { width, height, channels, margin: margin.max(1), is_recast: false };
        if std::mem::replace(&mut self.shape, shape) != shape {
            self.floats.reset(shape.len(), 0.0);
        }
        self
    }

    /// A new shape, for a padded plane whose every row is about to be written in full. Only the zeros all round
    /// are made, which takes far less time than [`PaddedPlane::reshape`].
    pub fn recast(&mut self, size: [usize; 2], channels: usize) -> &mut Self {
        let shape = Shape::recast(size, channels);
        let end = shape.len();
        if self.floats.len() < end {
            self.floats.reset(end, 0.0);
        } else if self.shape != shape {
            self.floats[..shape.start(0, 0)].fill(0.0);
            self.floats[shape.start(shape.height as isize, 0)..end].fill(0.0);
        }
        self.shape = shape;
        self
    }

    /// The capacity that [`PaddedPlane::recast`] needs.
    pub fn room_for(size: [usize; 2], channels: usize) -> usize {
        Shape::recast(size, channels).len()
    }

    /// The floats that it has room for.
    pub fn capacity(&self) -> usize {
        self.floats.len()
    }

    #[inline(always)]
    pub fn size(&self) -> [usize; 2] {
        [self.shape.width, self.shape.height]
    }

    /// Floats from one line to the next.
    #[inline(always)]
    pub fn pitch(&self) -> usize {
        self.shape.pitch()
    }

    /// A channel of row `y`, in whole vectors.
    #[inline(always)]
    pub fn line(&self, y: usize, channel: usize) -> &[f32] {
        self.moved(y, channel, [0, 0])
    }

    /// As [`PaddedPlane::line`], with each place holding its neighbour this far right and down.
    #[inline(always)]
    pub fn moved(&self, y: usize, channel: usize, by: [isize; 2]) -> &[f32] {
        &self.onward(y, channel, by)[..self.shape.span()]
    }

    /// The line this far down from row `y`, padded as a [`Ring`](super::ring::Ring)'s is.
    #[inline(always)]
    pub fn padded(&self, y: usize, channel: usize, down: isize) -> &[f32] {
        self.onward(y, channel, [-(WIDEST as isize), down])
    }

    /// Everything from the start of [`PaddedPlane::moved`] on.
    #[inline(always)]
    pub fn onward(&self, y: usize, channel: usize, [right, down]: [isize; 2]) -> &[f32] {
        &self.floats[self.shape.start(y as isize + down, channel).wrapping_add_signed(right)..]
    }

    /// Everything from the first row on. What lies beyond the width must stay zero.
    pub fn floats_mut(&mut self) -> &mut [f32] {
        &mut self.floats[self.shape.start(0, 0)..]
    }

    /// Takes its values from `floats`, which are stored by channel, row and column.
    pub fn fill_from(&mut self, floats: &[f32]) {
        let Shape { width, height, .. } = self.shape;
        for (index, line) in floats.chunks(width).enumerate() {
            let start = self.shape.start((index % height) as isize, index / height);
            self.floats[start..][..width].copy_from_slice(line);
        }
    }

    /// The inverse of [`PaddedPlane::fill_from`].
    pub fn to_vec(&self) -> Vec<f32> {
        let Shape { width, height, channels, .. } = self.shape;
        let lines =
            itertools::iproduct!(0..channels, 0..height).map(|(channel, y)| &self.line(y, channel)[..width]);
        lines.collect::<Vec<_>>().concat()
    }

    /// The rows, for the pool's threads to fill.
    pub fn par_rows(&mut self) -> impl IndexedParallelIterator<Item = Row<'_>> {
        self.par_groups::<1>().map(|[row]| row)
    }

    /// The rows, `N` at a time. Those that the last group has too many are empty.
    pub fn par_groups<const N: usize>(&mut self) -> impl IndexedParallelIterator<Item = [Row<'_>; N]> {
        let (shape, len) = (self.shape, self.shape.channels * self.pitch());
        let groups = self.floats_mut()[..shape.height * len].par_chunks_mut(N * len);
        let least = band_rows(shape.width * shape.channels, shape.height) / (4 * N);
        groups.enumerate().with_min_len(least).map(move |(group, floats)| {
            let mut rows = floats.chunks_mut(len);
            std::array::from_fn(|i| Row { y: group * N + i, floats: rows.next().unwrap_or_default(), shape })
        })
    }
}

/// One row to write. Whatever is left beyond the width is cleared afterwards.
pub(crate) struct Row<'a> {
    pub y: usize,
    floats: &'a mut [f32],
    shape: Shape,
}

impl Row<'_> {
    /// In whole vectors.
    #[inline(always)]
    pub fn line(&mut self, channel: usize) -> &mut [f32] {
        let [line] = self.lines(channel);
        line
    }

    /// The lines of `N` channels, from `first` on.
    #[inline(always)]
    pub fn lines<const N: usize>(&mut self, first: usize) -> [&mut [f32]; N] {
        let (pitch, span) = (self.shape.pitch(), self.shape.span());
        let mut rest = &mut self.floats[first * pitch..];
        std::array::from_fn(|_| {
            let line;
            (line, rest) = std::mem::take(&mut rest).split_at_mut(pitch);
            &mut line[..span]
        })
    }
}

impl Drop for Row<'_> {
    fn drop(&mut self) {
        let (Shape { width, is_recast, .. }, span) = (self.shape, self.shape.span());
        if width < span || is_recast {
            for line in self.floats.chunks_exact_mut(self.shape.pitch()) {
                line[width..][..WIDEST].fill(0.0);
                line[span..][..WIDEST].fill(0.0);
            }
        }
    }
}

/// Lends `N` lines of at least `len` floats, in whole vectors, that belong to this thread. They
/// hold whatever was left in them.
pub(crate) fn with_scratch<const N: usize, R>(len: usize, work: impl FnOnce([&mut [f32]; N]) -> R) -> R {
    thread_local!(static SCRATCH: RefCell<Aligned> = RefCell::default());
    let len = len.next_multiple_of(WIDEST);
    SCRATCH.with_borrow_mut(|floats| {
        if floats.len() < N * len {
            floats.reset(N * len, 0.0);
        }
        let mut lines = floats.chunks_exact_mut(len);
        work(std::array::from_fn(|_| lines.next().unwrap_or_default()))
    })
}
