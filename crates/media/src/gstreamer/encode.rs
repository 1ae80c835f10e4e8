//! Encodes a clip with GStreamer, from an appsrc.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use despeckle_system::interrupt;
use gst::ClockTime;
use gst::prelude::*;

use super::container::Container;
use super::encoding::Encoding;
use super::pipeline::Pipeline;
use super::workarounds::{ffv1, muxing, rotation};
use super::{audio, pipeline};
use crate::frame::ClipFrame;
use crate::options::WriteOptions;
use crate::source::Span;

const QUEUED_FRAMES: u64 = 2;
/// An encoder that takes no frame for this long has hung.
const TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct Encoder {
    pipeline: Pipeline,
    source: gst_app::AppSrc,
    path: PathBuf,
    container: Container,
    info: gst_video::VideoInfo,
    /// The clockwise rotation to record.
    quarter_turns: u32,
}

impl Encoder {
    /// `path` is in a folder of its own, where the muxer may keep working files. `first` is not yet written.
    pub fn create(
        path: &Path,
        encoding: Encoding,
        first: &ClipFrame,
        options: &WriteOptions,
    ) -> Result<Self> {
        let (container, info) = (encoding.container, first.info());
        let source =
            gst_app::AppSrc::builder().caps(&info.to_caps()?).format(gst::Format::Time).max_bytes(0).build();
        let muxer = container.muxer()?;
        if let Some(samples) = path.with_extension("samples").to_str().filter(|_| container.is_movie()) {
            // The muxer would deadlock if it could not make the file itself.
            std::fs::File::create(samples)?;
            muxer.set_property("faststart-file", samples);
        }
        let tags = muxer.dynamic_cast_ref::<gst::TagSetter>().context("the muxer takes no tags")?;
        tags.add_tag::<gst::tags::Comment>(&options.comment.as_str(), gst::TagMergeMode::Replace);
        muxing::set_writing_app(&muxer, &options.comment);

        let mut row = vec![source.clone().upcast(), encoding.encoder(info)?];
        row.extend(ffv1::relabeller(encoding, info)?);
        row.extend([muxer.clone(), pipeline::file_element("filesink", path)?]);
        let pipeline = Pipeline::new()?;
        pipeline.add_row(&Vec::from_iter(&row))?;
        // AVI has no timestamps, so its sound must begin with its first frame.
        let from_first = (container == Container::Avi).then_some(Span { start: first.time, duration: None });
        let span = options.part().map(|part| part.span).or(from_first);
        if let Some((input, streams)) = &options.audio {
            audio::carry(&pipeline, input, *streams, span, container, &muxer)?;
        }
        pipeline.play()?;
        let quarter_turns = options.orientation.as_rotation().unwrap_or(0);
        Ok(Self { pipeline, source, path: path.to_owned(), container, info: info.clone(), quarter_turns })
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

    /// `fps` replaces the rate that an AVI states.
    pub fn finish(self, fps: Option<gst::Fraction>) -> Result<()> {
        self.source.end_of_stream()?;
        while !self.pipeline.wait(20 * ClockTime::MSECOND)? {
            interrupt::check()?;
        }
        drop(self.pipeline);
        if self.container == Container::Avi {
            ffv1::mend_avi(&self.path, &self.info, fps)?;
        }
        if self.quarter_turns > 0 {
            rotation::record(&self.path, self.quarter_turns)?;
        }
        Ok(())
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
