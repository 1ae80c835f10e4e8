//! A decoded picture, and the helpers that its decoders share.

use anyhow::Result;
use despeckle_engine::frame::check_size;
use despeckle_system::memory;
use gst::ClockTime;
use image::DynamicImage;
use image::metadata::Orientation;

use crate::samples::Scalar;

pub(super) struct Picture {
    pub image: DynamicImage,
    /// The type of grey samples that are signed or wide. A pixel of `image` is then only their bytes.
    pub scalar: Option<Scalar>,
    /// The width of a pixel over its height.
    pub aspect: gst::Fraction,
    pub duration: Option<ClockTime>,
}

impl Picture {
    pub fn upright(mut image: DynamicImage, aspect: gst::Fraction, orientation: Orientation) -> Self {
        use Orientation::*;
        image.apply_orientation(orientation);
        let is_sideways = matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH);
        let aspect = if is_sideways { gst::Fraction::new(aspect.denom(), aspect.numer()) } else { aspect };
        Self { image, scalar: None, aspect, duration: None }
    }
}

pub(super) struct Contents {
    /// Nothing is to be asked of it after an error.
    pub pictures: Box<dyn Iterator<Item = Result<Picture>>>,
    /// With the first that is damaged.
    pub count: usize,
    /// The mean rate, if the file states times.
    pub fps: Option<gst::Fraction>,
}

/// Refuses a picture that is beyond the limits, or whose decoding would find no memory.
pub(super) fn check_room((width, height): (u32, u32), pixel_bytes: usize) -> Result<()> {
    /// The decoder's own, the one that is turned or converted, and the frame.
    const COPIES: usize = 3;
    check_size(width as usize, height as usize)?;
    memory::check(u64::from(width) * u64::from(height) * (pixel_bytes * COPIES) as u64)
}

/// Whether a palette has each of the 256 greys and nothing else. One that is fitted to its picture
/// does not count, since the next picture of a series may need colour.
pub(super) fn is_grey_scale(palette: &[[u8; 3]]) -> bool {
    palette.len() == 256 && (0..=255).all(|grey| palette.contains(&[grey; 3]))
}

/// Of a picture of 8 bits.
pub(super) fn first_channel(image: &DynamicImage) -> DynamicImage {
    let (bytes, step, width) = (image.as_bytes(), usize::from(image.color().channel_count()), image.width());
    image::GrayImage::from_fn(width, image.height(), |x, y| [bytes[(y * width + x) as usize * step]].into())
        .into()
}
