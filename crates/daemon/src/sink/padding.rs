//! Adds black to the right and below, where H.264 does not take a frame's size. GStreamer's `videobox`
//! would lose the colorimetry, even of frames that need no border.

use std::sync::Arc;

use anyhow::{Context, Result};
use despeckle_media as media;
use despeckle_media::container::Container;
use despeckle_media::encoding::Encoding;
use despeckle_media::pipeline::post_error;
use gst::{PadProbeReturn, PadProbeType, QueryViewMut};
use gst_video::prelude::*;
use gst_video::{VideoFrameRef, VideoInfo};
use parking_lot::Mutex;

/// In each plane of limited-range I420.
const BLACK: [u8; 3] = [16, 128, 128];

/// Lets `encoder` take I420 of any size.
pub(super) fn pad_input(encoder: &gst::Element) -> Result<()> {
    let input = encoder.static_pad("sink").context("the encoder has no input")?;
    input.add_probe(PadProbeType::QUERY_DOWNSTREAM | PadProbeType::PUSH, |_, probe| {
        match probe.query_mut().map(|query| query.view_mut()) {
            Some(QueryViewMut::Caps(query)) => {
                query.set_result(&query.filter().map_or_else(gst::Caps::new_any, ToOwned::to_owned));
            }
            Some(QueryViewMut::AcceptCaps(query)) => query.set_result(true),
            _ => return PadProbeReturn::Ok,
        }
        PadProbeReturn::Handled
    });

    // The frames' format before and after, while they need a border.
    let formats = Arc::new(Mutex::new(None));
    input.add_probe(PadProbeType::EVENT_DOWNSTREAM, {
        let formats = formats.clone();
        move |_, probe| {
            if let Some(gst::EventView::Caps(event)) = probe.event().map(|event| event.view())
                && let Ok(from) = VideoInfo::from_caps(event.caps())
            {
                let ((width, height), mut caps) =
                    (Encoding::usual(Container::Mp4).frame_size(&from), event.caps_owned());
                caps.make_mut().set("width", width as i32);
                caps.make_mut().set("height", height as i32);
                *formats.lock() =
                    VideoInfo::from_caps(&caps).ok().filter(|to| *to != from).map(|to| (from, to));
                probe.data = Some(gst::PadProbeData::Event(gst::event::Caps::new(&caps)));
            }
            PadProbeReturn::Ok
        }
    });
    input.add_probe(PadProbeType::BUFFER, move |input, probe| {
        if let Some(((from, to), buffer)) = formats.lock().as_ref().zip(probe.buffer_mut()) {
            match padded(buffer, from, to) {
                Ok(padded) => *buffer = padded,
                Err(error) => {
                    input.parent_element().inspect(|encoder| post_error(encoder, &error));
                    return PadProbeReturn::Drop;
                }
            }
        }
        PadProbeReturn::Ok
    });
    Ok(())
}

fn padded(buffer: &gst::BufferRef, from: &VideoInfo, to: &VideoInfo) -> Result<gst::Buffer> {
    let mut larger = gst::Buffer::with_size(to.size())?;
    buffer.copy_into(
        larger.make_mut(),
        gst::BufferCopyFlags::FLAGS | gst::BufferCopyFlags::TIMESTAMPS,
        ..,
    )?;
    let (source, mut target) =
        (VideoFrameRef::from_buffer_ref_readable(buffer, from)?, media::map(larger, to)?);
    for (plane, black) in (0..).zip(BLACK) {
        let (width, height) = (source.comp_width(plane) as usize, source.comp_height(plane) as usize);
        let rows = source.plane_data(plane)?.chunks(source.comp_stride(plane) as usize).take(height);
        let stride = target.comp_stride(plane) as usize;
        let bytes = target.plane_data_mut(plane)?;
        bytes.fill(black);
        bytes.chunks_mut(stride).zip(rows).for_each(|(to, from)| to[..width].copy_from_slice(&from[..width]));
    }
    Ok(target.into_buffer())
}
