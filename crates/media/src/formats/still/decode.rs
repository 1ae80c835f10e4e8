//! From one file to its pictures, upright.

use std::io::{BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use despeckle_system::pattern::has_extension;
use image::codecs::bmp::BmpDecoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use super::picture::{Contents, Picture, check_room, first_channel, is_grey_scale};
use super::tiff::Pages;
use super::{animation, aspect};
use crate::error::catch_panic;
use crate::file::open_regular;
use crate::samples::Scalar;

pub(crate) fn recognises(path: &Path, head: &[u8]) -> bool {
    !has_extension(path, &["mjpeg", "mjpg"]) && format(head).is_some()
}

fn format(head: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::*;
    match image::guess_format(head).ok() {
        // Two letters could start any text, so the length of the header that follows must be a known one.
        Some(Bmp) => {
            matches!(head.get(14..18)?, [12 | 40 | 52 | 56 | 64 | 108 | 124, 0, 0, 0]).then_some(Bmp)
        }
        Some(format @ (Png | Jpeg | Tiff | Gif | WebP)) => Some(format),
        _ => matches!(head, [b'I', b'I', 43, 0, ..] | [b'M', b'M', 0, 43, ..]).then_some(Tiff),
    }
}

pub(super) fn format_of(path: &Path) -> Result<ImageFormat> {
    let mut head = Vec::new();
    open_regular(path)?.take(32).read_to_end(&mut head)?;
    format(&head).context("it is not a PNG, JPEG, TIFF, BMP, GIF or WebP picture")
}

/// Whether a still holds more than one picture. It decodes two frames of an animation at most.
pub fn holds_several(path: &Path) -> Result<bool> {
    catch_panic(|| match format_of(path)? {
        ImageFormat::Tiff => Ok(Pages::open(path)?.count > 1),
        format => Ok(animation::frames(path, format)?.is_some_and(|mut frames| frames.nth(1).is_some())),
    })
}

/// The size, the type and the little-endian samples of a file's first picture, if its frame
/// has other values.
pub fn stored_picture(path: &Path) -> Option<([usize; 2], Scalar, Vec<u8>)> {
    let Picture { image, scalar, .. } = Pages::open(path).ok()?.next()?.ok()?;
    let size = [image.width(), image.height()].map(|side| side as usize);
    Some((size, scalar?, image.into_bytes()))
}

/// `clip_fps` is for a file that is a whole clip, and gives the frames that state no duration one.
pub(super) fn open(path: &Path, clip_fps: Option<gst::Fraction>) -> Result<Contents> {
    let format = format_of(path)?;
    if format == ImageFormat::Tiff {
        let pages = Pages::open(path)?;
        return Ok(Contents { count: pages.count, fps: pages.fps, pictures: Box::new(pages) });
    }
    catch_panic(|| {
        let aspect = aspect::stated(&mut BufReader::new(open_regular(path)?), format);
        if let Some(contents) = animation::open(path, format, aspect, clip_fps)? {
            return Ok(contents);
        }
        let picture = lone(path, format, aspect, clip_fps.is_none())?;
        Ok(Contents { pictures: Box::new(std::iter::once(Ok(picture))), count: 1, fps: None })
    })
}

fn lone(path: &Path, format: ImageFormat, aspect: gst::Fraction, is_of_series: bool) -> Result<Picture> {
    let mut bytes = Vec::new();
    open_regular(path)?.read_to_end(&mut bytes)?;
    // The decoder would make up the rest, and say nothing.
    let last = |marker: &[u8]| bytes.windows(marker.len()).rposition(|window| window == marker);
    ensure!(
        format != ImageFormat::Jpeg || last(&[0xFF, 0xD9]) >= last(&[0xFF, 0xDA]),
        "the file is truncated"
    );
    let has_only_greys = |palette: &[[u8; 3]]| {
        if is_of_series {
            is_grey_scale(palette)
        } else {
            palette.iter().all(|colour| *colour == [colour[0]; 3])
        }
    };
    let is_grey = match format {
        ImageFormat::Bmp => BmpDecoder::new(Cursor::new(&bytes))?.get_palette().is_some_and(has_only_greys),
        ImageFormat::Png => png::Decoder::new(Cursor::new(&bytes)).read_info().is_ok_and(|reader| {
            let png::Info { color_type, palette, trns, .. } = reader.info();
            let palette =
                palette.as_ref().filter(|_| *color_type == png::ColorType::Indexed && trns.is_none());
            palette.is_some_and(|palette| has_only_greys(palette.as_chunks().0))
        }),
        _ => false,
    };

    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    // Our own limits are checked before the pixels are allocated.
    reader.no_limits();
    let mut decoder = reader.into_decoder()?;
    check_room(decoder.dimensions(), decoder.color_type().bytes_per_pixel().into())?;
    let orientation = decoder.orientation()?;
    let image = DynamicImage::from_decoder(decoder)?;
    Ok(Picture::upright(if is_grey { first_channel(&image) } else { image }, aspect, orientation))
}
