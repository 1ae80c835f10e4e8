//! Frames as the pictures that a browser can show.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use despeckle_engine::frame::{Frame, PlaneRef};
use despeckle_media::{ClipFrame, as_f64, still};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{DynamicImage, GrayImage, RgbImage, imageops};

use super::region;

pub(super) const JPEG_QUALITY: u8 = 90;
const THUMBNAIL_QUALITY: u8 = 75;
/// A thumbnail fits in a square of this side.
const THUMBNAIL_SIDE: f64 = 224.0;

/// The frame in 8 bits of full range, with no alpha, and grey unless it has colour.
pub(super) fn displayed(frame: &mut ClipFrame) -> Result<DynamicImage> {
    let (width, height) = (frame.info().width(), frame.info().height());
    let too_small = "a frame is smaller than its format says";
    if frame.info().is_gray() {
        let levels = frame.picture()?.plane.to_grey().into_iter().map(|level| (level + 0.5) as u8);
        return Ok(GrayImage::from_raw(width, height, levels.collect()).context(too_small)?.into());
    }
    let picture = still::to_image(frame.duplicate()?.pixels)?;
    let rgb = if frame.range.is_some() {
        let scale = frame.picture()?.plane.format().scale();
        let deep = picture.into_rgb16();
        let levels = deep.iter().map(|&sample| (scale.grey(sample.into()) + 0.5) as u8);
        RgbImage::from_raw(width, height, levels.collect()).context(too_small)?
    } else {
        picture.into_rgb8()
    };
    let pixels = rgb.as_chunks::<3>().0;
    if pixels.iter().any(|[red, green, blue]| red != green || green != blue) {
        return Ok(rgb.into());
    }
    let grey = pixels.iter().map(|pixel| pixel[0]).collect();
    Ok(GrayImage::from_raw(width, height, grey).context(too_small)?.into())
}

/// Luma before less luma after, as signed bytes. It is taken here, and never compressed with loss,
/// because the difference of two JPEGs is largely their artefacts.
pub(super) fn removed(before: PlaneRef<'_>, after: PlaneRef<'_>) -> DynamicImage {
    let width = before.width();
    let mut removed = GrayImage::new(width as u32, before.height() as u32);
    let (mut old, mut new) = (vec![0.0; width], vec![0.0; width]);
    for (y, row) in removed.chunks_mut(width).enumerate() {
        before.read_row(y, &mut old, 0.0);
        after.read_row(y, &mut new, 0.0);
        for (byte, old, new) in itertools::izip!(row, &old, &new) {
            let change = old - new;
            *byte = ((change + 0.5_f32.copysign(change)) as i8).cast_unsigned();
        }
    }
    removed.into()
}

/// A pixel's width over its height.
pub(super) fn aspect(frame: &ClipFrame) -> f64 {
    Some(as_f64(frame.info().par())).filter(|aspect| aspect.is_normal()).unwrap_or(1.0)
}

/// A small JPEG with square pixels and the outline of the region's `mask`, as a `data:` URL.
pub(super) fn thumbnail(picture: &DynamicImage, mask: &GrayImage, aspect: f64) -> Result<String> {
    let sides = [f64::from(picture.width()) * aspect, f64::from(picture.height())];
    let scale = (THUMBNAIL_SIDE / sides[0].max(sides[1])).min(1.0);
    let [width, height] = sides.map(|side| ((side * scale).round() as u32).max(1));
    let mut small = picture.thumbnail_exact(width, height).into_rgb8();
    region::draw_outline(&mut small, &imageops::thumbnail(mask, width, height));
    jpeg(&small.into(), THUMBNAIL_QUALITY)
}

/// As a `data:` URL.
pub(super) fn png(picture: &DynamicImage) -> Result<String> {
    let mut bytes = Vec::new();
    let encoder = PngEncoder::new_with_quality(&mut bytes, CompressionType::Fast, FilterType::Adaptive);
    picture.write_with_encoder(encoder)?;
    Ok(url("png", &bytes))
}

/// As a `data:` URL.
pub(super) fn jpeg(picture: &DynamicImage, quality: u8) -> Result<String> {
    let mut bytes = Vec::new();
    picture.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, quality))?;
    Ok(url("jpeg", &bytes))
}

fn url(kind: &str, bytes: &[u8]) -> String {
    format!("data:image/{kind};base64,{}", BASE64_STANDARD.encode(bytes))
}
