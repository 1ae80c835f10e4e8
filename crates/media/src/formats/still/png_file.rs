//! Encodes PNG. `sides` are the width and the height of a pixel.

use std::io::{BufWriter, Write};

use anyhow::{Context, Result};
use image::DynamicImage;
use png::{BitDepth, ColorType, Info};

use super::indexed::Indexed;
use crate::samples::Scalar;

pub(super) fn write(picture: DynamicImage, sides: [u16; 2], to: impl Write) -> Result<()> {
    let (colour, mut info) = (picture.color(), Info::with_size(picture.width(), picture.height()));
    let is_deep = colour.bytes_per_pixel() > colour.channel_count();
    info.color_type = match colour.channel_count() {
        1 => ColorType::Grayscale,
        3 => ColorType::Rgb,
        _ => ColorType::Rgba,
    };
    info.bit_depth = if is_deep { BitDepth::Sixteen } else { BitDepth::Eight };
    let mut bytes = picture.into_bytes();
    Scalar::U16.swap_if(is_deep, &mut bytes);
    encode(info, &bytes, sides, to)
}

pub(super) fn write_indexed(picture: &Indexed, sides: [u16; 2], to: impl Write) -> Result<()> {
    let mut info = Info::with_size(picture.size.0, picture.size.1);
    info.bit_depth = BitDepth::from_u8(picture.bits).context("PNG has no such depth")?;
    info.color_type = ColorType::Grayscale;
    if !picture.is_grey() {
        let alphas = Vec::from_iter(picture.palette.iter().map(|colour| colour[3]));
        info.color_type = ColorType::Indexed;
        info.palette = Some(picture.palette.iter().flat_map(|colour| &colour[..3]).copied().collect());
        info.trns = alphas.iter().any(|&alpha| alpha < u8::MAX).then(|| alphas.into());
    }
    encode(info, &picture.packed(), sides, to)
}

fn encode(mut info: Info<'_>, rows: &[u8], sides: [u16; 2], to: impl Write) -> Result<()> {
    let [xppu, yppu] = sides.map(u32::from);
    info.pixel_dims =
        (xppu != yppu).then_some(png::PixelDimensions { xppu, yppu, unit: png::Unit::Unspecified });
    let mut file = BufWriter::new(to);
    let mut encoder = png::Encoder::with_info(&mut file, info)?;
    encoder.set_compression(png::Compression::Fast);
    encoder.set_filter(png::Filter::Adaptive);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(rows)?;
    writer.finish()?;
    Ok(file.flush()?)
}
