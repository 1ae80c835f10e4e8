//! The shape of a pixel, as a file's own header states it.

use std::io::{BufRead, Seek};

use image::ImageFormat;

/// The width of a pixel over its height, from the pixels in a unit of length across and down.
pub(super) fn from_density(across: f64, down: f64) -> gst::Fraction {
    // Densities are often rounded from inches to metres, each on its own.
    let ratio = Some(down / across)
        .filter(|ratio| (1.0 / 16.0..=16.0).contains(ratio) && (ratio - 1.0).abs() > 0.002);
    let near = |ratio: f64| {
        let fractions = (1..=1000).map(|below| ((ratio * f64::from(below)).round(), below));
        let mut near =
            fractions.filter(|&(above, below)| (above / f64::from(below) / ratio - 1.0).abs() < 5e-4);
        near.next().map(|(above, below)| gst::Fraction::new(above as i32, below))
    };
    ratio.and_then(near).unwrap_or(1.into())
}

/// A header that is malformed is left for the decoder to refuse.
pub(super) fn stated(file: &mut (impl BufRead + Seek), format: ImageFormat) -> gst::Fraction {
    density(file, format).map_or(1.into(), |[across, down]| from_density(across.into(), down.into()))
}

fn density(file: &mut (impl BufRead + Seek), format: ImageFormat) -> Option<[u32; 2]> {
    // Without a unit, the two numbers are a pixel's width and height, as FFmpeg writes them.
    let ordered = |[x, y]: [u32; 2], has_unit| if has_unit { [x, y] } else { [y, x] };
    if format == ImageFormat::Png {
        let stated = png::Decoder::new(file).read_info().ok()?.info().pixel_dims?;
        return Some(ordered([stated.xppu, stated.yppu], stated.unit == png::Unit::Meter));
    }
    let head = file.fill_buf().ok()?;
    let long = |at: usize| Some(u32::from_le_bytes(*head.get(at..)?.first_chunk()?));
    let short = |at: usize| Some(u16::from_be_bytes(*head.get(at..)?.first_chunk()?).into());
    match format {
        ImageFormat::Jpeg if head.get(6..11)? == b"JFIF\0" => {
            Some(ordered([short(14)?, short(16)?], head[13] > 0))
        }
        ImageFormat::Bmp if long(14)? >= 40 => Some([long(38)?, long(42)?]),
        ImageFormat::Gif => head.get(12).filter(|&&code| code > 0).map(|&code| [64, u32::from(code) + 15]),
        _ => None,
    }
}
