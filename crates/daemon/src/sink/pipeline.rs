//! Sinks that are GStreamer pipelines, which start with an appsrc.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use despeckle_media::pipeline::{Pipeline, element};
use gst::prelude::*;
use gst_app::AppSrc;

use super::state::{SinkInput, SinkState};
use crate::bit_depth;
use crate::frame::OutputFrame;
use crate::threads::{POLL_INTERVAL, StopToken};

/// Frames that may wait for a sink before the oldest is dropped.
const QUEUED_FRAMES: u64 = 3;
/// How long a pipeline gets to finish what it holds.
pub(super) const DRAIN_TIMEOUT: gst::ClockTime = gst::ClockTime::from_mseconds(1000);

/// Never blocks, and keeps the newest frames.
pub(super) fn appsrc() -> AppSrc {
    let builder = AppSrc::builder().format(gst::Format::Time).is_live(true).min_latency(0);
    builder
        .max_bytes(0)
        .max_time(gst::ClockTime::ZERO)
        .max_buffers(QUEUED_FRAMES)
        .leaky_type(gst_app::AppLeakyType::Downstream)
        .build()
}

impl SinkInput for AppSrc {
    fn push(&mut self, output: &Arc<OutputFrame>, unfiltered: bool) -> u64 {
        let full = self.current_level_buffers() >= QUEUED_FRAMES;
        // A refusal has its cause on the bus, where the sink's thread finds it.
        u64::from(self.push_sample(&output.sample(unfiltered)).is_err() || full)
    }
}

/// Sends frames through `elements`.
pub(super) fn serve(elements: Vec<gst::Element>, state: &SinkState, stop: &StopToken) -> Result<()> {
    let (pipeline, source) = (Pipeline::new()?, appsrc());
    pipeline.add_row(&Vec::from_iter([source.upcast_ref()].into_iter().chain(&elements)))?;
    bit_depth::stretch_before_converters(pipeline.bin.upcast_ref());
    // Every sink of a stream runs on the stream's clock, so they all get the same timestamps.
    pipeline.bin.use_clock(Some(&gst::SystemClock::obtain()));
    pipeline.bin.set_start_time(gst::ClockTime::NONE);
    pipeline.bin.set_base_time(state.epoch.clock_time);
    pipeline.play()?;
    state.open(source.clone());

    let started = Instant::now();
    while !stop.requested() {
        ensure!(!pipeline.wait(POLL_INTERVAL.try_into()?)?, "the pipeline ended");
        state.clear_error_if_stable(started);
    }
    state.close();
    source.end_of_stream()?;
    pipeline.wait(DRAIN_TIMEOUT).map(drop)
}

/// H.264 that any player decodes, with no frame held back.
pub(super) fn h264() -> Result<Vec<gst::Element>> {
    // Without a colorimetry, the converter would pass full-range grey off as limited range.
    let plain = "video/x-raw,format=I420,colorimetry={bt709,bt601}";
    let quality = [("pass", "qual"), ("quantizer", "20"), ("vbv-buf-capacity", "0")];
    let speed = [("speed-preset", "superfast"), ("tune", "zerolatency"), ("key-int-max", "30")];
    let encoder = element("x264enc", &[quality, speed].concat())?;
    super::padding::pad_input(&encoder)?;
    Ok(vec![
        element("videoconvert", &[("dither", "none")])?,
        element("capsfilter", &[("caps", plain)])?,
        encoder,
        // A client that joins late needs the parameter sets with its first key frame.
        element("h264parse", &[("config-interval", "-1")])?,
    ])
}

fn transport_stream(sink: gst::Element) -> Result<Vec<gst::Element>> {
    sink.set_properties(&[("sync", &false), ("async", &false)]);
    Ok([h264()?, vec![element("mpegtsmux", &[("alignment", "7")])?, sink]].concat())
}

pub(super) fn srt(uri: &str) -> Result<Vec<gst::Element>> {
    let sink = element("srtsink", &[])?;
    sink.set_property("uri", uri);
    sink.set_property("wait-for-connection", false);
    transport_stream(sink)
}

pub(super) fn udp(host: &str, port: u16, local: bool) -> Result<Vec<gst::Element>> {
    let sink = element("udpsink", &[])?;
    let host = if host == "localhost" { "127.0.0.1" } else { host };
    sink.set_properties(&[("host", &host), ("port", &i32::from(port))]);
    if local {
        sink.set_property("bind-address", if host.contains(':') { "::1" } else { "127.0.0.1" });
    }
    transport_stream(sink)
}

pub(super) fn display() -> Result<Vec<gst::Element>> {
    // Without a screen, autovideosink would quietly throw the frames away.
    let screen = ["DISPLAY", "WAYLAND_DISPLAY"]
        .iter()
        .any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    ensure!(screen, "there is no screen: neither DISPLAY nor WAYLAND_DISPLAY is set");
    Ok(vec![
        element("videoconvert", &[])?,
        element("videoscale", &[])?,
        element("autovideosink", &[("sync", "false")])?,
    ])
}
