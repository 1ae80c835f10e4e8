//! GIF, and animated PNG and WebP, as they are shown.

use std::io::BufReader;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use despeckle_system::interrupt;
use gst::ClockTime;
use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::{AnimationDecoder, DynamicImage, Frame, Frames, ImageDecoder, ImageFormat, Limits};

use super::picture::{Contents, Picture, check_room, first_channel};
use crate::error::catch_panic;
use crate::file::open_regular;
use crate::frame::rate::{DEFAULT_FPS, as_f64, mean_rate};

/// The canvas, the one before it and the frame that is drawn on it, in RGBA.
const CANVAS_BYTES: usize = 3 * 4;

/// `None` for a file that is no animation.
pub(super) fn frames(path: &Path, format: ImageFormat) -> Result<Option<Frames<'static>>> {
    let file = BufReader::new(open_regular(path)?);
    Ok(match format {
        ImageFormat::Gif => {
            let (mut decoder, mut limits) = (GifDecoder::new(file)?, Limits::no_limits());
            check_room(decoder.dimensions(), CANVAS_BYTES)?;
            // A frame may claim to be far larger than its canvas.
            limits.max_alloc = Some(4 * decoder.total_bytes() + (16 << 20));
            decoder.set_limits(limits)?;
            Some(decoder.into_frames())
        }
        ImageFormat::Png => {
            let decoder = PngDecoder::new(file)?;
            if !decoder.is_apng()? {
                return Ok(None);
            }
            let colour = decoder.color_type();
            ensure!(
                colour.bytes_per_pixel() == colour.channel_count(),
                "animated PNG of 16 bits is not supported"
            );
            check_room(decoder.dimensions(), CANVAS_BYTES)?;
            Some(decoder.apng()?.into_frames())
        }
        ImageFormat::WebP => {
            let decoder = WebPDecoder::new(file)?;
            if !decoder.has_animation() {
                return Ok(None);
            }
            check_room(decoder.dimensions(), CANVAS_BYTES)?;
            Some(decoder.into_frames())
        }
        _ => None,
    })
}

/// Reads the file once for what all its frames need: colour, alpha and a mean rate.
pub(super) fn open(
    path: &Path,
    format: ImageFormat,
    aspect: gst::Fraction,
    clip_fps: Option<gst::Fraction>,
) -> Result<Option<Contents>> {
    let (Some(survey), Some(mut frames)) = (frames(path, format)?, frames(path, format)?) else {
        return Ok(None);
    };
    let usual = Duration::from_secs_f64(as_f64(clip_fps.unwrap_or(DEFAULT_FPS.into())).recip());
    let duration = move |frame: &Frame| {
        Some(Duration::from(frame.delay())).filter(|delay| !delay.is_zero()).unwrap_or(usual)
    };
    // One of many files may be grey by chance.
    let (mut is_grey, mut is_opaque) = (clip_fps.is_some(), true);
    let (mut sound, mut damaged, mut total) = (0, 0, Duration::ZERO);
    for frame in survey {
        interrupt::check()?;
        let Ok(frame) = frame else {
            damaged = 1;
            break;
        };
        let pixels = frame.buffer().as_chunks().0;
        is_grey = is_grey && pixels.iter().all(|[red, green, blue, _]| red == green && green == blue);
        is_opaque = is_opaque && pixels.iter().all(|pixel| pixel[3] == u8::MAX);
        (sound, total) = (sound + 1, total + duration(&frame));
    }
    let picture = move |frame: Frame| {
        let duration = ClockTime::try_from(duration(&frame)).ok();
        let image = match DynamicImage::from(frame.into_buffer()) {
            image if !is_opaque => image,
            image if is_grey => first_channel(&image),
            image => image.into_rgb8().into(),
        };
        Picture { image, scalar: None, aspect, duration }
    };
    let next = move || catch_panic(|| Ok(frames.next().transpose()?.map(picture))).transpose();
    let fps = (sound > 0).then(|| mean_rate(total.as_secs_f64() / sound as f64)).flatten();
    Ok(Some(Contents { pictures: Box::new(std::iter::from_fn(next)), count: sound + damaged, fps }))
}
