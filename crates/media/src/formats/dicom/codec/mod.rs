//! From the bytes of one frame to its samples, for each transfer syntax, and back for two of them.
//!
//! Every decoder checks the size that its data declares against the tags before it allocates.

mod baseline;
mod checks;
mod jpeg2000;
mod jpeg_ls;
mod lossless;
mod markers;
mod plain;

use anyhow::{Result, bail};

pub(super) use self::checks::check_sides;
use super::layout::{Layout, Photometric};
use super::syntax::TransferSyntax;
use crate::error::catch_panic;
use crate::options::Compression;

/// A decoded frame.
pub(super) struct Samples {
    /// Pixel by pixel. A signed value is in two's complement.
    pub values: Vec<u16>,
    /// As the tags say, unless the compressed data knows better.
    pub colours: Photometric,
    /// Whether the compressed data itself shows that detail was lost.
    pub is_lossy: bool,
    pub warning: Option<&'static str>,
}

pub(super) fn decode(syntax: TransferSyntax, bytes: &[u8], layout: &Layout) -> Result<Samples> {
    let (values, coded, is_lossy) = match syntax {
        TransferSyntax::Native => (plain::native(bytes, layout), *layout, false),
        TransferSyntax::Rle => (plain::rle(bytes, layout)?, *layout, false),
        TransferSyntax::Jpeg2000 => catch_panic(|| jpeg2000::decode(bytes, layout))?,
        TransferSyntax::Jpeg { .. } => {
            let picture = markers::Picture::parse(bytes, layout)?;
            let coded = picture.layout;
            let values = match picture.process {
                markers::LOSSLESS => lossless::decode(&picture, &coded)?,
                markers::JPEG_LS => jpeg_ls::decode(&picture, &coded)?,
                _ => catch_panic(|| baseline::decode(&picture, &coded))?,
            };
            (values, Layout { colours: picture.colours(), ..coded }, picture.is_lossy())
        }
        TransferSyntax::Video => bail!("video is not decoded frame by frame"),
    };
    let warning = (coded.width != layout.width)
        .then_some("its compressed picture has width and height swapped; it is laid out as the tags say");
    Ok(match coded.samples == layout.samples {
        true => Samples { values, colours: coded.colours, is_lossy, warning },
        false => Samples {
            values: values.into_iter().flat_map(|grey| [grey; 3]).collect(),
            colours: Photometric::Rgb,
            is_lossy,
            warning,
        },
    })
}

/// An uncompressed frame: little endian, and pixel by pixel.
#[derive(Clone, Copy)]
pub(super) struct Raster<'a> {
    pub bytes: &'a [u8],
    pub width: usize,
    pub height: usize,
    /// In each pixel.
    pub samples: usize,
    /// 1 or 2.
    pub sample_bytes: usize,
    /// How many of a sample's bits are used.
    pub bits: u32,
}

/// One frame's fragment, of an even length.
pub(super) fn encode(compression: Compression, raster: &Raster<'_>) -> Result<Vec<u8>> {
    let mut bytes = match compression {
        Compression::JpegLs => jpeg_ls::encode(raster)?,
        Compression::Rle => plain::encode_rle(raster),
    };
    bytes.resize(bytes.len().next_multiple_of(2), 0);
    Ok(bytes)
}

/// Whether a fragment that begins with these 8 bytes is the first of a frame.
pub(super) fn starts_frame(syntax: TransferSyntax, head: &[u8]) -> bool {
    match syntax {
        TransferSyntax::Jpeg { .. } => head.starts_with(markers::START),
        TransferSyntax::Jpeg2000 => head.starts_with(jpeg2000::START) || head.starts_with(jpeg2000::BOXED),
        TransferSyntax::Native | TransferSyntax::Rle | TransferSyntax::Video => true,
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::formats::dicom::layout::Order;

    #[test]
    fn any_frame_is_decoded_as_it_was_encoded() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..300 {
            let (width, height) = (random.random_range(1..300), random.random_range(1..8));
            let (samples, bits) = ([1, 3][random.random_range(0..2)], random.random_range(2..=16_u32));
            let (sample_bytes, change) = (bits.div_ceil(8) as usize, random.random::<f64>().powi(4));
            let (reach, mut value) = (1 << random.random_range(1..=bits), 0_u32);
            let mut next = || {
                value += if random.random_bool(change) { random.random_range(0..reach) } else { 0 };
                (value % (1 << bits)) as u16
            };
            let values = Vec::from_iter((0..width * height * samples).map(|_| next()));
            let bytes = Vec::from_iter(
                values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(sample_bytes)),
            );
            let colours = if samples == 1 { Photometric::Grey { inverted: false } } else { Photometric::Rgb };
            let layout = Layout {
                width,
                height,
                samples,
                sample_bytes,
                bits,
                shift: 0,
                signed: false,
                is_float: false,
                colours,
                order: Order::Interleaved,
            };
            let raster = Raster { bytes: &bytes, width, height, samples, sample_bytes, bits };
            for (compression, syntax) in [
                (Compression::Rle, TransferSyntax::Rle),
                (Compression::JpegLs, TransferSyntax::Jpeg { lossy: false }),
            ] {
                let decoded = decode(syntax, &encode(compression, &raster).unwrap(), &layout).unwrap();
                assert!(decoded.values == values && !decoded.is_lossy, "{syntax:?}, {layout:?}");
            }
        }
    }
}
