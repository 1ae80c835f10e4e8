//! 16-bit frames, for sinks that take fewer bits. Their top byte alone may be near black, as with 12
//! bits stored in 16, so the values in use are first spread over all 16.

use std::sync::Once;

use anyhow::{Context, Result};
use despeckle_engine::Range;
use despeckle_engine::frame::{Plane, describe};
use despeckle_media as media;
use despeckle_media::MappedFrame;
use gst::meta::CustomMeta;
use gst::prelude::*;
use gst_video::prelude::*;
use gst_video::{VideoFormat, VideoFrameRef, VideoInfo};

/// Carries a frame's range through a pipeline.
const META: &str = "DespeckleRangeMeta";

pub(super) fn is_16_bit(format: VideoFormat) -> bool {
    gst_video::VideoFormatInfo::from_format(format).depth()[0] == 16
}

/// The values that a 16-bit frame uses. Colour goes by whole bits, so that its hues stay.
pub(super) fn used_range(frame: &VideoFrameRef<&gst::BufferRef>) -> Result<Range> {
    let (stride, format) = describe(frame)?;
    let plane = Plane::new(frame.plane_data(0)?, stride, format)?;
    if frame.info().is_gray() {
        return Ok(plane.used_range());
    }
    let pixels = plane.rows().flat_map(|row| row.as_chunks::<8>().0);
    let bits = pixels.fold(0, |bits, &pixel| bits | u64::from_le_bytes(pixel));
    let highest = (bits | bits >> 16 | bits >> 32) as u16 | 0xFF;
    Ok(Range::Between(0, u16::MAX >> highest.leading_zeros()))
}

/// Makes `range` span all 16 bits. Alpha stays.
pub(super) fn stretch(pixels: &mut MappedFrame, range: Range) -> Result<()> {
    let Range::Between(black, white) = range else { return Ok(()) };
    let gain = f32::from(u16::MAX) / f32::from(white.saturating_sub(black).max(1));
    let (swapped, has_alpha) = (pixels.format() == VideoFormat::Gray16Be, pixels.info().has_alpha());
    let ordered = |word: u16| if swapped { word.swap_bytes() } else { word };
    for (index, sample) in pixels.plane_data_mut(0)?.as_chunks_mut().0.iter_mut().enumerate() {
        let value = ordered(u16::from_le_bytes(*sample));
        let stretched = (f32::from(value.saturating_sub(black)) * gain + 0.5) as u16;
        *sample = ordered(if has_alpha && index % 4 == 3 { value } else { stretched }).to_le_bytes();
    }
    Ok(())
}

/// Notes `range` on a buffer, for [`stretch_before_converters`].
pub(super) fn mark(buffer: &mut gst::BufferRef, range: Range) {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| CustomMeta::register(META, &[]));
    if let (Range::Between(black, white), Ok(mut meta)) = (range, CustomMeta::add(buffer, META)) {
        meta.mut_structure().set("black", u32::from(black));
        meta.mut_structure().set("white", u32::from(white));
    }
}

/// Has every converter in `bin` stretch a marked frame before it takes bits away. A pipeline that
/// keeps all 16 gets the values as they are.
pub(super) fn stretch_before_converters(bin: &gst::Bin) {
    let converts = |element: &gst::Element| {
        element.factory().is_some_and(|factory| factory.name().starts_with("videoconvert"))
    };
    let converters = bin.iterate_recurse().into_iter().flatten().filter(converts);
    for input in converters.filter_map(|converter| converter.static_pad("sink")) {
        input.add_probe(gst::PadProbeType::BUFFER, |input, probe| {
            if let Some((buffer, converter)) = probe.buffer_mut().zip(input.parent_element())
                && let Err(error) = stretch_for(&converter, buffer)
            {
                media::pipeline::post_error(&converter, &error);
            }
            gst::PadProbeReturn::Ok
        });
    }
}

fn stretch_for(converter: &gst::Element, buffer: &mut gst::Buffer) -> Result<()> {
    let Some(range) = marked(buffer) else { return Ok(()) };
    let info = |pad| VideoInfo::from_caps(converter.static_pad(pad)?.current_caps()?.as_ref()).ok();
    let Some((from, to)) = info("sink").zip(info("src")) else { return Ok(()) };
    if is_16_bit(from.format())
        && despeckle_engine::native_formats().contains(&from.format())
        && !is_16_bit(to.format())
    {
        let mut pixels = media::map(buffer.copy_deep().context("a frame cannot be copied")?, &from)?;
        stretch(&mut pixels, range)?;
        *buffer = pixels.into_buffer();
        CustomMeta::from_mut_buffer(buffer.make_mut(), META)?.remove()?;
    }
    Ok(())
}

fn marked(buffer: &gst::BufferRef) -> Option<Range> {
    let meta = CustomMeta::is_registered(META).then(|| CustomMeta::from_buffer(buffer, META).ok())??;
    let level = |name| meta.structure().get::<u32>(name).ok()?.try_into().ok();
    Some(Range::Between(level("black")?, level("white")?))
}
