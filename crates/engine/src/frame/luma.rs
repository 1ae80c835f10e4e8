//! Reads a plane's pixels as grey levels, and writes grey levels back. Mirrors `kernels/luma.cu`.

use super::format::limit;
use super::{Format, Plane, Range, Sample, Scale};

/// The nearest integer to a sample or a level, with halves to even. Adding 2^23 leaves it in the low
/// bits; a cast would not vectorise.
#[inline(always)]
pub(crate) fn round(value: f32) -> u16 {
    (value + 8_388_608.0).to_bits() as u16
}

/// Converts pixels of `N` samples of `BYTES` bytes each. The shape is constant so that loops over
/// a row vectorise.
#[derive(Clone, Copy)]
pub(crate) struct Codec<const BYTES: usize, const N: usize> {
    weights: [f32; 4],
    big_endian: bool,
    scale: Scale,
}

/// Evaluates `$body` with `$codec` bound to the [`Codec`] for `$format`.
macro_rules! with_codec {
    ($format:expr, $codec:ident => $body:expr) => {
        with_codec!($format, $codec => $body; (1, 1) (1, 2) (1, 3) (1, 4) (2, 1) (2, 4) (4, 1))
    };
    ($format:expr, $codec:ident => $body:expr; $(($bytes:literal, $n:literal))*) => {{
        let format: $crate::frame::Format = $format;
        match (format.layout.sample.bytes(), format.layout.per_pixel) {
            $(($bytes, $n) => {
                let $codec = $crate::frame::Codec::<$bytes, $n>::new(format);
                $body
            })*
            shape => unreachable!("no layout has the shape {shape:?}"),
        }
    }};
}
pub(crate) use with_codec;

impl<const BYTES: usize, const N: usize> Codec<BYTES, N> {
    #[inline(always)]
    pub fn new(format: Format) -> Self {
        let big_endian = format.layout.sample == Sample::U16Be;
        Self { weights: format.layout.weights, big_endian, scale: format.scale() }
    }

    #[inline(always)]
    fn ordered(self, word: u16) -> u16 {
        if self.big_endian { word.swap_bytes() } else { word }
    }

    #[inline(always)]
    fn get(self, sample: &[u8; BYTES]) -> f32 {
        match sample[..] {
            [low, high] => self.ordered(u16::from_le_bytes([low, high])).into(),
            [a, b, c, d] => f32::from_ne_bytes([a, b, c, d]),
            _ => sample[0].into(),
        }
    }

    #[inline(always)]
    fn set(self, sample: &mut [u8; BYTES], whole: f32) {
        let word = self.ordered(round(whole));
        sample.copy_from_slice(&word.to_le_bytes()[..BYTES]);
    }

    #[inline(always)]
    fn luma(self, pixel: &[[u8; BYTES]; N]) -> f32 {
        if N == 1 {
            return self.get(&pixel[0]);
        }
        (0..N).map(|i| self.weights[i] * self.get(&pixel[i])).sum()
    }

    #[inline(always)]
    fn pixels(row: &[u8]) -> &[[[u8; BYTES]; N]] {
        row.as_chunks().0.as_chunks().0
    }

    /// The grey level of pixel `x` of `row`.
    #[inline(always)]
    pub fn grey(self, row: &[u8], x: usize) -> f32 {
        self.scale.grey(self.luma(&Self::pixels(row)[x]))
    }

    /// Whether each byte is a grey level as it stands, which saves most of the arithmetic.
    #[inline(always)]
    fn holds_grey(self) -> bool {
        BYTES == 1 && N == 1 && self.scale.is_identity()
    }

    #[inline(always)]
    pub(super) fn read(self, row: &[u8], grey: &mut [f32], offset: f32) {
        if self.holds_grey() {
            return grey.iter_mut().zip(row).for_each(|(grey, &byte)| *grey = f32::from(byte) + offset);
        }
        for (grey, pixel) in grey.iter_mut().zip(Self::pixels(row)) {
            *grey = self.scale.grey(self.luma(pixel)) + offset;
        }
    }

    #[inline(always)]
    pub(super) fn read_levels(self, row: &[u8], levels: &mut [u8]) {
        for (level, pixel) in levels.iter_mut().zip(Self::pixels(row)) {
            *level = round(self.scale.grey(self.luma(pixel))) as u8;
        }
    }

    #[inline(always)]
    pub(super) fn write(self, row: &mut [u8], grey: &[f32], offset: f32) {
        if self.holds_grey() {
            for (byte, grey) in row.as_chunks_mut().0.iter_mut().zip(grey) {
                self.set(byte, self.scale.nearest(grey - offset));
            }
            return;
        }
        let pixels = row.as_chunks_mut::<BYTES>().0.as_chunks_mut::<N>().0;
        for (pixel, grey) in pixels.iter_mut().zip(grey) {
            self.set_grey(pixel, grey - offset);
        }
    }

    #[inline(always)]
    fn blend(self, row: &mut [u8], added: &[f32], replaced: &[f32]) {
        let changes = added.iter().zip(replaced);
        if self.holds_grey() {
            for (byte, (added, replaced)) in row.as_chunks_mut().0.iter_mut().zip(changes) {
                let grey = self.get(byte);
                self.set(byte, self.scale.nearest(grey + (added - replaced * grey)));
            }
            return;
        }
        let pixels = row.as_chunks_mut::<BYTES>().0.as_chunks_mut::<N>().0;
        for (pixel, (added, replaced)) in pixels.iter_mut().zip(changes) {
            let grey = self.scale.grey(self.luma(pixel));
            self.set_grey(pixel, limit(grey + (added - replaced * grey), 255.0));
        }
    }

    #[inline(always)]
    fn set_grey(self, pixel: &mut [[u8; BYTES]; N], grey: f32) {
        if BYTES == 4 {
            return pixel[0].copy_from_slice(&grey.to_ne_bytes());
        }
        let change = grey - self.scale.grey(self.luma(pixel));
        for (sample, weight) in pixel.iter_mut().zip(self.weights) {
            let change = if weight > 0.0 { change } else { 0.0 };
            self.set(sample, self.scale.moved(self.get(sample), change));
        }
    }

    fn extremes(self, row: &[u8]) -> Range {
        let values = Self::pixels(row).iter().map(|pixel| self.luma(pixel).round_ties_even() as u16);
        let (low, high) = values.fold((u16::MAX, 0), |(low, high), v| (low.min(v), high.max(v)));
        Range::Between(low, high)
    }
}

impl<D: AsRef<[u8]>> Plane<D> {
    /// Fills `grey` with the grey levels of row `y`, plus `offset`.
    #[inline(always)]
    pub fn read_row(&self, y: usize, grey: &mut [f32], offset: f32) {
        with_codec!(self.format(), codec => codec.read(self.row(y), grey, offset));
    }

    /// All grey levels, row after row.
    pub fn to_grey(&self) -> Vec<f32> {
        let mut grey = vec![0.0; self.width() * self.height()];
        for (y, row) in grey.chunks_mut(self.width()).enumerate() {
            self.read_row(y, row, 0.0);
        }
        grey
    }

    /// The lowest and highest luma.
    pub fn used_range(&self) -> Range {
        with_codec!(self.format(), codec => {
            self.rows().map(|row| codec.extremes(row)).fold(Range::Used, Range::union)
        })
    }
}

impl<D: AsRef<[u8]> + AsMut<[u8]>> Plane<D> {
    /// Gives row `y` the levels in `grey`, less `offset`. Chroma and alpha stay as they are.
    #[inline(always)]
    pub fn write_row(&mut self, y: usize, grey: &[f32], offset: f32) {
        with_codec!(self.format(), codec => codec.write(self.row_mut(y), grey, offset));
    }

    /// From column `left` of row `y` on, each level gains `added` and loses the share `replaced` of itself.
    #[inline(always)]
    pub(crate) fn blend_row(&mut self, y: usize, left: usize, added: &[f32], replaced: &[f32]) {
        let start = left * self.format().layout.pixel_bytes();
        with_codec!(self.format(), codec => codec.blend(&mut self.row_mut(y)[start..], added, replaced));
    }

    /// The inverse of [`Plane::to_grey`].
    pub fn set_grey(&mut self, grey: &[f32]) {
        for (y, row) in grey.chunks(self.width()).enumerate() {
            self.write_row(y, row, 0.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::frame::{Format, Layout, Plane, Range, Sample};

    fn plane(bytes: &[u8], layout: Layout, range: Range) -> Plane<Vec<u8>> {
        let format = Format::new(bytes.len() / layout.pixel_bytes(), 1, layout, range).unwrap();
        Plane::new(bytes.to_vec(), bytes.len(), format).unwrap()
    }

    #[test]
    fn limited_range_spans_the_grey_levels_and_keeps_its_footroom() {
        let mut plane = plane(&[3, 16, 235, 250], Layout::GRAY8, Range::Limited);
        let grey = plane.to_grey();
        assert_eq!(grey.iter().map(|g| g.round()).collect::<Vec<_>>(), [0.0, 0.0, 255.0, 255.0]);
        plane.set_grey(&grey);
        assert_eq!(plane.row(0), [3, 16, 235, 250]);
    }

    #[test]
    fn rgb_gains_the_change_in_luma_and_keeps_alpha() {
        let mut plane = plane(&[10, 100, 250, 7, 90, 90, 90, 8], Layout::BGRA, Range::Full);
        let grey = plane.to_grey();
        assert!((grey[0] - (0.114 * 10.0 + 0.587 * 100.0 + 0.299 * 250.0)).abs() < 0.01);
        assert_eq!(grey[1], 90.0);
        plane.set_grey(&[grey[0] + 10.0, 80.4]);
        assert_eq!(plane.row(0), [20, 110, 255, 7, 80, 80, 80, 8]);
    }

    #[test]
    fn packed_yuv_keeps_chroma() {
        let mut plane = plane(&[1, 50, 2, 60], Layout::UYVY, Range::Full);
        plane.set_grey(&[70.5, 0.0]);
        assert_eq!(plane.row(0), [1, 71, 2, 0]);
    }

    #[test]
    fn deep_samples_map_the_range_they_use_in_either_byte_order() {
        let big = Layout::luma(Sample::U16Be, 1, 0);
        assert_eq!(plane(&[1, 0, 15, 240], big, Range::Used).used_range(), Range::Between(256, 4080));
        let mut plane = plane(&[0, 0, 15, 240], big, Range::Between(0, 4080));
        assert_eq!(plane.to_grey(), [0.0, 255.0]);
        plane.set_grey(&[16.5, 255.0]);
        assert_eq!(plane.row(0), [1, 8, 15, 240]);
    }
}
