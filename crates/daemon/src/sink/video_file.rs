//! A segment that is video. It is written so that it plays up to wherever it ends.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use despeckle_media::container::Container;
use despeckle_media::convert;
use despeckle_media::encoding::Encoding;
use despeckle_media::pipeline::{Pipeline, element, file_element};
use gst::prelude::*;

use super::pipeline::{DRAIN_TIMEOUT, h264};
use crate::bit_depth;
use crate::config::VideoContainer;
use crate::frame::OutputFrame;

const TS_PACKET: usize = 188;

/// MPEG-TS has no tags, but every player skips a null packet, whatever it holds.
fn null_packets(text: &str) -> Vec<u8> {
    const HEADER: [u8; 4] = [0x47, 0x1F, 0xFF, 0x10];
    let packet = |part: &[u8]| [&HEADER, part, &[0xFF; TS_PACKET]].concat().into_iter().take(TS_PACKET);
    text.as_bytes().chunks(TS_PACKET - HEADER.len()).flat_map(packet).collect()
}

pub(super) struct VideoFile {
    pipeline: Pipeline,
    source: gst_app::AppSrc,
    /// The format that frames are stored in, if they have to be converted to it here.
    stored: Option<gst_video::VideoFormat>,
    caps: gst::Caps,
    start: gst::ClockTime,
}

impl VideoFile {
    /// `label` goes near the start of the file, which exists and is empty.
    pub fn create(path: &Path, format: VideoContainer, label: &str, first: &OutputFrame) -> Result<Self> {
        let info = &first.pair.filtered.info;
        let (mut elements, mut stored) = (Vec::new(), None);
        if format == VideoContainer::Mkv {
            let ffv1 = Encoding::usual(Container::Mkv);
            stored = Some(convert::nearest(info.format(), &ffv1.pixel_formats()?)?.0)
                .filter(|&to| to != info.format());
            elements.push(ffv1.encoder(info)?);
        } else {
            elements = h264()?;
        }
        let muxer = match format {
            VideoContainer::Mkv => Container::Mkv.muxer()?,
            VideoContainer::Mp4 => {
                element("mp4mux", &[("fragment-duration", "500"), ("trak-timescale", "90000")])?
            }
            VideoContainer::Ts => element("mpegtsmux", &[])?,
        };
        if let Some(tags) = muxer.dynamic_cast_ref::<gst::TagSetter>() {
            tags.add_tag::<gst::tags::Comment>(&label, gst::TagMergeMode::Replace);
        }
        let sink = file_element("filesink", path)?;
        match format {
            // Its tags are written last, and so are missing after a crash.
            VideoContainer::Mkv => muxer.set_property("writing-app", label),
            VideoContainer::Mp4 => {}
            VideoContainer::Ts => {
                std::fs::File::options().append(true).open(path)?.write_all(&null_packets(label))?;
                sink.set_property("append", true);
            }
        }
        sink.set_property_from_str("buffer-mode", "unbuffered");
        elements.extend([muxer, sink]);

        let (pipeline, source) =
            (Pipeline::new()?, gst_app::AppSrc::builder().format(gst::Format::Time).max_bytes(0).build());
        pipeline.add_row(&Vec::from_iter([source.upcast_ref()].into_iter().chain(&elements)))?;
        bit_depth::stretch_before_converters(pipeline.bin.upcast_ref());
        pipeline.play()?;
        Ok(Self { pipeline, source, stored, caps: first.caps.clone(), start: first.time })
    }

    pub fn fits(&self, output: &OutputFrame) -> bool {
        self.caps == output.caps
    }

    pub fn write(&mut self, output: &OutputFrame, unfiltered: bool) -> Result<()> {
        // A stalled disk stalls this thread, and no other.
        while self.source.current_level_buffers() >= 2 {
            self.pipeline.wait(gst::ClockTime::MSECOND)?;
        }
        let mut output = OutputFrame { time: output.time - self.start, ..output.clone() };
        if let Some(format) = self.stored {
            let frame = output.pair.pick(unfiltered);
            let pixels = if bit_depth::is_16_bit(format) {
                frame.to_clip_frame()?.pixels
            } else {
                frame.stretched()?
            };
            let converted = convert::to(pixels, format)?;
            output.pair = crate::frame::FramePair::unchanged(converted.into());
            output.caps.make_mut().set("format", format.to_str());
        }
        let pushed = self.source.push_sample(&output.sample(unfiltered));
        self.pipeline.wait(gst::ClockTime::ZERO)?;
        Ok(pushed.map(drop)?)
    }

    pub fn finish(self) -> Result<()> {
        self.source.end_of_stream()?;
        ensure!(self.pipeline.wait(10 * DRAIN_TIMEOUT)?, "a segment could not be finished");
        Ok(())
    }
}
