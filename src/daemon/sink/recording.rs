//! Records a stream in segments. Each is written so that it plays up to wherever it ends.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossbeam_channel::Sender;
use gst::prelude::*;

use super::pipeline::{FINISHING, h264};
use super::segments::Segments;
use super::{Intake, Port};
use crate::daemon::config::{Recording, RecordingFormat};
use crate::daemon::crew::{POLL, Stop};
use crate::daemon::frame::Output;
use crate::media::container::Container;
use crate::media::convert;
use crate::media::pipeline::{Pipeline, element, file_element};

/// Frames that may wait, to ride out a slow moment of the disk and the change of segment.
const QUEUED_FRAMES: usize = 30;
/// How long the frames that still wait at the end may take.
const LAST_FRAMES: Duration = Duration::from_millis(400);
/// How often the limits on age and size are applied.
const PRUNING: Duration = Duration::from_secs(1);

impl Intake for Sender<Arc<Output>> {
    fn take(&mut self, output: &Arc<Output>, _: bool) -> u64 {
        self.try_send(output.clone()).is_err().into()
    }
}

pub(super) fn serve(config: &Recording, port: &Port, stop: &Stop) -> Result<()> {
    let (sender, frames) = crossbeam_channel::bounded(QUEUED_FRAMES);
    port.open(sender);
    let segments = Segments::new(config)?;
    segments.prune(None)?;
    let (mut current, started, mut pruned) = (None::<Segment>, Instant::now(), Instant::now());
    let mut deadline = None;
    while deadline.is_none_or(|deadline| Instant::now() < deadline && !frames.is_empty()) {
        if let Ok(output) = frames.recv_timeout(POLL) {
            if let Some(full) = current
                .take_if(|segment| deadline.is_none() && segment.is_full(config) || !segment.fits(&output))
            {
                full.finish()?;
            }
            let segment = match &mut current {
                Some(segment) => segment,
                none => none.insert(Segment::open(segments.create()?, config.format, &output)?),
            };
            segment.write(&output, port.config.unfiltered)?;
        }
        if pruned.elapsed() > PRUNING {
            segments.prune(current.as_ref().map(|segment| segment.file.0.as_path()))?;
            pruned = Instant::now();
        }
        port.has_run_since(started);
        if deadline.is_none() && stop.requested() {
            port.close();
            deadline = Some(Instant::now() + LAST_FRAMES);
        }
    }
    current.map_or(Ok(()), Segment::finish)
}

/// A segment's path. A file that nothing could be written to is removed.
struct SegmentFile(PathBuf);

impl SegmentFile {
    fn len(&self) -> Option<u64> {
        self.0.metadata().ok().map(|file| file.len())
    }
}

impl Drop for SegmentFile {
    fn drop(&mut self) {
        if self.len() == Some(0) {
            // If even that fails, an empty file does no harm.
            let _ = std::fs::remove_file(&self.0);
        }
    }
}

struct Segment {
    pipeline: Pipeline,
    source: gst_app::AppSrc,
    file: SegmentFile,
    /// The format that frames are stored in, if they have to be converted to it here.
    stored: Option<gst_video::VideoFormat>,
    caps: gst::Caps,
    span: std::ops::Range<gst::ClockTime>,
}

impl Segment {
    fn open(path: PathBuf, format: RecordingFormat, first: &Output) -> Result<Self> {
        let (file, info) = (SegmentFile(path), &first.pair.filtered.info);
        let (mut elements, mut stored) = (Vec::new(), None);
        if format == RecordingFormat::Mkv {
            stored = Some(convert::nearest(info.format(), &Container::Mkv.pixel_formats()?)?.0)
                .filter(|&to| to != info.format());
            elements.push(Container::Mkv.video_encoder(info)?);
        } else {
            elements = h264()?;
        }
        let muxer = match format {
            RecordingFormat::Mkv => Container::Mkv.muxer()?,
            RecordingFormat::Mp4 => {
                element("mp4mux", &[("fragment-duration", "500"), ("trak-timescale", "90000")])?
            }
            RecordingFormat::Ts => element("mpegtsmux", &[])?,
        };
        if let Some(tags) = muxer.dynamic_cast_ref::<gst::TagSetter>() {
            tags.add_tag::<gst::tags::Comment>(
                &concat!("despeckle-", env!("CARGO_PKG_VERSION")),
                gst::TagMergeMode::Replace,
            );
        }
        let sink = file_element("filesink", &file.0)?;
        sink.set_property_from_str("buffer-mode", "unbuffered");
        elements.extend([muxer, sink]);

        let (pipeline, source) =
            (Pipeline::new()?, gst_app::AppSrc::builder().format(gst::Format::Time).max_bytes(0).build());
        pipeline.add_row(&Vec::from_iter([source.upcast_ref()].into_iter().chain(&elements)))?;
        pipeline.play()?;
        Ok(Self { pipeline, source, file, stored, caps: first.caps.clone(), span: first.time..first.time })
    }

    /// Not after a change of format, nor once someone has deleted the file.
    fn fits(&self, output: &Output) -> bool {
        self.caps == output.caps && self.file.len().is_some()
    }

    /// Under a limit on size, segments are kept small enough for the limit to be held by deleting them.
    fn is_full(&self, config: &Recording) -> bool {
        Duration::from(self.span.end - self.span.start) >= config.segment
            || config.max_bytes.is_some_and(|most| self.file.len() > Some(most / 4))
    }

    fn write(&mut self, output: &Output, unfiltered: bool) -> Result<()> {
        // A stalled disk stalls this thread, and no other.
        while self.source.current_level_buffers() >= 2 {
            self.pipeline.wait(gst::ClockTime::MSECOND)?;
        }
        let mut output = Output { time: output.time - self.span.start, ..output.clone() };
        if let Some(format) = self.stored {
            let converted = convert::to(output.pair.pick(unfiltered).to_shot()?.pixels, format)?;
            output.pair = crate::daemon::frame::Pair::unchanged(converted.into());
            output.caps.make_mut().set("format", format.to_str());
        }
        self.span.end = self.span.start + output.time + output.duration;
        let pushed = self.source.push_sample(&output.sample(unfiltered));
        self.pipeline.wait(gst::ClockTime::ZERO)?;
        Ok(pushed.map(drop)?)
    }

    fn finish(self) -> Result<()> {
        self.source.end_of_stream()?;
        ensure!(self.pipeline.wait(10 * FINISHING)?, "a segment could not be finished");
        Ok(())
    }
}
