//! Frames as they pass through the daemon. They are shared, so nothing writes to one.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use anyhow::{Result, anyhow};
use despeckle_engine::{Frame, Range, Report};
use despeckle_media as media;
use despeckle_media::igtl::Envelope;
use despeckle_media::{ClipFrame, MappedFrame, convert};
use gst_video::{VideoFormat, VideoFrameRef, VideoInfo};

use crate::bit_depth;
use crate::config::Tuning;

#[derive(Clone)]
pub(super) struct LiveFrame {
    /// Laid out as `info` says, with no meta to say otherwise.
    pub buffer: gst::Buffer,
    pub info: Arc<VideoInfo>,
    /// For 16-bit samples, the values that the stream uses, once they are known.
    pub range: Option<Range>,
    /// What came with it, if it came by OpenIGTLink.
    pub envelope: Option<Arc<Envelope>>,
}

impl From<MappedFrame> for LiveFrame {
    fn from(pixels: MappedFrame) -> Self {
        use gst_video::prelude::*;
        Self {
            info: Arc::new(pixels.info().clone()),
            buffer: pixels.into_buffer(),
            range: None,
            envelope: None,
        }
    }
}

/// Those of a buffer's flags that say how it is interlaced.
pub(super) fn video_flags(buffer: &gst::BufferRef) -> gst::BufferFlags {
    buffer.flags() & gst::BufferFlags::from_bits_retain(gst_video::VideoBufferFlags::all().bits())
}

impl LiveFrame {
    /// Copies the pixels if a meta gives them a layout of their own.
    pub fn new(mut buffer: gst::Buffer, info: Arc<VideoInfo>) -> Result<Self> {
        let unusual =
            |meta: &gst_video::VideoMeta| meta.stride() != info.stride() || meta.offset() != info.offset();
        if buffer.meta::<gst_video::VideoMeta>().is_some_and(|meta| unusual(&meta)) {
            let mut packed = Vec::new();
            media::write_packed(&media::map(buffer, &info)?, &mut packed)?;
            buffer = media::from_packed(&info, &packed[..])?.into_buffer();
        }
        Ok(Self { buffer, info, range: None, envelope: None })
    }

    pub fn map(&self) -> Result<VideoFrameRef<&gst::BufferRef>> {
        VideoFrameRef::from_buffer_ref_readable(&self.buffer, &self.info).map_err(|_| {
            anyhow!("a frame has {} bytes, where its format needs {}", self.buffer.size(), self.info.size())
        })
    }

    /// A pixel's width over its height.
    pub fn pixel_aspect(&self) -> f64 {
        let aspect =
            self.envelope.as_ref().map_or(media::as_f64(self.info.par()), |envelope| envelope.pixel_aspect());
        if (0.01..=100.0).contains(&aspect) { aspect } else { 1.0 }
    }

    /// A copy that can be converted.
    pub fn to_clip_frame(&self) -> Result<ClipFrame> {
        let mut frame = ClipFrame::regular(media::map(self.buffer.clone(), &self.info)?, 0);
        frame.range = self.range;
        Ok(frame)
    }

    /// A copy that can be converted to 8 bits.
    pub fn stretched(&self) -> Result<MappedFrame> {
        let mut pixels = self.to_clip_frame()?.pixels;
        self.range.map(|range| bit_depth::stretch(&mut pixels, range)).transpose()?;
        Ok(pixels)
    }

    /// A copy that is black outside the region of `report`.
    pub fn blanked(&self, report: &Report) -> Result<Self> {
        let mut frame = self.to_clip_frame()?;
        report.blank_outside(&mut frame.picture()?);
        Ok(Self { buffer: frame.pixels.into_buffer(), ..self.clone() })
    }

    pub fn has_pixels_of(&self, other: &Self) -> bool {
        /// A screen's top is the same in every frame, so a look at its middle rows saves reading that.
        fn are_same(ours: &[u8], theirs: &[u8], stride: usize, height: usize) -> bool {
            let row = |eighth: usize| eighth * height / 8 * stride..(eighth * height / 8 + 1) * stride;
            [4, 3, 5, 2].into_iter().all(|eighth| ours.get(row(eighth)) == theirs.get(row(eighth)))
                && ours == theirs
        }
        let (stride, height) = (self.info.stride()[0] as usize, self.info.height() as usize);
        let bytes = self.buffer.map_readable().ok().zip(other.buffer.map_readable().ok());
        self.info == other.info
            && bytes.is_some_and(|(ours, theirs)| are_same(&ours, &theirs, stride, height))
    }
}

/// A frame before and after filtering.
#[derive(Clone)]
pub(super) struct FramePair {
    pub unfiltered: LiveFrame,
    pub filtered: LiveFrame,
    /// In a stream that blanks, the report whose region is all that may be shown.
    pub blanking: Option<Arc<Report>>,
}

impl FramePair {
    pub fn unchanged(frame: LiveFrame) -> Self {
        Self { unfiltered: frame.clone(), filtered: frame, blanking: None }
    }

    /// For a stream that blanks, and knows no region in the frame.
    pub fn black(frame: &LiveFrame) -> Result<Self> {
        let nothing = Arc::new(Report::default());
        Ok(Self { unfiltered: frame.clone(), filtered: frame.blanked(&nothing)?, blanking: Some(nothing) })
    }

    /// The frame before filtering, for anything but a sink that is marked `unfiltered`.
    pub fn before(&self) -> Result<LiveFrame> {
        self.blanking
            .as_ref()
            .map_or_else(|| Ok(self.unfiltered.clone()), |report| self.unfiltered.blanked(report))
    }

    pub fn pick(&self, unfiltered: bool) -> &LiveFrame {
        if unfiltered { &self.unfiltered } else { &self.filtered }
    }
}

/// What a frame that is sent shows.
#[derive(Clone)]
pub(super) enum Content {
    /// A frame of the source, and the settings that it was filtered with.
    New(Arc<Tuning>),
    /// The last frame again, because no new one has come.
    Repeat(Arc<Tuning>),
    NoSignal,
}

impl Content {
    pub fn tuning(&self) -> Option<&Arc<Tuning>> {
        match self {
            Self::New(tuning) | Self::Repeat(tuning) => Some(tuning),
            Self::NoSignal => None,
        }
    }
}

/// What a stream sends to its sinks: a pair, with the timing that the dispatcher gave it.
#[derive(Clone)]
pub(super) struct OutputFrame {
    pub pair: FramePair,
    pub content: Content,
    /// With the stream's rate.
    pub caps: gst::Caps,
    /// On the system clock, since the stream's epoch.
    pub time: gst::ClockTime,
    pub duration: gst::ClockTime,
    pub wall_time: SystemTime,
}

impl OutputFrame {
    /// Its pixels and its envelope, as OpenIGTLink holds them. If it came another way, `device` is its name.
    pub fn to_igtl(
        &self,
        unfiltered: bool,
        device: &str,
        version: u8,
    ) -> Result<(MappedFrame, Arc<Envelope>)> {
        use gst_video::prelude::*;
        let frame = self.pair.pick(unfiltered);
        if let Some(envelope) = &frame.envelope {
            return Ok((frame.to_clip_frame()?.pixels, envelope.clone()));
        }
        let pixels = match frame.info.format() {
            format if Envelope::holds(format) => {
                convert::to_full_range(frame.to_clip_frame()?.pixels, format)?
            }
            _ => convert::to_full_range(frame.stretched()?, VideoFormat::Rgb)?,
        };
        let envelope = Envelope::plain(pixels.info(), frame.pixel_aspect(), device, version, self.wall_time)?;
        Ok((pixels, envelope.into()))
    }

    /// It shares the pixels, and has the stream's timestamp.
    pub fn sample(&self, unfiltered: bool) -> gst::Sample {
        let mut buffer = gst::Buffer::new();
        let (frame, target) = (self.pair.pick(unfiltered), buffer.make_mut());
        frame.buffer.iter_memories_owned().for_each(|memory| target.append_memory(memory));
        target.set_flags(video_flags(&frame.buffer));
        frame.range.inspect(|&range| bit_depth::mark(target, range));
        target.set_pts(self.time);
        target.set_duration(self.duration);
        gst::Sample::builder().buffer(&buffer).caps(&self.caps).build()
    }
}

/// The moment that a stream's timestamps count from, on both of the clocks in use.
#[derive(Clone, Copy)]
pub(super) struct Epoch {
    pub instant: Instant,
    pub clock_time: gst::ClockTime,
}

impl Epoch {
    pub fn now() -> Self {
        use gst::prelude::*;
        Self { clock_time: gst::SystemClock::obtain().time(), instant: Instant::now() }
    }
}
