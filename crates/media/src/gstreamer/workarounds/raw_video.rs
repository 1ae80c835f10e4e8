//! Uncompressed video that GStreamer 1.22's demuxers describe wrongly.

use anyhow::{Context, Result, ensure};
use gst::prelude::*;

use crate::frame::{MappedFrame, from_packed};
use crate::gstreamer::pipeline::origin;

/// Refuses raw video that would come out black, because its palette does not reach the converter.
pub(crate) fn check_palette(pad: &gst::Pad) -> Result<()> {
    let caps = pad.current_caps();
    let format = caps.as_ref().and_then(|caps| caps.structure(0)?.get::<&str>("format").ok());
    let decoded = origin(pad).is_some_and(|element| element.is::<gst_video::VideoDecoder>());
    ensure!(
        decoded || format != Some("RGB8P"),
        "GStreamer cannot read uncompressed video with a palette; convert it to RGB first"
    );
    Ok(())
}

/// The AVI demuxer gives a pixel aspect of -1 for rows that are stored top down.
pub(crate) fn fix_pixel_aspect(caps: &mut gst::CapsRef) {
    const FIELD: &str = "pixel-aspect-ratio";
    if caps
        .structure(0)
        .and_then(|fields| fields.get::<gst::Fraction>(FIELD).ok())
        .is_some_and(|aspect| aspect.numer() <= 0)
    {
        caps.set(FIELD, gst::Fraction::from(1));
    }
}

/// Maps a decoded frame. Uncompressed rows may come without the padding that their caps imply.
pub(crate) fn map_decoded(buffer: gst::Buffer, info: &gst_video::VideoInfo) -> Result<MappedFrame> {
    if buffer.size() >= info.size() || buffer.meta::<gst_video::VideoMeta>().is_some() {
        return crate::frame::map(buffer, info);
    }
    from_packed(info, &buffer.map_readable()?[..]).context("a frame is smaller than its format says")
}
