//! Rows of pixels at a stride, and views of parts of them.

use super::{Format, Range};
use crate::error::{Error, Result};

/// A rectangle in pixels from the top left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rect {
    /// The first column.
    pub x: usize,
    /// The first row.
    pub y: usize,
    /// In pixels.
    pub width: usize,
    /// In pixels.
    pub height: usize,
}

impl Rect {
    /// The first column beyond it.
    pub fn right(self) -> usize {
        self.x + self.width
    }

    /// The first row below it.
    pub fn bottom(self) -> usize {
        self.y + self.height
    }

    /// Whether all of `other` is inside.
    pub fn contains(self, other: Self) -> bool {
        self.x <= other.x
            && self.y <= other.y
            && self.right() >= other.right()
            && self.bottom() >= other.bottom()
    }

    /// The bounding box of both.
    pub fn union(self, other: Self) -> Self {
        let (x, y) = (self.x.min(other.x), self.y.min(other.y));
        Self {
            x,
            y,
            width: self.right().max(other.right()) - x,
            height: self.bottom().max(other.bottom()) - y,
        }
    }

    /// With its sides moved out to multiples of `steps`, as far as the frame allows.
    #[doc(hidden)]
    pub fn aligned(self, [across, down]: [usize; 2], format: Format) -> Self {
        let (x, y) = (self.x / across * across, self.y / down * down);
        let (right, bottom) = (self.right().next_multiple_of(across), self.bottom().next_multiple_of(down));
        Self { x, y, width: right.min(format.width) - x, height: bottom.min(format.height) - y }
    }

    /// With a margin all round, as far as the frame allows.
    pub(crate) fn widened(self, margin: usize, format: Format) -> Self {
        let (x, y) = (self.x.saturating_sub(margin), self.y.saturating_sub(margin));
        let (right, bottom) =
            (format.width.min(self.right() + margin), format.height.min(self.bottom() + margin));
        Self { x, y, width: right - x, height: bottom - y }
    }
}

/// `data` always holds every row of `format`, and may end with the last pixel.
#[derive(Clone, Copy, Debug)]
pub struct Plane<D> {
    data: D,
    stride: usize,
    format: Format,
}

pub type PlaneRef<'a> = Plane<&'a [u8]>;
pub type PlaneMut<'a> = Plane<&'a mut [u8]>;

impl<D: AsRef<[u8]>> Plane<D> {
    pub fn new(data: D, stride: usize, format: Format) -> Result<Self> {
        let (row, found) = (format.row_bytes(), data.as_ref().len());
        let needed = stride.saturating_mul(format.height - 1).saturating_add(row);
        if stride < row || found < needed {
            return Err(Error::Frame(format!(
                "{found} bytes at a stride of {stride} cannot hold {} rows of {row} bytes",
                format.height
            )));
        }
        Ok(Self { data, stride, format })
    }

    pub fn into_data(self) -> D {
        self.data
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn width(&self) -> usize {
        self.format.width
    }

    pub fn height(&self) -> usize {
        self.format.height
    }

    pub fn stride(&self) -> usize {
        self.stride
    }

    /// From the first pixel on, with the gaps between the rows.
    pub fn bytes(&self) -> &[u8] {
        self.data.as_ref()
    }

    #[inline(always)]
    pub fn row(&self, y: usize) -> &[u8] {
        &self.bytes()[y * self.stride..][..self.format.row_bytes()]
    }

    pub fn rows(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.height()).map(|y| self.row(y))
    }

    pub fn view(&self) -> PlaneRef<'_> {
        Plane { data: self.bytes(), stride: self.stride, format: self.format }
    }

    pub fn with_range(self, range: Range) -> Self {
        Self { format: Format { range, ..self.format }, ..self }
    }

    pub(crate) fn interlaced(self, interlaced: bool) -> Self {
        Self { format: self.format.interlaced(interlaced), ..self }
    }

    /// The pixels of `rect`, whose rows are `row_step` rows apart: 2 picks one field.
    pub fn part(&self, rect: Rect, row_step: usize) -> PlaneRef<'_> {
        let (start, format) = self.locate(rect, row_step);
        Plane { data: &self.bytes()[start..], stride: self.stride * row_step, format }
    }

    fn locate(&self, rect: Rect, row_step: usize) -> (usize, Format) {
        let last_row = rect.y + (rect.height - 1) * row_step;
        assert!(rect.x + rect.width <= self.width() && last_row < self.height());
        let format = Format { width: rect.width, height: rect.height, interlaced: false, ..self.format };
        (rect.y * self.stride + rect.x * format.layout.pixel_bytes(), format)
    }
}

impl<D: AsRef<[u8]> + AsMut<[u8]>> Plane<D> {
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.data.as_mut()
    }

    #[inline(always)]
    pub fn row_mut(&mut self, y: usize) -> &mut [u8] {
        &mut self.data.as_mut()[y * self.stride..][..self.format.row_bytes()]
    }

    pub fn view_mut(&mut self) -> PlaneMut<'_> {
        Plane { data: self.data.as_mut(), stride: self.stride, format: self.format }
    }

    /// As [`Plane::part`].
    pub fn part_mut(&mut self, rect: Rect, row_step: usize) -> PlaneMut<'_> {
        let (start, format) = self.locate(rect, row_step);
        Plane { data: &mut self.data.as_mut()[start..], stride: self.stride * row_step, format }
    }

    /// Copies the pixels of a plane of the same size and layout.
    pub fn copy_from(&mut self, source: PlaneRef<'_>) {
        for (y, row) in source.rows().enumerate() {
            self.row_mut(y).copy_from_slice(row);
        }
    }

    /// As [`Plane::copy_from`], but for the pixels of `hole`.
    pub fn copy_around(&mut self, source: PlaneRef<'_>, hole: Rect) {
        let [left, right] = [hole.x, hole.right()].map(|x| x * self.format.layout.pixel_bytes());
        for (y, from) in source.rows().enumerate() {
            let to = self.row_mut(y);
            if (hole.y..hole.bottom()).contains(&y) {
                to[..left].copy_from_slice(&from[..left]);
                to[right..].copy_from_slice(&from[right..]);
            } else {
                to.copy_from_slice(from);
            }
        }
    }

    /// Bands of `rows` rows, for threads to share. The last may be shorter.
    pub fn par_bands(
        &mut self,
        rows: usize,
    ) -> impl rayon::iter::IndexedParallelIterator<Item = PlaneMut<'_>> {
        use rayon::prelude::*;
        let (stride, format) = (self.stride, self.format);
        let bands = self.data.as_mut().par_chunks_mut(rows * stride).take(format.height.div_ceil(rows));
        bands.enumerate().map(move |(band, data)| {
            let height = rows.min(format.height - band * rows);
            Plane { data, stride, format: Format { height, ..format } }
        })
    }
}
