//! A frame's luma as the frame holds it, for the value under the pointer.

use anyhow::Result;
use despeckle_engine::frame::{Frame, PlaneRef, Range};
use despeckle_media::{ClipFrame, Units};
use image::{DynamicImage, GrayImage, RgbImage};
use serde_json::{Value, json};

use super::pictures;

/// How samples become the values that the file states.
pub(super) fn describe_units(units: &Units) -> Value {
    let Units { slope, intercept, name, is_exact, no_data } = units;
    json!({ "slope": slope, "intercept": intercept, "name": name, "exact": is_exact, "no_data": no_data })
}

/// The depth, the samples that are shown as black and as white, and the samples of both sides if the shown
/// pictures lack them. Beside JPEG, 8-bit samples are left out, as they would undo what it saves.
pub(super) fn describe(before: &mut ClipFrame, after: &mut ClipFrame, is_lossless: bool) -> Result<Value> {
    let is_yuv = before.info().is_yuv();
    let (before, after) = (before.picture()?, after.picture()?);
    let format = before.input().format();
    let (bits, range) = (format.layout().bits, [0.0, 255.0].map(|grey| format.scale().sample(grey)));
    let mut samples = json!({ "bits": bits, "range": range });
    if bits > 8 || is_lossless && (is_yuv || range != [0, 255]) {
        samples["before"] = pictures::png(&packed(before.input()))?.into();
        samples["after"] = pictures::png(&packed(after.input()))?.into();
    }
    Ok(samples)
}

/// A browser reads only 8 bits a channel, so deeper samples have their high byte in red and their low in green.
fn packed(plane: PlaneRef<'_>) -> DynamicImage {
    let bits = plane.format().layout().bits;
    let (plane, step) = (plane.with_range(Range::Full), ((1_u32 << bits) - 1) as f32 / 255.0);
    let bytes = |x, y| ((plane.grey(x as usize, y as usize) * step + 0.5) as u16).to_be_bytes();
    let (width, height) = (plane.width() as u32, plane.height() as u32);
    if bits <= 8 {
        return GrayImage::from_fn(width, height, |x, y| [bytes(x, y)[1]].into()).into();
    }
    let pixel = |[high, low]: [u8; 2]| [high, low, 0].into();
    RgbImage::from_fn(width, height, |x, y| pixel(bytes(x, y))).into()
}
