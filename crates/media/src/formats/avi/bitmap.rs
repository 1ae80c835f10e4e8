//! Windows' uncompressed bitmaps, as the frames of an AVI.

use anyhow::{Context, Result};
use gst_video::{VideoFormat, VideoInfo};

use crate::frame::{MappedFrame, from_packed};
use crate::structure::avi::word;

/// The length of the usual header, which a palette or the masks follow.
const HEADER: usize = 40;
const BIT_FIELDS: u32 = 3;

pub(super) struct Bitmap {
    pub width: u32,
    pub height: u32,
    is_bottom_up: bool,
    bits: usize,
    /// Red, green and blue, in a pixel of 16 or 32 bits.
    masks: [u32; 3],
    palette: [[u8; 3]; 256],
}

impl Bitmap {
    /// `None` unless `header` describes an uncompressed bitmap.
    pub fn parse(header: &[u8]) -> Option<Self> {
        let (height, bits, compression) = (word(header, 8) as i32, word(header, 12) >> 16, word(header, 16));
        let is_plain = matches!(&compression.to_le_bytes(), [0, 0, 0, 0] | b"DIB " | b"RGB " | b"RAW ");
        let masks = match bits {
            16 | 32 if compression == BIT_FIELDS => [0, 4, 8].map(|at| word(header, HEADER + at)),
            16 if is_plain => [0x7C00, 0x3E0, 0x1F],
            1 | 2 | 4 | 8 | 24 | 32 if is_plain => [0xFF_0000, 0xFF00, 0xFF],
            _ => return None,
        };
        let top = (1 << bits.min(8)) - 1;
        let mut palette = std::array::from_fn(|index| [(255 * index.min(top) / top) as u8; 3]);
        let stated = header.get(HEADER..)?.as_chunks().0.iter().take(top + 1);
        palette
            .iter_mut()
            .zip(stated)
            .for_each(|(colour, &[blue, green, red, _])| *colour = [red, green, blue]);
        let (width, is_bottom_up, bits) = (word(header, 4), height > 0, bits as usize);
        Some(Self { width, height: height.unsigned_abs(), is_bottom_up, bits, masks, palette })
    }

    /// Follows a chunk that gives the first index, a count, and from its fifth byte on the colours.
    pub fn change_palette(&mut self, change: &[u8]) {
        let Some((&[first, ..], colours)) = change.as_chunks::<4>().0.split_first() else { return };
        let changed = self.palette[first.into()..].iter_mut().zip(colours);
        changed.for_each(|(colour, &[red, green, blue, _])| *colour = [red, green, blue]);
    }

    /// What the frames become, while the palette stays as it is.
    pub fn format(&self) -> VideoFormat {
        let is_grey = self.palette.iter().all(|&[red, green, blue]| red == green && green == blue);
        match self.bits {
            ..=8 if is_grey => VideoFormat::Gray8,
            _ => VideoFormat::Bgr,
        }
    }

    /// The length of a row without padding, and with it.
    fn strides(&self) -> [usize; 2] {
        let bytes = (self.width as usize * self.bits).div_ceil(8);
        [bytes, bytes.next_multiple_of(4)]
    }

    pub fn most_bytes(&self) -> usize {
        self.strides()[1] * self.height as usize
    }

    /// `info` has this size, and the format BGR or [`Bitmap::format`].
    pub fn unpack(&self, data: &[u8], info: &VideoInfo) -> Result<MappedFrame> {
        let (width, height, bits) = (self.width as usize, self.height as usize, self.bits);
        let stride = self.strides().into_iter().rfind(|stride| stride * height <= data.len());
        let stride = stride.context("it is smaller than its format says")?;
        let channels = if info.is_gray() { 1 } else { 3 };
        let mut packed = Vec::with_capacity(width * height * channels);
        for y in 0..height {
            let row = &data[stride * if self.is_bottom_up { height - 1 - y } else { y }..][..stride];
            if bits == 24 {
                packed.extend(&row[..3 * width]);
                continue;
            }
            for x in 0..width {
                let [red, green, blue] = match &row[x * bits / 8..] {
                    [byte, ..] if bits <= 8 => {
                        self.palette[usize::from((byte << (x * bits % 8)) >> (8 - bits))]
                    }
                    &[low, high, ..] if bits == 16 => self.colour(u16::from_le_bytes([low, high]).into()),
                    rest => self.colour(word(rest, 0)),
                };
                packed.extend(&[blue, green, red][..channels]);
            }
        }
        from_packed(info, &packed[..])
    }

    fn colour(&self, pixel: u32) -> [u8; 3] {
        self.masks.map(|mask| {
            ((255 * u64::from(pixel & mask) + u64::from(mask / 2)) / u64::from(mask.max(1))) as u8
        })
    }
}
