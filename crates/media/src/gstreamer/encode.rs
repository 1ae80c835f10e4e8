//! Encodes a clip with GStreamer, from an appsrc.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use despeckle_system::interrupt;
use gst::ClockTime;
use gst::prelude::*;
use gst_video::VideoInfo;

use super::container::Container;
use super::pipeline::Pipeline;
use super::workarounds::{muxing, rotation};
use super::{audio, pipeline};
use crate::frame::ClipFrame;
use crate::options::WriteOptions;

const QUEUED_FRAMES: u64 = 2;
/// An encoder that takes no frame for this long has hung.
const TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct Encoder {
    pipeline: Pipeline,
    source: gst_app::AppSrc,
    /// The file, and the quarter turns to record in it.
    rotation: Option<(PathBuf, u32)>,
}

impl Encoder {
    /// `path` is in a folder of its own, where the muxer may keep working files.
    pub fn create(
        path: &Path,
        container: Container,
        info: &VideoInfo,
        options: &WriteOptions,
    ) -> Result<Self> {
        let source =
            gst_app::AppSrc::builder().caps(&info.to_caps()?).format(gst::Format::Time).max_bytes(0).build();
        let muxer = container.muxer()?;
        if let Some(samples) = path.with_extension("samples").to_str().filter(|_| container == Container::Mp4)
        {
            // The muxer would deadlock if it could not make the file itself.
            std::fs::File::create(samples)?;
            muxer.set_property("faststart-file", samples);
        }
        let tags = muxer.dynamic_cast_ref::<gst::TagSetter>().context("the muxer takes no tags")?;
        tags.add_tag::<gst::tags::Comment>(&options.comment.as_str(), gst::TagMergeMode::Replace);
        muxing::set_writing_app(&muxer, &options.comment);

        let pipeline = Pipeline::new()?;
        let sink = pipeline::file_element("filesink", path)?;
        pipeline.add_row(&[source.upcast_ref(), &container.video_encoder(info)?, &muxer, &sink])?;
        if let Some((input, streams)) = &options.audio {
            audio::carry(&pipeline, input, *streams, container, &muxer)?;
        }
        pipeline.play()?;
        let rotation = options.orientation.as_rotation().filter(|&turns| turns > 0);
        Ok(Self { pipeline, source, rotation: rotation.map(|turns| (path.to_owned(), turns)) })
    }

    pub fn write(&mut self, frame: ClipFrame) -> Result<()> {
        // A blocking appsrc would not notice an error downstream, or Ctrl-C.
        let start = Instant::now();
        while self.source.current_level_buffers() >= QUEUED_FRAMES {
            interrupt::check()?;
            self.pipeline.wait(ClockTime::MSECOND)?;
            ensure!(start.elapsed() < TIMEOUT, "the encoder took no frame for {} seconds", TIMEOUT.as_secs());
        }
        let pushed = self.source.push_buffer(timed_buffer(frame));
        self.pipeline.wait(ClockTime::ZERO)?;
        Ok(pushed.map(drop)?)
    }

    pub fn finish(self) -> Result<()> {
        self.source.end_of_stream()?;
        while !self.pipeline.wait(20 * ClockTime::MSECOND)? {
            interrupt::check()?;
        }
        drop(self.pipeline);
        self.rotation.map_or(Ok(()), |(path, turns)| rotation::record(&path, turns))
    }
}

fn timed_buffer(frame: ClipFrame) -> gst::Buffer {
    let mut buffer = frame.pixels.into_buffer();
    let header = buffer.make_mut();
    header.set_pts(frame.time);
    header.set_dts(None);
    header.set_duration(frame.duration);
    header.unset_flags(gst::BufferFlags::DISCONT | gst::BufferFlags::CORRUPTED);
    buffer
}
