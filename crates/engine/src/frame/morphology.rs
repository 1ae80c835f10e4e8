//! Sets of pixels: joining them, widening and narrowing them, and their convex hulls.

use std::cell::Cell;
use std::ops::Range;

use super::{Bitmap, Rect, dilated};

impl Bitmap {
    /// Joins each word with that of a bitmap of the same size. `join` must leave two zeros zero.
    #[inline(always)]
    fn joined(mut self, other: &Self, join: impl Fn(u64, u64) -> u64) -> Self {
        self.words.iter_mut().zip(&other.words).for_each(|(word, &other)| *word = join(*word, other));
        self
    }

    pub fn and(self, other: &Self) -> Self {
        self.joined(other, |a, b| a & b)
    }

    pub fn or(self, other: &Self) -> Self {
        self.joined(other, |a, b| a | b)
    }

    pub fn less(self, other: &Self) -> Self {
        self.joined(other, |a, b| a & !b)
    }

    pub fn inverted(mut self) -> Self {
        self.words.iter_mut().for_each(|word| *word = !*word);
        self.trimmed()
    }

    /// With the bits beyond the width cleared.
    pub fn trimmed(mut self) -> Self {
        let (pitch, last) = (self.pitch(), u64::MAX >> (self.size()[0].wrapping_neg() % 64));
        self.words.chunks_mut(pitch).for_each(|row| row[pitch - 1] &= last);
        self
    }

    /// With every pixel that is within `reach` of a set one, each way. `reach` is below 64.
    pub fn dilated(&self, reach: usize) -> Self {
        let (pitch, len) = (self.pitch(), self.words.len());
        // Each row takes in the rows below it, twice as many in each round. Empty rows above centre the window.
        let (mut tall, mut rows) = ([&vec![0; reach * pitch], &self.words[..]].concat(), 1);
        while rows <= 2 * reach {
            let more = rows.min(2 * reach + 1 - rows);
            let (words, shift) = (Cell::from_mut(&mut tall[..]).as_slice_of_cells(), more * pitch);
            words
                .iter()
                .zip(words.iter().skip(shift))
                .for_each(|(word, below)| word.set(word.get() | below.get()));
            rows += more;
        }
        tall.truncate(len);
        let (mut wide, mut line) = (Self::new(self.size()), vec![0; pitch + 2]);
        for (row, tall) in wide.words.chunks_mut(pitch).zip(tall.chunks(pitch)) {
            line[1..=pitch].copy_from_slice(tall);
            for (word, near) in row.iter_mut().zip(line.windows(3)) {
                let is_plain = near[1] == u64::MAX || near[0] | near[1] | near[2] == 0;
                *word = if is_plain { near[1] } else { dilated([near[0], near[1], near[2]], reach) };
            }
        }
        wide.trimmed()
    }

    /// The inverse of [`Bitmap::dilated`]. The frame's own edge takes nothing away.
    pub fn eroded(&self, reach: usize) -> Self {
        self.clone().inverted().dilated(reach).inverted()
    }

    /// Sets these columns of row `y`.
    pub fn fill(&mut self, columns: Range<usize>, y: usize) {
        let mut x = columns.start;
        while x < columns.end {
            let len = (64 - x % 64).min(columns.end - x);
            self.set_run(x, y, u64::MAX >> (64 - len));
            x += len;
        }
    }

    /// The columns from the first pixel of row `y` to its last.
    pub fn span(&self, y: usize) -> Option<Range<usize>> {
        let (row, is_set) = (self.row(y), |&word: &u64| word != 0);
        let (first, last) = (row.iter().position(is_set)?, row.iter().rposition(is_set)?);
        Some(
            64 * first + row[first].trailing_zeros() as usize
                ..64 * (last + 1) - row[last].leading_zeros() as usize,
        )
    }

    fn spans(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        (0..self.size()[1]).filter_map(|y| Some((y, self.span(y)?)))
    }

    /// The bounding box, unless it is empty.
    pub fn bounds(&self) -> Option<Rect> {
        self.spans()
            .map(|(y, span)| Rect { x: span.start, y, width: span.len(), height: 1 })
            .reduce(Rect::union)
    }

    /// The pixels whose centres are in the convex hull of the centres of those that are set.
    pub fn hull(&self) -> Self {
        let left = lower_hull(self.spans().map(|(y, span)| [y as i64, span.start as i64]));
        let right = lower_hull(self.spans().map(|(y, span)| [y as i64, 1 - span.end as i64]));
        let (mut hull, top) = (Self::new(self.size()), self.spans().next().map_or(0, |(y, _)| y));
        for (y, (left, right)) in (top..).zip(left.into_iter().zip(right)) {
            hull.fill(left as usize..(1 - right) as usize, y);
        }
        hull
    }
}

/// For each row from the first point's to the last one's, the least whole number that is not below
/// the points' convex hull. Each point is a row and a number, and the rows rise.
fn lower_hull(points: impl Iterator<Item = [i64; 2]>) -> Vec<i64> {
    let mut corners: Vec<[i64; 2]> = Vec::new();
    for [y, x] in points {
        while let [.., [y0, x0], [y1, x1]] = corners[..]
            && (x1 - x0) * (y - y0) >= (x - x0) * (y1 - y0)
        {
            corners.pop();
        }
        corners.push([y, x]);
    }
    let sides = corners.iter().zip(corners.iter().skip(1));
    let along = |(&[y0, x0], &[y1, x1]): (&[i64; 2], &[i64; 2])| {
        (0..y1 - y0).map(move |down| x0 - ((x0 - x1) * down).div_euclid(y1 - y0))
    };
    sides.flat_map(along).chain(corners.last().map(|last| last[1])).collect()
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    fn bitmap(size: [usize; 2], holds: impl Fn(usize, usize) -> bool) -> Bitmap {
        let mut bitmap = Bitmap::new(size);
        iproduct!(0..size[0], 0..size[1]).filter(|&(x, y)| holds(x, y)).for_each(|(x, y)| bitmap.set(x, y));
        bitmap
    }

    #[test]
    fn dilation_and_erosion_are_those_of_a_square() {
        for (size, reach) in iproduct!([[1, 1], [63, 9], [64, 12], [130, 17]], [0, 1, 2, 7, 20]) {
            let dots = bitmap(size, |x, y| (x * 31 + y * 57 + reach).is_multiple_of(89));
            let near = |at: usize, side: usize| at.saturating_sub(reach)..size[side].min(at + reach + 1);
            let wide = bitmap(size, |x, y| iproduct!(near(x, 0), near(y, 1)).any(|(x, y)| dots.get([x, y])));
            assert_eq!(dots.dilated(reach), wide);
            assert_eq!(dots.inverted().eroded(reach), wide.inverted());
        }
    }

    #[test]
    fn the_hull_of_a_convex_shapes_rim_is_that_shape() {
        for seed in 0..20 {
            let holds = |x: usize, y: usize| {
                x.abs_diff(70).pow(2) + (2 + seed % 3) * y.abs_diff(30).pow(2) < 900 + 37 * seed
                    && x + y > 70 + seed
            };
            let shape = bitmap([140, 60], holds);
            assert_eq!(shape.clone().less(&shape.eroded(1)).hull(), shape, "{seed}");
        }
        let corners = bitmap([9, 9], |x, y| [(1, 2), (7, 2), (1, 8)].contains(&(x, y)));
        assert_eq!(corners.hull(), bitmap([9, 9], |x, y| x >= 1 && y >= 2 && x + y <= 9));
        assert_eq!(corners.bounds(), Some(Rect { x: 1, y: 2, width: 7, height: 7 }));
        assert_eq!(Bitmap::new([9, 9]).hull().bounds(), None);
    }
}
