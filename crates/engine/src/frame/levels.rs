//! Luma as one byte a pixel, for code that looks at a picture and does not change it.

use super::{Layout, PlaneRef, Range, round, with_codec};

impl PlaneRef<'_> {
    /// The unrounded grey level of one pixel.
    #[inline(always)]
    pub fn grey(&self, x: usize, y: usize) -> f32 {
        with_codec!(self.format(), codec => codec.grey(self.row(y), x))
    }

    /// The whole grey level of one pixel.
    #[inline(always)]
    pub fn level(&self, x: usize, y: usize) -> u8 {
        let format = self.format();
        if format.layout == Layout::GRAY8 {
            return round(format.scale().grey(self.row(y)[x].into())) as u8;
        }
        round(self.grey(x, y)) as u8
    }

    /// Fills `levels` with the whole grey levels of row `y`.
    #[inline(always)]
    pub fn read_levels(&self, y: usize, levels: &mut [u8]) {
        let (format, row) = (self.format(), self.row(y));
        if format.holds_grey() {
            return levels[..row.len()].copy_from_slice(row);
        }
        if (format.layout, format.range) == (Layout::GRAY8, Range::Limited) {
            // Most video is this, and integers are quicker. 255 / 219 is 1 + 12 / 73.
            for (level, &sample) in levels.iter_mut().zip(row) {
                let above_black = u16::from(sample.clamp(16, 235) - 16);
                *level = (above_black + (12 * above_black + 36) / 73) as u8;
            }
            return;
        }
        with_codec!(format, codec => codec.read_levels(row, levels));
    }
}

#[cfg(test)]
mod tests {
    use crate::frame::{Format, Layout, Plane, Range};

    #[test]
    fn a_row_has_the_levels_of_its_pixels() {
        let (samples, mut levels) = (Vec::from_iter(0..=255), [0; 256]);
        for range in [Range::Full, Range::Limited, Range::Between(9, 99)] {
            let plane =
                Plane::new(&samples[..], 256, Format::new(256, 1, Layout::GRAY8, range).unwrap()).unwrap();
            plane.read_levels(0, &mut levels);
            assert!((0..256).all(|x| levels[x] == plane.level(x, 0)), "{range:?}");
        }
    }
}
