//! The video containers that GStreamer writes for us, and the audio that goes in each.

use anyhow::Result;

use super::pipeline::element;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Mp4,
    Mov,
    Mkv,
    Webm,
    Avi,
}

impl Container {
    pub fn muxer(self) -> Result<gst::Element> {
        // Both clocks are fine enough to keep uneven timestamps. MP4's divides by every usual rate.
        let movie = [("trak-timescale", "360000"), ("movie-timescale", "360000"), ("faststart", "true")];
        match self {
            Self::Mp4 => element("mp4mux", &movie),
            Self::Mov => element("qtmux", &movie),
            Self::Mkv => element("matroskamux", &[("timecodescale", "10000")]),
            Self::Webm => element("webmmux", &[]),
            Self::Avi => element("avimux", &[]),
        }
    }

    /// Whether it is MP4 or QuickTime, which share their structure.
    pub(crate) fn is_movie(self) -> bool {
        matches!(self, Self::Mp4 | Self::Mov)
    }

    /// For audio that is not copied. `None` stores the decoded samples.
    pub(crate) fn audio_encoder(self) -> Result<Option<gst::Element>> {
        match self {
            Self::Mp4 | Self::Mov => element("avenc_aac", &[]).map(Some),
            Self::Mkv | Self::Avi => Ok(None),
            Self::Webm => element("opusenc", &[]).map(Some),
        }
    }
}
