//! From one directory to its picture.

use anyhow::{Context, Result, bail, ensure};
use despeckle_engine::frame::MAX_SIDE;
use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer};
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingSampleType};
use tiff::tags::{PhotometricInterpretation as Photometric, Tag};

use super::patched_file::PatchedFile;
use super::tags::numbers;
use super::ycbcr::YCbCr;
use crate::formats::still::indexed::Indexed;
use crate::formats::still::picture::{Picture, check_room, first_channel, is_grey_scale};
use crate::formats::still::{aspect, indexed};
use crate::samples::Scalar;

/// Has the decoder give a palette's indices.
const AS_GREY: (Tag, u32) = (Tag::PhotometricInterpretation, 1);

/// The picture lies `shift` bytes further on than its directory says.
pub(super) fn read(decoder: &mut Decoder<PatchedFile>, directory: usize, shift: u64) -> Result<Picture> {
    decoder.inner().retag(0, &[])?;
    decoder.seek_to_image(directory)?;
    let size = decoder.dimensions()?;
    check_room(size, 1)?;
    let density = [Tag::XResolution, Tag::YResolution]
        .map(|tag| numbers(decoder, tag).first().copied().unwrap_or(f64::NAN));
    let orientation =
        numbers(decoder, Tag::Orientation).first().and_then(|&code| Orientation::from_exif(code as u8));
    let photometric = decoder.get_tag_unsigned(Tag::PhotometricInterpretation).map(Photometric::from_u16)?;
    let unpack = |decoder: &mut _, tags: &[_]| Samples::read(decoder, directory, shift, tags);
    let (image, scalar) = match photometric {
        Some(Photometric::RGBPalette) => {
            let palette = palette(decoder)?;
            (unpack(decoder, &[AS_GREY])?.looked_up(size, &palette)?, None)
        }
        Some(Photometric::YCbCr) => {
            let coding = YCbCr::read(decoder)?;
            let samples = unpack(decoder, &coding.as_grey(size))?;
            (image(size, 3, 8, coding.to_rgb(&samples.bytes, size)?)?, None)
        }
        _ => unpack(decoder, &[])?.into_image(size)?,
    };
    let aspect = aspect::from_density(density[0], density[1]);
    Ok(Picture {
        scalar,
        ..Picture::upright(image, aspect, orientation.unwrap_or(Orientation::NoTransforms))
    })
}

/// As [`read`], but as it is stored. `None` unless it has a palette of up to 8 bits, or is grey of fewer.
pub(super) fn read_indexed(
    decoder: &mut Decoder<PatchedFile>,
    directory: usize,
    shift: u64,
) -> Result<Option<Indexed>> {
    decoder.inner().retag(0, &[])?;
    decoder.seek_to_image(directory)?;
    let bits: Vec<u8> = decoder.find_tag_unsigned_vec(Tag::BitsPerSample)?.unwrap_or(vec![1]);
    let photometric = decoder.get_tag_unsigned(Tag::PhotometricInterpretation).map(Photometric::from_u16)?;
    let (bits, palette, tags) = match (photometric, &bits[..]) {
        (Some(Photometric::RGBPalette), &[bits @ (1 | 2 | 4 | 8)]) => (
            bits,
            palette(decoder)?.into_iter().take(1 << bits).map(indexed::opaque).collect(),
            &[AS_GREY][..],
        ),
        (_, &[bits @ (1 | 2 | 4)]) => (bits, indexed::grey_ramp(bits), &[][..]),
        _ => return Ok(None),
    };
    let indices = Samples::read(decoder, directory, shift, tags)?.bytes;
    Ok(Some(Indexed { size: decoder.dimensions()?, bits, indices, palette }))
}

fn palette(decoder: &mut Decoder<PatchedFile>) -> Result<Vec<[u8; 3]>> {
    let entries: Vec<u16> =
        decoder.find_tag_unsigned_vec(Tag::ColorMap)?.context("its palette is missing")?;
    // Some writers fill only the low byte.
    let shift = if entries.iter().all(|&entry| entry < 256) { 0 } else { 8 };
    let count = entries.len() / 3;
    Ok((0..count)
        .map(|index| [0, 1, 2].map(|channel| (entries[channel * count + index] >> shift) as u8))
        .collect())
}

/// Pixel by pixel, little-endian, and a byte for each sample of fewer than 8 bits.
struct Samples {
    bytes: Vec<u8>,
    colour: ColorType,
    kind: Option<DecodingSampleType>,
}

impl Samples {
    /// `tags` replace those of the directory.
    fn read(
        decoder: &mut Decoder<PatchedFile>,
        directory: usize,
        shift: u64,
        tags: &[(Tag, u32)],
    ) -> Result<Self> {
        let start = decoder.ifd_pointer().context("a directory is missing")?.0;
        decoder.inner().retag(start, tags)?;
        decoder.seek_to_image(directory)?;
        decoder.inner().shift = shift;
        let samples = Self::unpack(decoder);
        decoder.inner().shift = 0;
        samples
    }

    fn unpack(decoder: &mut Decoder<PatchedFile>) -> Result<Self> {
        let (colour, (width, height)) = (decoder.colortype()?, decoder.dimensions()?);
        let (bits, channels) = (usize::from(colour.bit_depth()), usize::from(colour.num_samples()));
        ensure!(channels <= 4, "pixels of {channels} samples are not supported");
        ensure!(
            matches!((bits, channels), (1 | 2 | 4, 1) | (8 | 16 | 32 | 64, _)),
            "samples of {bits} bits are not supported"
        );
        ensure!(decoder.chunk_dimensions().0 <= width.max(MAX_SIDE as u32), "its tiles are impossibly wide");
        // Subsampled colour is shown to the decoder as a wider picture.
        check_room((width.div_ceil(4), height), 4 * channels * bits.div_ceil(8))?;
        let layout = decoder.image_buffer_layout()?;
        let mut bytes = vec![0; layout.complete_len];
        decoder.read_image_bytes(&mut bytes)?;
        if bits < 8 {
            bytes = indexed::unpack(&bytes, width as usize, bits);
        } else if layout.planes > 1 {
            let (len, plane) = (bits / 8, bytes.len() / layout.planes);
            let places = itertools::iproduct!((0..plane).step_by(len), 0..layout.planes);
            bytes = places.flat_map(|(at, channel)| &bytes[channel * plane + at..][..len]).copied().collect();
        }
        Ok(Self { bytes, colour, kind: layout.sample_type })
    }

    fn looked_up(self, size: (u32, u32), palette: &[[u8; 3]]) -> Result<DynamicImage> {
        let bits = self.colour.bit_depth();
        ensure!(
            self.colour == ColorType::Gray(bits) && bits <= 16 && palette.len() >= 1 << bits,
            "its palette does not fit its pixels"
        );
        check_room(size, 3)?;
        let index = |sample: &[u8]| sample.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        let colours = self.bytes.chunks(bits.div_ceil(8).into()).flat_map(|sample| palette[index(sample)]);
        let image = image(size, 3, 8, colours.collect())?;
        Ok(if is_grey_scale(palette) { first_channel(&image) } else { image })
    }

    fn into_image(self, size: (u32, u32)) -> Result<(DynamicImage, Option<Scalar>)> {
        use DecodingSampleType::*;
        let Self { mut bytes, colour, kind } = self;
        let (bits, channels) = (colour.bit_depth(), colour.num_samples());
        let scalar = match kind.context("the type of its samples is not supported")? {
            U8 | U16 => None,
            I8 if bits == 8 => Some(Scalar::I8),
            I16 => Some(Scalar::I16),
            U32 => Some(Scalar::U32),
            I32 => Some(Scalar::I32),
            U64 => Some(Scalar::U64),
            I64 => Some(Scalar::I64),
            F32 => Some(Scalar::F32),
            F64 => Some(Scalar::F64),
            _ => bail!("signed or floating-point samples of {bits} bits are not supported"),
        };
        let image = match (colour, scalar) {
            (ColorType::Gray(8 | 16), _) => image(size, 1, bits, bytes),
            (ColorType::Gray(32 | 64), _) => image(size, 4, bits / 4, bytes),
            (_, Some(_)) => {
                bail!("samples that are signed, floats or over 16 bits are supported only in grey")
            }
            (ColorType::Gray(_), _) => {
                bytes.iter_mut().for_each(|level| *level *= 255 / ((1 << bits) - 1));
                image(size, 1, 8, bytes)
            }
            (ColorType::RGB(_) | ColorType::RGBA(_) | ColorType::Multiband { num_samples: 2, .. }, _) => {
                image(size, channels, bits, bytes)
            }
            (ColorType::CMYK(_), _) => image(size, 3, bits, without_ink(&bytes, bits)),
            _ => bail!("pixels of the kind {colour:?} are not supported"),
        };
        Ok((image?, scalar))
    }
}

/// RGB from CMYK.
fn without_ink(bytes: &[u8], bits: u8) -> Vec<u8> {
    let (scalar, white) = if bits == 8 { (Scalar::U8, 255.0) } else { (Scalar::U16, 65_535.0) };
    let mut rgb = vec![0; bytes.len() / 4 * 3];
    for (rgb, inks) in rgb.chunks_mut(3 * scalar.bytes()).zip(bytes.chunks(4 * scalar.bytes())) {
        let inks = scalar.values(inks);
        for (sample, ink) in rgb.chunks_mut(scalar.bytes()).zip(&inks) {
            scalar.store((white - ink) * (1.0 - inks[3] / white), sample);
        }
    }
    rgb
}

fn image((width, height): (u32, u32), channels: u16, bits: u8, bytes: Vec<u8>) -> Result<DynamicImage> {
    use DynamicImage::*;
    let words = || bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect();
    let image = match (channels, bits) {
        (1, 16) => ImageBuffer::from_raw(width, height, words()).map(ImageLuma16),
        (2, 16) => ImageBuffer::from_raw(width, height, words()).map(ImageLumaA16),
        (3, 16) => ImageBuffer::from_raw(width, height, words()).map(ImageRgb16),
        (_, 16) => ImageBuffer::from_raw(width, height, words()).map(ImageRgba16),
        (1, _) => ImageBuffer::from_raw(width, height, bytes).map(ImageLuma8),
        (2, _) => ImageBuffer::from_raw(width, height, bytes).map(ImageLumaA8),
        (3, _) => ImageBuffer::from_raw(width, height, bytes).map(ImageRgb8),
        _ => ImageBuffer::from_raw(width, height, bytes).map(ImageRgba8),
    };
    image.context("a picture is smaller than its directory says")
}
