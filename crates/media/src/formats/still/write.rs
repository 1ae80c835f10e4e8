//! Writes PNG, JPEG and TIFF, with the shape of their pixels.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use gst_video::VideoFormat;
use gst_video::prelude::*;
use image::codecs::jpeg::{JpegEncoder, PixelDensity, PixelDensityUnit};
use image::{ColorType, DynamicImage, ImageBuffer, ImageFormat};
use tiff::encoder::{Rational, TiffEncoder, colortype};
use tiff::tags::ResolutionUnit;

use super::png_file;
use super::unchanged::{Files, Original, Originals};
use crate::formats::stack::{Origin, SliceRestorer};
use crate::frame::{ClipFrame, MappedFrame, convert, write_packed};
use crate::options::WriteOptions;
use crate::samples::Scalar;

/// The stills of one output.
#[derive(Default)]
pub(crate) struct Writer {
    /// The last file, if it can take more pages.
    tiff: Option<TiffEncoder<File>>,
    /// For a TIFF input whose samples no frame holds as they are.
    originals: Option<(Scalar, SliceRestorer)>,
    /// The stills that the frames come from, if their indexed pictures are to be kept.
    indexed: Option<Originals>,
    /// The open TIFF file and the source of its last page, while all its pages are its source's own.
    copy: Option<(PathBuf, Original)>,
}

impl Writer {
    /// An indexed picture of `files` that comes out unchanged is copied, or else becomes an indexed PNG.
    pub fn keeping(files: Files) -> Self {
        Self { indexed: Some(Originals::new(files)), ..Self::default() }
    }

    /// Without a `path`, the frame is one more page of the last file.
    pub fn write(
        &mut self,
        frame: ClipFrame,
        path: Option<&Path>,
        format: ImageFormat,
        origin: Option<&Origin>,
        options: &WriteOptions,
    ) -> Result<()> {
        if format == ImageFormat::Tiff {
            return self.write_page(frame, path, origin, options);
        }
        let Some(path) = path else {
            bail!(
                "a still holds one frame, and there are more; number them, as in out/%04d.png, or give --frames"
            )
        };
        if format == ImageFormat::Png {
            return self.write_png(frame, path);
        }
        let mut file = BufWriter::new(File::create(path)?);
        write_jpeg(convert::at_most_8_bit_grey(frame)?, options.crf.jpeg_quality(), &mut file)?;
        Ok(file.flush()?)
    }

    /// Ends the last file, which must be done after the last frame.
    pub fn close_file(&mut self) -> Result<()> {
        self.tiff = None;
        let copy = self.copy.take().filter(|(_, original)| original.is_last);
        copy.map_or(Ok(()), |(path, original)| original.copy_file(&path))
    }

    fn write_png(&mut self, frame: ClipFrame, path: &Path) -> Result<()> {
        let (sides, picture) = (pixel_sides(&frame.pixels), to_image(frame.pixels)?);
        match self.indexed.as_mut().and_then(|originals| originals.unchanged(frame.number, &picture)) {
            Some(original) if original.format == ImageFormat::Png => original.copy_file(path),
            Some(original) => png_file::write_indexed(&original.picture, sides, File::create(path)?),
            None => png_file::write(picture, sides, File::create(path)?),
        }
    }

    fn write_page(
        &mut self,
        frame: ClipFrame,
        path: Option<&Path>,
        origin: Option<&Origin>,
        options: &WriteOptions,
    ) -> Result<()> {
        if let (None, Some(origin)) = (&self.tiff, origin)
            && origin.is_tiff()
            && origin.fits(&frame, options)
        {
            self.originals = Some((origin.window.scalar, origin.originals(options)?));
        }
        if let Some(path) = path {
            self.close_file()?;
            self.tiff = Some(TiffEncoder::new(File::create(path)?)?);
        }
        let file = self.tiff.as_mut().context("no file is open")?;
        // The wider a pixel, the fewer there are across.
        let [down, across] = pixel_sides(&frame.pixels).map(|n| Rational { n: n.into(), d: 1 });
        let picture = to_image(frame.pixels)?;
        // A copy begins with its source's first page, and goes on only with later ones.
        let target = path.map(Path::to_owned).or(self.copy.take().map(|copy| copy.0));
        self.copy = target.and_then(|target| {
            let original = self.indexed.as_mut()?.unchanged(frame.number, &picture)?;
            let follows = original.format == ImageFormat::Tiff && (original.page == 0) == path.is_some();
            follows.then_some((target, original))
        });
        let (width, height, colour, mut bytes) =
            (picture.width(), picture.height(), picture.color(), picture.into_bytes());
        if let Some((_, originals)) = &mut self.originals {
            bytes = originals.restore(bytes)?;
        }
        macro_rules! page {
            ($kind:ident) => {{
                let mut page = file.new_image::<colortype::$kind>(width, height)?;
                page.resolution_unit(ResolutionUnit::None);
                page.x_resolution(across);
                page.y_resolution(down);
                page.write_data(
                    &bytes
                        .chunks_exact(size_of::<<colortype::$kind as colortype::ColorType>::Inner>())
                        .map(bytemuck::pod_read_unaligned)
                        .collect::<Vec<_>>(),
                )
            }};
        }
        Ok(match (self.originals.as_ref().map(|(scalar, _)| *scalar), colour) {
            (Some(Scalar::I8), _) => page!(GrayI8),
            (Some(Scalar::I16), _) => page!(GrayI16),
            (Some(Scalar::U32), _) => page!(Gray32),
            (Some(Scalar::I32), _) => page!(GrayI32),
            (Some(Scalar::U64), _) => page!(Gray64),
            (Some(Scalar::I64), _) => page!(GrayI64),
            (Some(Scalar::F32), _) => page!(Gray32Float),
            (Some(Scalar::F64), _) => page!(Gray64Float),
            (_, ColorType::L8) => page!(Gray8),
            (_, ColorType::L16) => page!(Gray16),
            (_, ColorType::Rgb8) => page!(RGB8),
            (_, ColorType::Rgb16) => page!(RGB16),
            (_, ColorType::Rgba8) => page!(RGBA8),
            _ => page!(RGBA16),
        }?)
    }
}

/// The width and the height of a pixel. PNG and JPEG get them with no unit, as FFmpeg reads them.
fn pixel_sides(pixels: &MappedFrame) -> [u16; 2] {
    let aspect = pixels.info().par();
    let parts = [aspect.numer(), aspect.denom()].map(f64::from);
    let shrink = (parts[0].max(parts[1]) / f64::from(u16::MAX)).max(1.0);
    parts.map(|part| ((part / shrink).round() as u16).max(1))
}

/// `pixel_aspect` is a pixel's width over its height, from 0.01 to 100.
pub fn write_png(pixels: MappedFrame, pixel_aspect: f64, to: impl Write) -> Result<()> {
    png_file::write(to_image(pixels)?, [(600.0 * pixel_aspect).round() as u16, 600], to)
}

/// Grey must have 8 bits already.
pub fn write_jpeg(pixels: MappedFrame, quality: u8, to: impl Write) -> Result<()> {
    let mut encoder = JpegEncoder::new_with_quality(to, quality);
    encoder.set_pixel_density(PixelDensity {
        density: pixel_sides(&pixels).into(),
        unit: PixelDensityUnit::PixelAspectRatio,
    });
    let picture = to_image(pixels)?;
    let plain: DynamicImage = if picture.color().has_color() { picture.into_rgb8().into() } else { picture };
    Ok(plain.write_with_encoder(encoder)?)
}

pub fn to_image(pixels: MappedFrame) -> Result<DynamicImage> {
    let (info, width, height) = (pixels.format_info(), pixels.width(), pixels.height());
    let format = match (info.is_gray(), info.depth()[0] > 8, info.has_alpha()) {
        (true, false, _) => VideoFormat::Gray8,
        (true, true, _) => VideoFormat::Gray16Le,
        (false, false, false) => VideoFormat::Rgb,
        (false, false, true) => VideoFormat::Rgba,
        (false, true, _) => VideoFormat::Rgba64Le,
    };
    let mut bytes = Vec::new();
    write_packed(&convert::to_full_range(pixels, format)?, &mut bytes)?;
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
