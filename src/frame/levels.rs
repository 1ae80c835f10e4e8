//! Luma as one byte a pixel, for code that looks at a picture and does not change it.

use super::{Layout, PlaneRef, round, with_codec};

impl PlaneRef<'_> {
    /// The whole grey level of one pixel.
    #[inline(always)]
    pub fn level(&self, x: usize, y: usize) -> u8 {
        let format = self.format();
        if format.layout == Layout::GRAY8 {
            return round(format.scale().grey(self.row(y)[x].into())) as u8;
        }
        with_codec!(format, codec => round(codec.grey(self.row(y), x)) as u8)
    }

    /// Fills `levels` with the whole grey levels of row `y`.
    #[inline(always)]
    pub fn read_levels(&self, y: usize, levels: &mut [u8]) {
        let (format, row) = (self.format(), self.row(y));
        if format.holds_grey() {
            return levels[..row.len()].copy_from_slice(row);
        }
        with_codec!(format, codec => codec.read_levels(row, levels));
    }
}
