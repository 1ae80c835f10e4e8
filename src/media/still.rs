//! PNG, JPEG and TIFF, one file or numbered.

use std::fs::File;
use std::io::{BufWriter, Cursor, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gst_video::VideoFormat;
use gst_video::prelude::*;
use image::codecs::{jpeg::JpegEncoder, png::PngDecoder};
use image::{ColorType, DynamicImage, ImageBuffer, ImageDecoder, ImageFormat, ImageReader};

use super::convert;
use super::pattern::has_extension;
use super::reader::{Facts, Source, open_regular};
use super::{Pixels, Shot};
use crate::frame::check_size;

const JPEG_QUALITY: u8 = 95;

pub(super) fn recognises(path: &Path, head: &[u8]) -> bool {
    !has_extension(path, &["mjpeg", "mjpg"])
        && matches!(image::guess_format(head), Ok(ImageFormat::Png | ImageFormat::Jpeg | ImageFormat::Tiff))
}

pub(super) struct Reader {
    files: Vec<(u64, PathBuf)>,
    index: usize,
    fps: gst::Fraction,
}

impl Reader {
    pub fn new(files: Vec<(u64, PathBuf)>, fps: gst::Fraction) -> Self {
        Self { files, index: 0, fps }
    }
}

impl Source for Reader {
    fn next(&mut self) -> Result<Option<Shot>> {
        let Some((number, path)) = self.files.get(self.index) else { return Ok(None) };
        let pixels = read(path, self.fps);
        let pixels =
            if self.files.len() > 1 { pixels.with_context(|| path.display().to_string()) } else { pixels }?;
        self.index += 1;
        Ok(Some(Shot { number: *number, ..Shot::regular(pixels, self.index as u64 - 1) }))
    }

    fn facts(&self) -> Facts {
        let seconds = self.files.len() as f64 / super::as_f64(self.fps);
        Facts { duration: gst::ClockTime::try_from_seconds_f64(seconds).ok(), ..Facts::default() }
    }
}

/// Refuses what the decoder would read only in part, and say nothing.
fn check_whole(bytes: &[u8], format: ImageFormat) -> Result<()> {
    let last = |marker: &[u8]| bytes.windows(marker.len()).rposition(|window| window == marker);
    let several = match format {
        ImageFormat::Jpeg if last(&[0xFF, 0xD9]) < last(&[0xFF, 0xDA]) => bail!("the file is truncated"),
        ImageFormat::Png => PngDecoder::new(Cursor::new(bytes))?.is_apng()?,
        ImageFormat::Tiff => tiff::decoder::Decoder::new(Cursor::new(bytes))?.more_images(),
        _ => false,
    };
    ensure!(!several, "it holds several pictures; split it into numbered stills first");
    Ok(())
}

fn read(path: &Path, fps: gst::Fraction) -> Result<Pixels> {
    let mut bytes = Vec::new();
    open_regular(path)?.read_to_end(&mut bytes)?;
    let format = image::guess_format(&bytes).context("it is not a PNG, JPEG or TIFF picture")?;
    check_whole(&bytes, format)?;
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    // The limit is on the sides, and is checked before the pixels are allocated.
    reader.no_limits();
    let mut decoder = reader.into_decoder()?;
    check_size(decoder.dimensions().0 as usize, decoder.dimensions().1 as usize)?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);

    let (format, picture) = match picture.color() {
        ColorType::L8 => (VideoFormat::Gray8, picture),
        ColorType::L16 => (VideoFormat::Gray16Le, picture),
        ColorType::Rgb8 => (VideoFormat::Rgb, picture),
        ColorType::La8 | ColorType::Rgba8 => (VideoFormat::Rgba, picture.into_rgba8().into()),
        ColorType::La16 | ColorType::Rgb16 | ColorType::Rgba16 => {
            (VideoFormat::Rgba64Le, picture.into_rgba16().into())
        }
        _ => bail!("pictures of floating-point samples are not supported"),
    };
    let info = super::begin_info(format, picture.width(), picture.height())?.fps(fps).build()?;
    super::from_packed(&info, picture.as_bytes())
}

pub(super) fn write(shot: Shot, path: &Path, format: ImageFormat) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    match format {
        ImageFormat::Jpeg => write_jpeg(convert::at_most_8_bit_grey(shot)?, JPEG_QUALITY, &mut file)?,
        _ => to_image(shot.pixels)?.write_to(&mut file, format)?,
    }
    Ok(file.flush()?)
}

/// Grey must have 8 bits already.
pub(crate) fn write_jpeg(pixels: Pixels, quality: u8, to: impl Write) -> Result<()> {
    let picture = to_image(pixels)?;
    let plain: DynamicImage = if picture.color().has_color() { picture.into_rgb8().into() } else { picture };
    Ok(plain.write_with_encoder(JpegEncoder::new_with_quality(to, quality))?)
}

pub(crate) fn to_image(pixels: Pixels) -> Result<DynamicImage> {
    let (info, width, height) = (pixels.format_info(), pixels.width(), pixels.height());
    let format = match (info.is_gray(), info.depth()[0] > 8, info.has_alpha()) {
        (true, false, _) => VideoFormat::Gray8,
        (true, true, _) => VideoFormat::Gray16Le,
        (false, false, false) => VideoFormat::Rgb,
        (false, false, true) => VideoFormat::Rgba,
        (false, true, _) => VideoFormat::Rgba64Le,
    };
    let mut bytes = Vec::new();
    super::write_packed(&convert::to_full_range(pixels, format)?, &mut bytes)?;
    let words = || bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect();
    let picture = match format {
        VideoFormat::Gray16Le => ImageBuffer::from_raw(width, height, words()).map(DynamicImage::ImageLuma16),
        VideoFormat::Rgba64Le => ImageBuffer::from_raw(width, height, words()).map(DynamicImage::ImageRgba16),
        VideoFormat::Gray8 => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageLuma8),
        VideoFormat::Rgb => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageRgb8),
        _ => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageRgba8),
    };
    Ok(match picture.context("a frame is smaller than its format says")? {
        // GStreamer has no 16-bit RGB without alpha, so the reader added it.
        DynamicImage::ImageRgba16(deep) if deep.pixels().all(|pixel| pixel[3] == u16::MAX) => {
            DynamicImage::from(deep).into_rgb16().into()
        }
        picture => picture,
    })
}
