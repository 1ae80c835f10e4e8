//! The video containers that GStreamer writes for us, and the codecs that go in each.

use anyhow::Result;
use despeckle_engine::device::cpu::Cpu;
use gst::prelude::*;
use gst_video::{VideoFormat, VideoInfo};

use super::pipeline::element;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// H.264 as browsers play it.
    Mp4,
    /// FFV1, which is lossless.
    Mkv,
    /// VP9.
    Webm,
}

impl Container {
    pub fn muxer(self) -> Result<gst::Element> {
        // Both clocks are fine enough to keep uneven timestamps. MP4's divides by every usual rate.
        match self {
            Self::Mp4 => element(
                "mp4mux",
                &[("trak-timescale", "360000"), ("movie-timescale", "360000"), ("faststart", "true")],
            ),
            Self::Mkv => element("matroskamux", &[("timecodescale", "10000")]),
            Self::Webm => element("webmmux", &[]),
        }
    }

    pub fn video_encoder(self, info: &VideoInfo) -> Result<gst::Element> {
        // Each thread holds frames of its own, so their number bounds the memory.
        let threads = Cpu::cores().min(8).to_string();
        let threads = ("threads", threads.as_str());
        match self {
            Self::Mp4 => element(
                "x264enc",
                &[
                    threads,
                    ("pass", "qual"),
                    ("quantizer", "16"),
                    ("speed-preset", "veryfast"),
                    ("vbv-buf-capacity", "0"),
                    ("option-string", "bframes=0:rc-lookahead=0:mbtree=0"),
                ],
            ),
            // With slices, FFmpeg's FFV1 silently loses pixels of tiny frames, and chroma of odd ones.
            Self::Mkv
                if [info.width(), info.height()].iter().any(|&side| side < 64 || side % 2 == 1)
                    || info.format() == VideoFormat::Y41b =>
            {
                element("avenc_ffv1", &[("slices", "1"), ("slicecrc", "0"), ("coder", "range_def")])
            }
            Self::Mkv => element("avenc_ffv1", &[("threads", "auto")]),
            Self::Webm => element(
                "vp9enc",
                &[
                    threads,
                    ("end-usage", "cq"),
                    ("target-bitrate", "500000000"),
                    ("timebase", "1/90000"),
                    ("cq-level", "16"),
                    ("deadline", "1"),
                    ("cpu-used", "6"),
                    ("lag-in-frames", "0"),
                    ("row-mt", "true"),
                ],
            ),
        }
    }

    /// For audio that the container cannot hold as it is. `None` stores the decoded samples.
    pub(crate) fn audio_encoder(self) -> Result<Option<gst::Element>> {
        match self {
            Self::Mp4 => element("avenc_aac", &[]).map(Some),
            Self::Mkv => Ok(None),
            Self::Webm => element("opusenc", &[]).map(Some),
        }
    }

    pub fn pixel_formats(self) -> Result<Vec<VideoFormat>> {
        if self != Self::Mkv {
            return Ok(vec![VideoFormat::I420]);
        }
        let caps = element("avenc_ffv1", &[])?.static_pad("sink").map(|pad| pad.pad_template_caps());
        let takes = |&format: &VideoFormat| {
            let wanted = gst_video::VideoCapsBuilder::new().format(format).build();
            caps.as_ref().is_some_and(|caps| caps.can_intersect(&wanted))
        };
        Ok(despeckle_engine::frame::native_formats().iter().copied().filter(takes).collect())
    }

    /// The least size that the codec takes and that holds the frame.
    pub fn frame_size(self, info: &VideoInfo) -> (u32, u32) {
        let side = |side: u32| match self {
            Self::Mp4 => side.next_multiple_of(2).max(16),
            Self::Webm => side.max(16),
            Self::Mkv => side,
        };
        (side(info.width()), side(info.height()))
    }
}
