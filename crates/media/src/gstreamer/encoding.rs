//! Which codec goes in a container, and with what settings.

use anyhow::Result;
use despeckle_engine::device::cpu::Cpu;
use despeckle_engine::frame::native_formats;
use gst::prelude::*;
use gst_video::{VideoFormat, VideoInfo};

use super::container::Container;
use super::pipeline::element;
use crate::frame::convert;
use crate::options::Crf;
use crate::source::{ClipMetadata, Codec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub(crate) container: Container,
    pub(crate) codec: Codec,
    /// `None` is lossless.
    crf: Option<Crf>,
}

impl Encoding {
    /// H.264 as browsers play it, VP9 in WebM, and FFV1 in Matroska and AVI.
    pub fn usual(container: Container) -> Self {
        let (codec, crf) = match container {
            Container::Mp4 | Container::Mov => (Codec::H264, Some(Crf::default())),
            Container::Webm => (Codec::Vp9, Some(Crf::default())),
            Container::Mkv | Container::Avi => (Codec::Ffv1, None),
        };
        Self { container, codec, crf }
    }

    /// The usual one, unless the container has a way to keep what that would lose of `input`. Frames
    /// that have no input are exact.
    pub(crate) fn suiting(container: Container, input: Option<&ClipMetadata>) -> Self {
        let usual = Self::usual(container);
        let (lossless, first) = (Self { crf: None, ..usual }, input.and_then(|input| input.first.as_ref()));
        let fits = |info: &VideoInfo| usual.frame_size(info) == (info.width(), info.height());
        let holds = |info: &VideoInfo| {
            let nearest = lossless.pixel_formats().and_then(|all| convert::nearest(info.format(), &all));
            fits(info) && nearest.is_ok_and(|(_, is_exact)| is_exact)
        };
        match input {
            Some(input) if container == Container::Mov && !input.is_lossless && first.is_none_or(fits) => {
                usual
            }
            _ if container == Container::Mov => Self { codec: Codec::Ffv1, ..lossless },
            // Few players take these codecs without loss, so only a clip that is coded so stays so.
            Some(input)
                if input.is_lossless && input.codec == Some(usual.codec) && first.is_some_and(holds) =>
            {
                lossless
            }
            _ => usual,
        }
    }

    /// A lossless one stays as it is.
    pub(crate) fn with_crf(self, crf: Crf) -> Self {
        Self { crf: self.crf.and(Some(crf)), ..self }
    }

    pub(crate) fn is_lossy(self) -> bool {
        self.crf.is_some()
    }

    /// FFV1 leaves the range to its container.
    pub(crate) fn states_range(self) -> bool {
        self.codec != Codec::Ffv1 || self.container == Container::Mkv
    }

    fn encoder_name(self) -> &'static str {
        match self.codec {
            Codec::H264 => "x264enc",
            Codec::Vp9 => "vp9enc",
            Codec::Ffv1 => "avenc_ffv1",
        }
    }

    pub fn encoder(self, info: &VideoInfo) -> Result<gst::Element> {
        // Each thread holds frames of its own, so their number bounds the memory.
        let threads = Cpu::cores().min(8).to_string();
        let threads = ("threads", threads.as_str());
        // Both codecs are lossless at 0.
        let quantizer = |scale: fn(Crf) -> u8| self.crf.map_or(0, scale).to_string();
        match self.codec {
            Codec::H264 => element(
                self.encoder_name(),
                &[
                    threads,
                    ("pass", self.crf.map_or("quant", |_| "qual")),
                    ("quantizer", &quantizer(Crf::x264_factor)),
                    ("speed-preset", "veryfast"),
                    ("vbv-buf-capacity", "0"),
                    ("option-string", "bframes=0:rc-lookahead=0:mbtree=0"),
                ],
            ),
            Codec::Vp9 => element(
                self.encoder_name(),
                &[
                    threads,
                    ("target-bitrate", "500000000"),
                    ("timebase", "1/90000"),
                    // In real time, the encoder all but ignores its own setting of quality.
                    ("min-quantizer", &quantizer(Crf::vp9_quantizer)),
                    ("max-quantizer", &quantizer(Crf::vp9_quantizer)),
                    ("deadline", "1"),
                    ("cpu-used", "6"),
                    ("lag-in-frames", "0"),
                    ("row-mt", "true"),
                ],
            ),
            Codec::Ffv1 if self.takes_slices(info) => element(self.encoder_name(), &[("threads", "auto")]),
            Codec::Ffv1 => {
                element(self.encoder_name(), &[("slices", "1"), ("slicecrc", "0"), ("coder", "range_def")])
            }
        }
    }

    /// With slices, FFmpeg's FFV1 silently loses pixels of tiny frames, and chroma of odd ones. It also
    /// needs a header that `qtmux` does not write.
    fn takes_slices(self, info: &VideoInfo) -> bool {
        [info.width(), info.height()].iter().all(|&side| side >= 64 && side % 2 == 0)
            && info.format() != VideoFormat::Y41b
            && self.container != Container::Mov
    }

    pub fn pixel_formats(self) -> Result<Vec<VideoFormat>> {
        if self.is_lossy() {
            return Ok(vec![VideoFormat::I420]);
        }
        let caps = element(self.encoder_name(), &[])?.static_pad("sink").map(|pad| pad.pad_template_caps());
        let takes = |&format: &VideoFormat| {
            let wanted = gst_video::VideoCapsBuilder::new().format(format).build();
            caps.as_ref().is_some_and(|caps| caps.can_intersect(&wanted))
        };
        Ok(native_formats().iter().copied().filter(takes).collect())
    }

    /// The least size that the codec takes and that holds the frame.
    pub fn frame_size(self, info: &VideoInfo) -> (u32, u32) {
        let side = |side: u32| match self.codec {
            Codec::H264 => side.next_multiple_of(2).max(16),
            Codec::Vp9 => side.max(16),
            Codec::Ffv1 => side,
        };
        (side(info.width()), side(info.height()))
    }
}
