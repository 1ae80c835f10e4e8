//! Brings frames to the pixel format and the size that a video file takes, and writes them.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use gst_video::{VideoColorRange, VideoFormat, VideoInfo};

use super::losses::Losses;
use crate::formats::y4m;
use crate::frame::rate::Pace;
use crate::frame::{ClipFrame, convert, geometry};
use crate::gstreamer::container::Container;
use crate::gstreamer::encode::Encoder;
use crate::gstreamer::encoding::Encoding;
use crate::options::WriteOptions;

/// Where a video goes, and as what.
pub(super) enum VideoTarget {
    Encoded(PathBuf, Encoding),
    Y4m(PathBuf),
    Y4mPipe(PathBuf),
}

enum Sink {
    Encoder(Encoder),
    Y4m(y4m::Writer),
}

/// How frames are stored.
struct Storage {
    format: VideoFormat,
    size: (u32, u32),
}

pub(super) struct VideoWriter {
    sink: Sink,
    first: VideoInfo,
    storage: Storage,
    pace: Pace,
    /// The format's name, if it has no timestamps.
    untimed: Option<&'static str>,
}

impl VideoWriter {
    /// Opens the file, and writes its first frame.
    pub fn create(
        target: &VideoTarget,
        frame: ClipFrame,
        options: &WriteOptions,
        losses: &mut Losses,
    ) -> Result<Self> {
        let (first, mut pace) = (frame.info().clone(), Pace::default());
        let encoding = if let VideoTarget::Encoded(_, encoding) = target { Some(*encoding) } else { None };
        let storage = Storage::choose(&first, encoding, options, losses)?;
        pace.add(&frame);
        let frame = storage.apply(frame)?;
        let (mut sink, untimed) = match target {
            VideoTarget::Encoded(path, encoding) => (
                Sink::Encoder(Encoder::create(path, *encoding, &frame, options)?),
                (encoding.container == Container::Avi).then_some("AVI"),
            ),
            VideoTarget::Y4m(path) => {
                (Sink::Y4m(y4m::Writer::create(path, frame.info(), &options.comment)?), Some("Y4M"))
            }
            VideoTarget::Y4mPipe(path) => {
                (Sink::Y4m(y4m::Writer::open_pipe(path, frame.info(), &options.comment)?), Some("Y4M"))
            }
        };
        sink.write(frame)?;
        Ok(Self { sink, first, storage, pace, untimed })
    }

    pub fn write(&mut self, frame: ClipFrame) -> Result<()> {
        let describe = |info: &VideoInfo| format!("{}x{} {}", info.width(), info.height(), info.format());
        let (was, is) = (describe(&self.first), describe(frame.info()));
        ensure!(
            was == is,
            "frame {} changes from {was} to {is}, which only numbered stills can follow",
            self.pace.frames
        );
        self.pace.add(&frame);
        self.sink.write(self.storage.apply(frame)?)
    }

    pub fn finish(self, losses: &mut Losses) -> Result<()> {
        let uneven = self.untimed.filter(|_| self.pace.is_uneven);
        if let Some(name) = uneven {
            losses.add(&format!(
                "{name} has one frame rate, so the uneven timestamps are lost; .mkv keeps them"
            ));
        }
        let mean_rate = uneven.map(|_| self.pace.mean_rate());
        match self.sink {
            Sink::Encoder(encoder) => encoder.finish(mean_rate),
            Sink::Y4m(writer) => writer.finish(mean_rate),
        }
    }
}

impl Sink {
    fn write(&mut self, frame: ClipFrame) -> Result<()> {
        match self {
            Self::Encoder(encoder) => encoder.write(frame),
            Self::Y4m(writer) => writer.write(&frame.pixels),
        }
    }
}

impl Storage {
    /// Without an `encoding`, it is for Y4M.
    fn choose(
        source: &VideoInfo,
        encoding: Option<Encoding>,
        options: &WriteOptions,
        losses: &mut Losses,
    ) -> Result<Self> {
        let offered = encoding.map_or_else(|| Ok(y4m::formats()), Encoding::pixel_formats)?;
        let wanted = match encoding {
            Some(encoding) if !encoding.states_range() => with_implied_range(source, options, losses),
            _ => source.format(),
        };
        let (format, is_exact) = convert::nearest(wanted, &offered)?;
        if !is_exact && !encoding.is_some_and(Encoding::is_lossy) {
            losses.add(&format!(
                "this format cannot hold {} exactly, so it is stored as {format}",
                source.format()
            ));
        }
        let own_size = (source.width(), source.height());
        let size @ (width, height) = encoding.map_or(own_size, |encoding| encoding.frame_size(source));
        if size != own_size {
            losses.add(&format!(
                "this format cannot hold the size, so the frames are padded to {width}x{height}; .mkv can"
            ));
        }
        Ok(Self { format, size })
    }

    fn apply(&self, frame: ClipFrame) -> Result<ClipFrame> {
        let (time, duration, number) = (frame.time, frame.duration, frame.number);
        let pixels = match self.format {
            VideoFormat::I420 => convert::at_most_8_bit_grey(frame)?,
            VideoFormat::Bgrx if frame.info().is_yuv() => {
                convert::to_full_range(frame.pixels, VideoFormat::Rgb)?
            }
            _ => frame.pixels,
        };
        let pixels = geometry::pad(convert::to(pixels, self.format)?, self.size.0, self.size.1)?;
        Ok(ClipFrame { pixels, time, duration, number, range: None })
    }
}

/// A pixel format that keeps the levels of `source` in a file that states no range. Readers then take YUV
/// for limited, and grey and RGB for full.
fn with_implied_range(source: &VideoInfo, options: &WriteOptions, losses: &mut Losses) -> VideoFormat {
    match source.colorimetry().range() {
        VideoColorRange::Range16_235 if source.format() == VideoFormat::Gray8 => VideoFormat::I420,
        VideoColorRange::Range0_255 if source.is_yuv() && source.format_info().depth()[0] > 8 => {
            losses.add(
                "this format cannot state a full range, so the frames will be read as limited; .mkv can",
            );
            source.format()
        }
        VideoColorRange::Range0_255 if source.is_yuv() => {
            // The rounding is nothing beside what a lossy input has lost.
            if options.input.as_ref().is_none_or(|input| input.is_lossless) {
                losses.add("this format cannot state a full range, so YUV is rounded to RGB; .mkv keeps it");
            }
            if source.has_alpha() { VideoFormat::Bgra } else { VideoFormat::Bgrx }
        }
        _ => source.format(),
    }
}
