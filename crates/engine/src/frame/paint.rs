//! Paints on a picture, however its format stores colour. Alpha stays.

use super::bitmap::spread;
use super::colour::{ChromaPlanes, NEUTRAL, Site};
use super::{Bitmap, Layout, MAX_SIDE, Picture, Rect, Sample};

/// Each has the same value in both chroma components, so their order never matters. On a grey
/// format, all but black are white.
#[derive(Clone, Copy, PartialEq)]
pub enum Paint {
    Black,
    White,
    Green,
    Magenta,
}

impl Paint {
    /// Its luma, its chroma, its green, and its red and blue.
    fn levels(self) -> [u8; 4] {
        match self {
            Self::Black => [0, NEUTRAL, 0, 0],
            Self::White => [255, NEUTRAL, 255, 255],
            Self::Green => [150, 32, 255, 0],
            Self::Magenta => [105, 224, 0, 255],
        }
    }
}

/// The samples of one row that are to be painted.
trait Chosen {
    /// Calls `visit` with each one's column.
    fn visit(&self, visit: impl FnMut(usize));
}

impl Chosen for [u8] {
    fn visit(&self, visit: impl FnMut(usize)) {
        (0..self.len()).filter(|&x| self[x] != 0).for_each(visit);
    }
}

/// A bitmap's row, moved right and then shrunk by a shift.
struct Bits<'a>(&'a Bitmap, usize, usize, u32);

impl Chosen for Bits<'_> {
    fn visit(&self, mut visit: impl FnMut(usize)) {
        let &Self(bitmap, row, left, shift) = self;
        bitmap.visit(row, |x| visit((left + x) >> shift));
    }
}

impl Layout {
    fn scatter(self, row: &mut [u8], site: Site, chosen: &(impl Chosen + ?Sized), value: u16) {
        let bytes = self.sample.bytes();
        let word = if self.sample == Sample::U16Be { value.to_be_bytes() } else { value.to_le_bytes() };
        chosen.visit(|x| {
            // A row of packed YUV of odd width ends before its last chroma sample.
            if let Some(sample) =
                row.get_mut((site.first + x * site.step) * bytes..).and_then(|rest| rest.get_mut(..bytes))
            {
                (sample[0], sample[bytes - 1]) = (word[0], word[bytes - 1]);
            }
        });
    }
}

impl Picture<'_> {
    /// The sample that `paint` has at a place in a pixel of the first plane.
    fn sample(&self, paint: Paint, at: usize) -> u16 {
        let (format, [luma, _, green, others]) = (self.plane.format(), paint.levels());
        format.scale().sample(f32::from(match self.chroma_shift() {
            None => green.max(others),
            Some(_) if !format.layout.is_rgb() => luma,
            Some(_) if format.layout.weights[at] > 0.5 => green,
            Some(_) => others,
        }))
    }

    fn paint_luma(&mut self, paint: Paint, y: usize, chosen: &(impl Chosen + ?Sized)) {
        let layout = self.plane.format().layout;
        for first in layout.channels() {
            let value = self.sample(paint, first);
            layout.scatter(self.plane.row_mut(y), Site { first, step: layout.per_pixel }, chosen, value);
        }
    }

    /// `row` and the columns are the chroma's own.
    fn paint_chroma(&mut self, paint: Paint, row: usize, chosen: &(impl Chosen + ?Sized)) {
        let layout = self.plane.format().layout;
        let value = u16::from(paint.levels()[1]) << (layout.bits - 8);
        if let Some(ChromaPlanes { first, second, .. }) = &mut self.chroma {
            let step = first.format().layout.per_pixel;
            layout.scatter(first.row_mut(row), Site { first: 0, step }, chosen, value);
            layout.scatter(
                second.as_mut().unwrap_or(first).row_mut(row),
                Site { first: step - 1, step },
                chosen,
                value,
            );
        } else if let Some((sites, _)) = layout.packed_chroma() {
            sites.into_iter().for_each(|site| layout.scatter(self.plane.row_mut(row), site, chosen, value));
        }
    }

    /// Paints the pixels that `choose` sets to 1 in each row's flags. Chroma that chosen pixels share
    /// with others takes a colour, so that thin lines show, but never black.
    pub(crate) fn paint(&mut self, paint: Paint, mut choose: impl FnMut(usize, &mut [u8])) {
        let (format, shift) = (self.plane.format(), self.chroma_shift());
        let [across, down] = shift.unwrap_or_default();
        let (mut flags, mut shared) = ([0; MAX_SIDE], [0; MAX_SIDE]);
        let (flags, shared) = (&mut flags[..format.width], &mut shared[..format.width.div_ceil(1 << across)]);
        let join = |a: u8, b: &u8| if paint == Paint::Black { a & b } else { a | b };
        for row in 0..format.height.div_ceil(1 << down) {
            shared.fill((paint == Paint::Black).into());
            for y in row << down..format.height.min((row + 1) << down) {
                choose(y, flags);
                if format.layout == Layout::GRAY8 {
                    let value = self.sample(paint, 0) as u8;
                    self.plane
                        .row_mut(y)
                        .iter_mut()
                        .zip(&*flags)
                        .for_each(|(byte, &flag)| *byte = if flag == 0 { *byte } else { value });
                } else {
                    self.paint_luma(paint, y, &*flags);
                }
                for (shared, flags) in
                    shared.iter_mut().zip(flags.chunks(1 << across)).filter(|_| shift.is_some())
                {
                    *shared = flags.iter().fold(*shared, join);
                }
            }
            self.paint_chroma(paint, row, &*shared);
        }
    }

    /// Makes it all black, as a frame must be that cannot be blanked outside its region.
    pub fn blacken(&mut self) {
        self.paint(Paint::Black, |_, flags| flags.fill(1));
    }

    /// Paints the pixels of a bitmap that stands for [`super::Plane::part`].
    pub(crate) fn paint_bitmap(&mut self, paint: Paint, rect: Rect, row_step: usize, bitmap: &Bitmap) {
        let (shift, value) = (self.chroma_shift(), self.sample(paint, 0) as u8);
        let in_bytes = self.plane.format().layout == Layout::GRAY8;
        for (row, y) in (0..rect.height).zip((rect.y..).step_by(row_step)) {
            if in_bytes {
                paint_bytes(&mut self.plane.row_mut(y)[rect.x..rect.right()], bitmap.row(row), value);
            } else {
                self.paint_luma(paint, y, &Bits(bitmap, row, rect.x, 0));
            }
            if let Some([across, down]) = shift {
                self.paint_chroma(paint, y >> down, &Bits(bitmap, row, rect.x, across));
            }
        }
    }
}

/// Eight bytes at a time, since edges can be so dense that a branch for each costs more.
fn paint_bytes(bytes: &mut [u8], words: &[u64], value: u8) {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    for (bytes, word) in bytes.chunks_mut(64).zip(words).filter(|(_, word)| **word != 0) {
        let (eights, rest) = bytes.as_chunks_mut::<8>();
        for (eight, bits) in eights.iter_mut().zip(word.to_le_bytes()) {
            let chosen = spread(bits) * 0xFF;
            *eight =
                (u64::from_le_bytes(*eight) & !chosen | (u64::from(value) * ONES) & chosen).to_le_bytes();
        }
        for (bit, byte) in (8 * eights.len()..).zip(rest) {
            *byte = if word >> bit & 1 == 1 { value } else { *byte };
        }
    }
}
