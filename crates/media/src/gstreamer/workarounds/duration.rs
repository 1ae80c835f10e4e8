//! Keeps GStreamer 1.22's `qtdemux` from dropping frames and tracks by the movie's duration.

use anyhow::{Context, Result};
use gst::prelude::*;

use crate::gstreamer::pipeline::file_element;
use crate::structure::mp4::BoxHeader;

/// A `filesrc` that hides an MP4 or QuickTime file's overall duration. Knowing it, the demuxer cuts
/// short a clip that was trimmed by an edit list, and skips any track under a fifth of that length.
pub(crate) fn file_source(path: &std::path::Path) -> Result<gst::Element> {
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
    let head = bytes.get(..48)?;
    let name_at = |at: usize| BoxHeader::parse(&head[at..]).map(|header| header.name);
    (name_at(0)? == *b"moov" && name_at(8)? == *b"mvhd").then(|| if head[16] == 1 { 40..48 } else { 32..36 })
}
