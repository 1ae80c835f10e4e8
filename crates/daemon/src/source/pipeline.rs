//! Sources that are GStreamer pipelines, which end in an appsink.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use despeckle_media::pipeline;
use despeckle_media::pipeline::{Pipeline, element};
use gst::prelude::*;
use gst_video::VideoInfo;

use crate::frame::LiveFrame;
use crate::threads::POLL_INTERVAL;

/// For RTSP's jitter buffer, in milliseconds. Its own default is 2 seconds.
const RTSP_LATENCY: u32 = 100;
/// A key frame comes as a burst, which the system's default buffer would cut short.
const UDP_BUFFER: i32 = 4 << 20;

/// Delivers frames from `source`, which has one source pad of raw video, while `keep_running` says so.
pub(super) fn run(
    source: &gst::Element,
    deliver: impl Fn(LiveFrame) -> Result<()> + Send + 'static,
    mut keep_running: impl FnMut() -> Result<bool>,
) -> Result<()> {
    let formats = despeckle_engine::native_formats().iter().copied();
    let caps = gst_video::VideoCapsBuilder::new().format_list(formats).build();
    let sink = gst_app::AppSink::builder().caps(&caps).enable_last_sample(false).build();
    let on_sample = {
        let mut format = None;
        move |sink: &gst_app::AppSink| {
            let sample = sink.pull_sample().map_err(|_| gst::FlowError::Eos)?;
            live_frame(&sample, &mut format).and_then(&deliver).map_err(|error| {
                pipeline::post_error(sink.upcast_ref(), &error);
                gst::FlowError::Error
            })?;
            Ok(gst::FlowSuccess::Ok)
        }
    };
    sink.set_callbacks(gst_app::AppSinkCallbacks::builder().new_sample(on_sample).build());
    let pipeline = Pipeline::new()?;
    pipeline.add_row(&[source, sink.upcast_ref()])?;

    // A live source sets its own pace. Any other would run flat out unless held to its timestamps.
    let live = pipeline.enter(gst::State::Paused)? == gst::StateChangeSuccess::NoPreroll;
    sink.set_sync(!live);
    pipeline.play()?;
    while keep_running()? {
        ensure!(!pipeline.wait(POLL_INTERVAL.try_into()?)?, "the source ended");
    }
    Ok(())
}

/// `format` keeps the last caps, parsed.
fn live_frame(sample: &gst::Sample, format: &mut Option<(gst::Caps, Arc<VideoInfo>)>) -> Result<LiveFrame> {
    let caps = sample.caps_owned().context("a frame has no format")?;
    let info = match format.take().filter(|known| known.0.as_ptr() == caps.as_ptr()) {
        Some((_, info)) => info,
        None => Arc::new(despeckle_engine::video_info(&caps)?),
    };
    *format = Some((caps, info.clone()));
    // An appsink asks for the usual strides, but an appsrc upstream may not have listened.
    LiveFrame::new(sample.buffer_owned().context("a frame has no pixels")?, info)
}

/// `elements` in a row, as one element with the last one's source pad.
pub(super) fn bin(elements: &[gst::Element]) -> Result<gst::Bin> {
    let bin = gst::Bin::new();
    pipeline::add_row(&bin, elements)?;
    let last = elements.last().and_then(|last| last.static_pad("src")).context("a source has no pad")?;
    bin.add_pad(&gst::GhostPad::with_target(&last)?)?;
    Ok(bin)
}

/// Receives and decodes RTSP, SRT or UDP, with as little delay as each allows.
pub(super) fn network(uri: &str) -> Result<gst::Element> {
    let (decoder, convert) = (
        element("uridecodebin", &[("force-sw-decoders", "true")])?,
        element("videoconvert", &[("dither", "none")])?,
    );
    decoder.set_property("uri", uri);
    let video_pad = convert.static_pad("sink").context("videoconvert has no input")?;
    pipeline::on_stream(&decoder, move |bin, pad, kind| match kind {
        "video/x-raw" if !video_pad.is_linked() => Ok(pad.link(&video_pad).map(drop)?),
        _ => pipeline::discard(bin, pad),
    });
    let bin = bin(&[convert])?;
    bin.connect_deep_element_added(|_, _, element| {
        match element.factory().map(|factory| factory.name()).as_deref() {
            Some("rtspsrc") => {
                element.set_properties(&[("latency", &RTSP_LATENCY), ("drop-on-latency", &true)])
            }
            Some("udpsrc") => element.set_property("buffer-size", UDP_BUFFER),
            Some("tsdemux") => element.set_property("latency", 0),
            // Threads that take a frame each delay the picture by as many frames.
            _ if element.has_property("thread-type") => element.set_property_from_str("thread-type", "slice"),
            _ => {}
        }
    });
    bin.add(&decoder)?;
    Ok(bin.upcast())
}
