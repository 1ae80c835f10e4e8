//! YCbCr of 8 bits, whose chroma may be shared by a block of pixels (TIFF 6.0 section 21).

use anyhow::{Result, ensure};
use tiff::decoder::Decoder;
use tiff::tags::{CompressionMethod, PhotometricInterpretation, Tag};

use super::patched_file::PatchedFile;
use super::tags::numbers;
use crate::formats::still::picture::check_room;

const COEFFICIENTS: Tag = Tag::Unknown(529);
const REFERENCE_BLACK_WHITE: Tag = Tag::Unknown(532);

pub(super) struct YCbCr {
    /// Across and down. Its lumas are stored together, and then its two chromas.
    block: [usize; 2],
    rows_per_strip: u32,
    /// Of red, green and blue in luma.
    weights: [f64; 3],
    /// For each component, the code of zero and that of its full value.
    codes: [f64; 6],
}

impl YCbCr {
    pub fn read(decoder: &mut Decoder<PatchedFile>) -> Result<Self> {
        let mut first = |tag, usual| numbers(decoder, tag).first().map_or(usual, |&value| value as u32);
        // JPEG's decoder brings the chroma to full size itself.
        let is_jpeg = first(Tag::Compression, 1) == u32::from(CompressionMethod::ModernJPEG.to_u16());
        let is_plain =
            [first(Tag::PlanarConfiguration, 1), first(Tag::Predictor, 1), first(Tag::TileWidth, 1)]
                == [1; 3];
        let (bits, rows_per_strip) = (first(Tag::BitsPerSample, 1), first(Tag::RowsPerStrip, u32::MAX));
        let block = if is_jpeg {
            [1.0; 2]
        } else {
            numbers(decoder, Tag::ChromaSubsampling).try_into().unwrap_or([2.0; 2])
        };
        let block = block.map(|side| side as usize);
        ensure!(bits == 8, "YCbCr of {bits} bits is not supported");
        ensure!(block.iter().all(|side| matches!(side, 1 | 2 | 4)), "its chroma subsampling is impossible");
        ensure!(
            is_plain || block == [1; 2],
            "subsampled YCbCr in tiles or planes, or with a predictor, is not supported"
        );
        Ok(Self {
            block,
            rows_per_strip,
            weights: numbers(decoder, COEFFICIENTS).try_into().unwrap_or([0.299, 0.587, 0.114]),
            codes: numbers(decoder, REFERENCE_BLACK_WHITE)
                .try_into()
                .unwrap_or([0.0, 255.0, 128.0, 255.0, 128.0, 255.0]),
        })
    }

    /// The tags under which each row of blocks is a row of grey, if the decoder needs that.
    pub fn as_grey(&self, (width, height): (u32, u32)) -> Vec<(Tag, u32)> {
        let [across, down] = self.block.map(|side| side as u32);
        if self.block == [1; 2] {
            return Vec::new();
        }
        vec![
            (Tag::PhotometricInterpretation, PhotometricInterpretation::BlackIsZero.to_u16().into()),
            (Tag::SamplesPerPixel, 1),
            (Tag::BitsPerSample, 8),
            (Tag::ImageWidth, width.div_ceil(across) * (across * down + 2)),
            (Tag::ImageLength, height.div_ceil(down)),
            (Tag::RowsPerStrip, self.rows_per_strip.div_ceil(down)),
        ]
    }

    pub fn to_rgb(&self, blocks: &[u8], size: (u32, u32)) -> Result<Vec<u8>> {
        let (width, height, [across, down], [red, green, blue]) =
            (size.0 as usize, size.1 as usize, self.block, self.weights);
        let (lumas, in_row) = (across * down, width.div_ceil(across));
        ensure!(blocks.len() == in_row * height.div_ceil(down) * (lumas + 2), "its YCbCr lacks a component");
        check_room(size, 3)?;
        let pixel = |(y, x): (usize, usize)| {
            let block = &blocks[(y / down * in_row + x / across) * (lumas + 2)..];
            let [luma, cb, cr] =
                [(0, y % down * across + x % across, 255.0), (2, lumas, 127.0), (4, lumas + 1, 127.0)].map(
                    |(code, at, full)| {
                        (f64::from(block[at]) - self.codes[code]) * full
                            / (self.codes[code + 1] - self.codes[code])
                    },
                );
            let (r, b) = (luma + cr * (2.0 - 2.0 * red), luma + cb * (2.0 - 2.0 * blue));
            [r, (luma - red * r - blue * b) / green, b].map(|value| (value + 0.5) as u8)
        };
        Ok(itertools::iproduct!(0..height, 0..width).flat_map(pixel).collect())
    }
}
