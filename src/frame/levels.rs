//! Luma as one byte a pixel, for code that looks at a picture and does not change it.
//!
//! Most video already is that, and is not copied. Its levels then keep their limited range, so
//! such code must go by differences, and find black for itself.

use super::format::MAX_SIDE;
use super::{Format, Layout, Plane, PlaneRef, Range, Rect, round, with_codec};

impl<'a> PlaneRef<'a> {
    fn holds_levels(&self) -> bool {
        let format = self.format();
        format.layout == Layout::GRAY8 && matches!(format.range, Range::Full | Range::Limited)
    }

    /// One pixel of [`Self::levels`].
    #[inline(always)]
    pub fn level(&self, x: usize, y: usize) -> u8 {
        if self.holds_levels() {
            return self.row(y)[x];
        }
        with_codec!(self.format(), codec => round(codec.grey(self.row(y), x)) as u8)
    }

    /// This plane with a byte a pixel, in `store` if need be. Only `rect` is sure to be filled.
    #[inline(always)]
    pub fn levels(self, rect: Rect, store: &'a mut Vec<u8>) -> Self {
        if self.holds_levels() {
            return self;
        }
        let (width, part) = (self.width(), self.part(rect, 1));
        store.resize(width * self.height(), 0);
        let grey = &mut [0.0; MAX_SIDE][..rect.width];
        for (y, row) in store.chunks_mut(width).skip(rect.y).take(rect.height).enumerate() {
            part.read_row(y, grey, 0.0);
            row[rect.x..].iter_mut().zip(&*grey).for_each(|(level, &grey)| *level = round(grey) as u8);
        }
        let format = Format { layout: Layout::GRAY8, range: Range::Full, ..self.format() };
        Plane::new(&store[..], width, format).expect("the store was just given this size")
    }
}
