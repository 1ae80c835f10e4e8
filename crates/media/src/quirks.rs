//! Ways round the places where GStreamer 1.22 would lose part of a valid file, and say nothing.

use anyhow::{Context, Result, ensure};
use gst::prelude::*;

use super::MappedFrame;
use super::pipeline::{file_element, media_type, origin};

/// A `filesrc` that hides an MP4 or QuickTime file's overall duration. Knowing it, the demuxer cuts
/// short a clip that was trimmed by an edit list, and skips any track under a fifth of that length.
pub(super) fn file_source(path: &std::path::Path) -> Result<gst::Element> {
    let source = file_element("filesrc", path)?;
    let pad = source.static_pad("src").context("filesrc has no pad")?;
    pad.add_probe(gst::PadProbeType::BUFFER, |_, probe| {
        let is_movie = |buffer: &&mut gst::Buffer| {
            buffer.map_readable().is_ok_and(|bytes| duration_field(&bytes).is_some())
        };
        if let Some(mut bytes) =
            probe.buffer_mut().filter(is_movie).and_then(|buffer| buffer.make_mut().map_writable().ok())
        {
            duration_field(&bytes).into_iter().for_each(|field| bytes[field].fill(0));
        }
        gst::PadProbeReturn::Ok
    });
    Ok(source)
}

/// Where the duration is, if `bytes` start with a movie box and its header.
fn duration_field(bytes: &[u8]) -> Option<std::ops::Range<usize>> {
    let head = bytes.get(..48).filter(|head| head[4..8] == *b"moov" && head[12..16] == *b"mvhd")?;
    Some(if head[16] == 1 { 40..48 } else { 32..36 })
}

/// `jpegdec` reduces all chroma to 4:2:0, so FFmpeg's decoder goes first where it is installed. It takes
/// only frames that are known to be whole, so Matroska's and a bare stream's pass a parser.
pub(super) fn keep_jpeg_chroma(decodebin: &gst::Element) {
    let Some(decoder) = gst::ElementFactory::find("avdec_mjpeg") else { return };
    decodebin.connect("autoplug-sort", false, move |arguments| {
        let caps: gst::Caps = arguments[2].get().ok()?;
        let is_parsed = caps.structure(0).is_some_and(|fields| fields.get("parsed") == Ok(true));
        let first = if is_parsed { Some(decoder.clone()) } else { gst::ElementFactory::find("jpegparse") };
        let others = arguments[3].get::<&gst::glib::ValueArray>().ok()?.iter().cloned();
        let first = first.filter(|_| media_type(&caps) == "image/jpeg").map(|factory| factory.to_value());
        Some(gst::glib::ValueArray::new(first.into_iter().chain(others)).to_value())
    });
}

/// Refuses raw video that would come out black, because its palette does not reach the converter.
pub(super) fn check_palette(pad: &gst::Pad) -> Result<()> {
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
pub(super) fn mend_aspect(caps: &mut gst::CapsRef) {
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
pub(super) fn map_decoded(buffer: gst::Buffer, info: &gst_video::VideoInfo) -> Result<MappedFrame> {
    if buffer.size() >= info.size() || buffer.meta::<gst_video::VideoMeta>().is_some() {
        return super::map(buffer, info);
    }
    super::from_packed(info, &buffer.map_readable()?[..]).context("a frame is smaller than its format says")
}
