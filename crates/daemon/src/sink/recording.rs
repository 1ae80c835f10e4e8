//! Records a stream in segments. Each is written so that it plays up to wherever it ends.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossbeam_channel::{Receiver, Sender};
use despeckle_media::container::Container;
use despeckle_media::convert;
use despeckle_media::encoding::Encoding;
use despeckle_media::pipeline::{Pipeline, element, file_element};
use gst::prelude::*;
use tracing::debug;

use super::pipeline::{DRAIN_TIMEOUT, h264};
use super::retention::Retention;
use super::segments::Segments;
use super::state::{SinkInput, SinkState};
use crate::bit_depth;
use crate::config::{Recording, RecordingFormat};
use crate::frame::OutputFrame;
use crate::threads::{POLL_INTERVAL, StopToken};

/// Frames that may wait, to ride out a slow moment of the disk and the change of segment.
const QUEUED_FRAMES: usize = 30;
/// How long the frames that still wait at the end may take.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(400);
/// How often the limits on age and size are applied.
const PRUNE_INTERVAL: Duration = Duration::from_secs(1);
const TS_PACKET: usize = 188;

impl SinkInput for Sender<Arc<OutputFrame>> {
    fn push(&mut self, output: &Arc<OutputFrame>, _: bool) -> u64 {
        self.try_send(output.clone()).is_err().into()
    }
}

pub(super) fn serve(config: &Recording, state: &SinkState, stop: &StopToken) -> Result<()> {
    let (sender, frames) = crossbeam_channel::bounded(QUEUED_FRAMES);
    state.open(sender);
    let outcome = record(config, &frames, state, stop);
    state.close();
    state.dropped.fetch_add(frames.len() as u64, Ordering::Relaxed);
    outcome
}

fn record(
    config: &Recording,
    frames: &Receiver<Arc<OutputFrame>>,
    state: &SinkState,
    stop: &StopToken,
) -> Result<()> {
    let segments = Segments::new(&config.path)?;
    let mut retention = Retention::new(config, &segments, &state.stream);
    let mut prune = |current: Option<&Segment>| {
        match retention.apply(current.map(|segment| segment.file.0.as_path())) {
            Ok(()) => state.retention.clear(),
            Err(error) => drop(state.retention.report(&error)),
        }
        Instant::now()
    };
    let (mut current, started, mut pruned) = (None::<Segment>, Instant::now(), prune(None));
    let mut deadline = None;
    while deadline.is_none_or(|deadline| Instant::now() < deadline && !frames.is_empty()) {
        if let Ok(output) = frames.recv_timeout(POLL_INTERVAL) {
            let ended = current.take_if(|segment| {
                deadline.is_none() && segment.is_full(config, &output) || !segment.fits(&output)
            });
            let written = ended.map_or(Ok(()), Segment::finish).and_then(|()| {
                let segment = match &mut current {
                    Some(segment) => segment,
                    none => none.insert(Segment::open(&segments, config.format, &output)?),
                };
                segment.write(&output, state.config.unfiltered)
            });
            state.dropped.fetch_add(written.is_err().into(), Ordering::Relaxed);
            written?;
        }
        if pruned.elapsed() > PRUNE_INTERVAL {
            pruned = prune(current.as_ref());
        }
        state.clear_error_if_stable(started);
        if deadline.is_none() && stop.requested() {
            state.close();
            deadline = Some(Instant::now() + FLUSH_TIMEOUT);
        }
    }
    current.map_or(Ok(()), Segment::finish)
}

/// A segment's path. A file that no more than a tag could be written to is removed.
struct SegmentFile(PathBuf);

impl SegmentFile {
    fn len(&self) -> Option<u64> {
        self.0.metadata().ok().map(|file| file.len())
    }
}

impl Drop for SegmentFile {
    fn drop(&mut self) {
        if self.len().is_some_and(|len| len <= TS_PACKET as u64) {
            // If even that fails, such a file does no harm.
            let _ = std::fs::remove_file(&self.0);
        }
    }
}

/// MPEG-TS has no tags, but every player skips a null packet, whatever it holds.
fn null_packet(text: &str) -> Vec<u8> {
    [0x47, 0x1F, 0xFF, 0x10]
        .into_iter()
        .chain(text.bytes())
        .chain(std::iter::repeat(0xFF))
        .take(TS_PACKET)
        .collect()
}

struct Segment {
    pipeline: Pipeline,
    source: gst_app::AppSrc,
    file: SegmentFile,
    /// The format that frames are stored in, if they have to be converted to it here.
    stored: Option<gst_video::VideoFormat>,
    caps: gst::Caps,
    start: gst::ClockTime,
}

impl Segment {
    fn open(segments: &Segments<'_>, format: RecordingFormat, first: &OutputFrame) -> Result<Self> {
        let (file, info) = (SegmentFile(segments.create(first.wall_time)?), &first.pair.filtered.info);
        let tag = format!("despeckle-{}-{}", env!("CARGO_PKG_VERSION"), segments.tag(&file.0)?);
        let (mut elements, mut stored) = (Vec::new(), None);
        if format == RecordingFormat::Mkv {
            let ffv1 = Encoding::usual(Container::Mkv);
            stored = Some(convert::nearest(info.format(), &ffv1.pixel_formats()?)?.0)
                .filter(|&to| to != info.format());
            elements.push(ffv1.encoder(info)?);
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
            tags.add_tag::<gst::tags::Comment>(&tag.as_str(), gst::TagMergeMode::Replace);
        }
        let sink = file_element("filesink", &file.0)?;
        match format {
            // Its tags are written last, and so are missing after a crash.
            RecordingFormat::Mkv => muxer.set_property("writing-app", &tag),
            RecordingFormat::Mp4 => {}
            RecordingFormat::Ts => {
                std::fs::File::options().append(true).open(&file.0)?.write_all(&null_packet(&tag))?;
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
        debug!("recording to {}", file.0.display());
        Ok(Self { pipeline, source, file, stored, caps: first.caps.clone(), start: first.time })
    }

    /// Not after a change of format, nor once someone has deleted the file.
    fn fits(&self, output: &OutputFrame) -> bool {
        self.caps == output.caps && self.file.len().is_some()
    }

    /// Under a limit on size, segments are kept small enough for the limit to be held by deleting them.
    fn is_full(&self, config: &Recording, next: &OutputFrame) -> bool {
        Duration::from(next.time - self.start) >= config.segment
            || config.max_bytes.is_some_and(|most| self.file.len() > Some(most / 4))
    }

    fn write(&mut self, output: &OutputFrame, unfiltered: bool) -> Result<()> {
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

    fn finish(self) -> Result<()> {
        self.source.end_of_stream()?;
        ensure!(self.pipeline.wait(10 * DRAIN_TIMEOUT)?, "a segment could not be finished");
        Ok(())
    }
}
