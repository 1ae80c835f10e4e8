//! Decodes a clip with GStreamer, into an appsink.

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use despeckle_engine::device::cpu::Cpu;
use despeckle_engine::frame::{check_size, native_formats, video_info};
use despeckle_system::interrupt;
use gst::ClockTime;
use gst::prelude::*;
use parking_lot::Mutex;

use super::frame_loss::FrameLossDetector;
use super::lossless::{Coding, Codings};
use super::pipeline;
use super::pipeline::{Pipeline, element, media_type};
use super::workarounds::{duration, ffv1, jpeg, range, raw_video};
use crate::error::{Damaged, NoPicture};
use crate::frame::ClipFrame;
use crate::frame::geometry::Orientation;
use crate::frame::rate::{DEFAULT_FPS, as_f64, time_of};
use crate::gaps;
use crate::source::{ClipMetadata, Source};

/// A decoder that gives no frame for this long has hung.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Each thread holds frames of its own, and a few keep up with any encoder.
const MAX_THREADS: usize = 4;

#[derive(Default)]
struct Streams {
    video: usize,
    audio: usize,
    subtitles: usize,
    /// The id of the one that is read.
    chosen: String,
    coding: Coding,
    /// Whether all are known. A transport stream that is joined from parts may then give them anew.
    is_complete: bool,
}

pub(crate) struct Decoder {
    pipeline: Pipeline,
    sink: gst_app::AppSink,
    streams: Arc<Mutex<Streams>>,
    /// Go on past damaged frames.
    salvage: bool,
    frame_loss: FrameLossDetector,
    /// In a file that has a corrupt span, the spans of time that have no frame.
    gaps: Option<Vec<Range<ClockTime>>>,
    /// What was passed over first.
    first_fault: Option<String>,
    frames: u64,
    fps: Option<gst::Fraction>,
    /// The time of the last frame, and of its end.
    last: Option<(ClockTime, ClockTime)>,
}

impl Decoder {
    pub fn open(path: &Path, salvage: bool) -> Result<Self> {
        Self::start(path, salvage, false)
    }

    /// Salvages a file that is known to have a corrupt span.
    pub fn open_corrupt(path: &Path) -> Result<Self> {
        Self::start(path, true, true)
    }

    fn start(path: &Path, salvage: bool, is_corrupt: bool) -> Result<Self> {
        let decodebin = element("decodebin", &[("force-sw-decoders", "true")])?;
        // It converts only the formats that the engine does not take as they are.
        let convert = element("videoconvert", &[("dither", "none")])?;
        let caps = gst_video::VideoCapsBuilder::new().format_list(native_formats().iter().copied()).build();
        let sink = gst_app::AppSink::builder()
            .caps(&caps)
            .sync(false)
            .max_buffers(2)
            .enable_last_sample(false)
            .build();
        let pipeline = Pipeline::new()?;
        pipeline.add_row(&[&duration::file_source(path)?, &decodebin])?;
        pipeline.add_row(&[&convert, sink.upcast_ref()])?;

        let (file, frame_loss, codings) =
            (File::open(path)?, FrameLossDetector::default(), Codings::default());
        let (declared_range, ffv1) = (range::DeclaredRange::new(&file), ffv1::Description::of(&file));
        guard(&decodebin);
        jpeg::keep_chroma(&decodebin);
        decodebin.downcast_ref::<gst::Bin>().context("decodebin is no bin")?.connect_element_added({
            let (frame_loss, declared_range) = (frame_loss.clone(), declared_range.clone());
            let (codings, ffv1) = (codings.clone(), ffv1.clone());
            move |_, element| {
                frame_loss.watch(element, is_corrupt);
                declared_range.watch(element);
                codings.watch(element);
                ffv1.restore_header(element);
                range::ignore_demuxer_range(element);
                if element.has_property_with_type("max-threads", i32::static_type()) {
                    element.set_property("max-threads", Cpu::cores().min(MAX_THREADS) as i32);
                }
            }
        });
        let streams = Arc::<Mutex<Streams>>::default();
        let video_pad = convert.static_pad("sink").context("videoconvert has no input")?;
        pipeline::on_stream(&decodebin, {
            let streams = streams.clone();
            move |bin, pad, kind| {
                let mut streams = streams.lock();
                if !streams.is_complete {
                    streams.audio += usize::from(kind.starts_with("audio/"));
                    streams.video += usize::from(kind == "video/x-raw");
                    streams.subtitles += usize::from(is_subtitles(kind));
                }
                if kind == "video/x-raw" && !video_pad.is_linked() {
                    streams.chosen = pad.stream_id().unwrap_or_default().into();
                    streams.coding = codings.of(pad);
                    raw_video::check_palette(pad)?;
                    range::set_range(pad, &declared_range);
                    ffv1.restore_pixel_aspect(pad);
                    return Ok(pad.link(&video_pad).map(drop)?);
                }
                pipeline::discard(bin, pad)
            }
        });
        decodebin.connect_no_more_pads({
            let streams = streams.clone();
            move |decodebin| {
                let mut streams = streams.lock();
                streams.is_complete = true;
                if streams.video == 0 {
                    pipeline::post_error(decodebin, &no_video());
                }
            }
        });
        pipeline.play()?;
        let (gaps, first_fault) = (is_corrupt.then(Vec::new), None);
        Ok(Self {
            pipeline,
            sink,
            streams,
            salvage,
            frame_loss,
            gaps,
            first_fault,
            frames: 0,
            fps: None,
            last: None,
        })
    }

    /// When the last frame that it gave begins.
    pub fn last_time(&self) -> ClockTime {
        self.last.unwrap_or_default().0
    }

    /// Refuses a fault, or when salvaging notes it.
    fn tolerate(&mut self, fault: String) -> Result<()> {
        ensure!(self.salvage, Damaged(fault));
        self.first_fault.get_or_insert(fault);
        Ok(())
    }

    /// The frames that the container has and the decoder did not give, in words.
    fn lost(&self) -> Option<String> {
        let period = time_of(1, self.fps.unwrap_or(DEFAULT_FPS.into()));
        gaps::describe(&self.frame_loss.lost(&self.streams.lock().chosen).1, period)
    }

    fn check_losses(&self) -> Result<()> {
        self.lost().filter(|_| !self.salvage && self.frames > 0).map_or(Ok(()), |lost| bail!(Damaged(lost)))
    }

    fn check_bus(&mut self) -> Result<()> {
        while let Some(message) = self.pipeline.bus.pop() {
            match message.view() {
                gst::MessageView::Error(error) if self.frames > 0 => {
                    bail!(Damaged(format!(
                        "it is damaged after {} frames: {}",
                        self.frames,
                        pipeline::explain(error)
                    )));
                }
                gst::MessageView::Error(error) => return Err(pipeline::explain(error)),
                gst::MessageView::Warning(warning) if warning.error().matches(gst::StreamError::Decode) => {
                    self.tolerate(format!("a frame near number {} cannot be decoded", self.frames))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// `None` for a frame that damage has held back until its time is past.
    fn frame(&mut self, sample: gst::Sample) -> Result<Option<ClipFrame>> {
        let mut caps = sample.caps_owned().context("a frame has no format")?;
        let buffer = sample.buffer_owned().context("a frame has no pixels")?;
        if buffer.flags().contains(gst::BufferFlags::CORRUPTED) {
            self.tolerate(format!("frame {} is damaged", self.frames))?;
        }
        let segment = sample.segment().and_then(|segment| segment.downcast_ref::<ClockTime>());
        let stated = segment.and_then(|segment| segment.to_running_time(buffer.pts()));
        let is_late = self.last.zip(stated).is_some_and(|((last, _), stated)| stated <= last);
        if is_late && (self.gaps.is_some() || self.first_fault.is_some()) {
            return Ok(None);
        }
        let duration = buffer.duration().filter(|duration| !duration.is_zero());
        let fps = *self.fps.get_or_insert_with(|| nominal_rate(&caps, duration));
        caps.make_mut().set("framerate", fps);
        raw_video::fix_pixel_aspect(caps.make_mut());
        let info = video_info(&caps)?;
        let duration = duration.or(Some(time_of(1, fps)));
        // Some containers give no times, or give them out of order.
        let time = match self.last {
            Some((time, end)) => stated.filter(|&stated| stated > time).unwrap_or(end),
            None => stated.unwrap_or_default(),
        };
        self.frame_loss.arrive(&self.streams.lock().chosen, stated, info.is_interlaced());
        if let Some((gaps, (last, end))) = self.gaps.as_mut().zip(self.last) {
            gaps.extend((time > end + (end - last) / 2).then_some(end..time));
        }
        self.last = Some((time, time + duration.unwrap_or(ClockTime::MSECOND)));
        self.frames += 1;
        drop(sample);
        let pixels = raw_video::map_decoded(buffer, &info)?;
        Ok(Some(ClipFrame { pixels, time, duration, number: self.frames - 1, range: None }))
    }
}

fn is_subtitles(kind: &str) -> bool {
    [
        "text/",
        "subtitle/",
        "subpicture/",
        "closedcaption/",
        "application/x-ass",
        "application/x-ssa",
        "application/x-subtitle",
    ]
    .iter()
    .any(|start| kind.starts_with(start))
}

fn no_video() -> anyhow::Error {
    NoPicture("it holds no video".into()).into()
}

/// The stated frame rate, unless the first frame's duration belies it: a clip of variable rate
/// may state none, or the ticks of its clock.
fn nominal_rate(caps: &gst::Caps, first: Option<ClockTime>) -> gst::Fraction {
    let stated = caps.structure(0).and_then(|fields| fields.get::<gst::Fraction>("framerate").ok());
    let found = first.map(|duration| 1.0 / duration.seconds_f64());
    let believable = |fps: &gst::Fraction| {
        fps.numer() > 0 && found.is_none_or(|found| as_f64(*fps) < 4.0 * found.max(30.0))
    };
    let rounded = found.map(|found| gst::Fraction::new(found.round().clamp(1.0, 1000.0) as i32, 1));
    stated.filter(believable).or(rounded).unwrap_or(DEFAULT_FPS.into())
}

/// Has `decodebin` decode video alone, refuse huge frames before it allocates them, and say which
/// decoder is missing.
fn guard(decodebin: &gst::Element) {
    let is_video =
        |caps: &gst::Caps| ["video/", "image/"].iter().any(|kind| media_type(caps).starts_with(kind));
    let weak = decodebin.downgrade();
    pipeline::decode_while(decodebin, move |caps| {
        let side = |name| {
            caps.structure(0)
                .and_then(|fields| fields.get::<i32>(name).ok())
                .map_or(1, |side| side.max(1) as usize)
        };
        let refusal = check_size(side("width"), side("height")).err();
        if let Some((error, decodebin)) = refusal.clone().zip(weak.upgrade()) {
            pipeline::post_error(&decodebin, &error.into());
        }
        is_video(caps) && refusal.is_none()
    });
    decodebin.connect("unknown-type", false, |arguments| {
        let (decodebin, caps) = (arguments[0].get().ok()?, arguments[2].get::<gst::Caps>().ok()?);
        let sound = media_type(&caps).starts_with("audio/");
        pipeline::post_error(&decodebin, &if sound { no_video() } else { pipeline::missing_decoder(&caps) });
        None
    });
}

impl Source for Decoder {
    fn next(&mut self) -> Result<Option<ClipFrame>> {
        let start = Instant::now();
        loop {
            interrupt::check()?;
            if let Some(sample) = self.sink.try_pull_sample(20 * ClockTime::MSECOND) {
                let Some(frame) = self.frame(sample)? else { continue };
                return Ok(Some(frame));
            }
            let ended = self.sink.is_eos();
            self.check_bus()?;
            if ended {
                return self.check_losses().map(|()| None);
            }
            if start.elapsed() > TIMEOUT {
                bail!("the decoder gave no frame for {} seconds", TIMEOUT.as_secs());
            }
        }
    }

    fn metadata(&self) -> ClipMetadata {
        let mut orientation = Orientation::default();
        if let Some(pad) = self.sink.static_pad("sink") {
            let tags = (0..).map_while(|index| pad.sticky_event::<gst::event::Tag>(index));
            for event in tags {
                if let Some(tag) = event.tag().get::<gst::tags::ImageOrientation>() {
                    orientation = Orientation::from_tag(tag.get());
                }
            }
        }
        let streams = self.streams.lock();
        ClipMetadata {
            duration: self.pipeline.bin.query_duration(),
            orientation,
            is_lossless: streams.coding.is_lossless,
            codec: streams.coding.codec,
            audio_streams: streams.audio,
            other_video_streams: streams.video.saturating_sub(1),
            subtitle_streams: streams.subtitles,
            ..ClipMetadata::default()
        }
    }

    fn stop(&mut self, end: ClockTime) -> Result<()> {
        self.frame_loss.stop(&self.streams.lock().chosen, end);
        self.check_bus()?;
        self.check_losses()
    }

    fn warnings(&mut self) -> Vec<String> {
        let early = self.frame_loss.lost(&self.streams.lock().chosen).0;
        let warning = format!(
            "its first {early} frames cannot be decoded, as when a recording begins between key frames"
        );
        Vec::from_iter((early > 0).then_some(warning))
    }

    fn damage(&mut self) -> Vec<String> {
        let gaps = gaps::describe_spans(self.gaps.take().unwrap_or_default());
        let lost = gaps.map(|gaps| format!("it has no frames {gaps}")).or_else(|| self.lost());
        let lost = lost.map(|lost| lost + "; those that follow may be spoilt, up to the next key frame");
        lost.or(self.first_fault.take()).into_iter().collect()
    }
}
