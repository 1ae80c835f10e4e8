//! Options for reading and writing, which the formats share.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use despeckle_engine::frame::Rect;

use crate::frame::geometry::Orientation;
use crate::source::{ClipMetadata, Part, Span};

#[derive(Clone, Copy, Default)]
pub struct ReadOptions {
    /// The rate of numbered stills.
    pub fps: Option<gst::Fraction>,
    /// Read what is left of a damaged clip, and warn.
    pub salvage: bool,
    /// Read DICOM slices as a volume.
    pub as_volume: bool,
    /// Read only the frames that begin in this span, which counts from the first frame.
    pub span: Option<Span>,
}

#[derive(Default)]
pub struct WriteOptions {
    /// Our version and settings, for a video's tags.
    pub comment: String,
    /// One that [`Destination::can_record`](crate::Destination::can_record).
    pub orientation: Orientation,
    /// The file to take audio from, and its number of audio streams.
    pub audio: Option<(PathBuf, usize)>,
    /// The part of the origin's frames that the frames show, if not all.
    pub crop: Option<Rect>,
    /// Whether the frames are black outside their region, so that nothing of the origin may show there.
    pub is_blanked: bool,
    /// The clip that the frames come from, if any.
    pub input: Option<ClipMetadata>,
    /// The quality of a lossy format.
    pub crf: Crf,
    /// Of DICOM.
    pub compression: Option<Compression>,
}

impl WriteOptions {
    pub(crate) fn part(&self) -> Option<Part> {
        self.input.as_ref()?.part
    }

    /// How many of the origin's frames come before the first that is written.
    pub(crate) fn skipped(&self) -> usize {
        self.part().map_or(0, |part| part.skipped)
    }
}

/// The lossless codings that DICOM is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    JpegLs,
    Rle,
}

impl Compression {
    pub fn name(self) -> &'static str {
        match self {
            Self::JpegLs => "jpeg-ls",
            Self::Rle => "rle",
        }
    }
}

impl FromStr for Compression {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::JpegLs, Self::Rle]
            .into_iter()
            .find(|known| known.name() == text)
            .ok_or("expected jpeg-ls or rle")
    }
}

/// A constant rate factor, on H.264's scale: the lower, the better the picture and the larger the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Crf(u8);

impl Crf {
    const MAX: u8 = 51;

    /// GStreamer's element stops one short of x264's own scale.
    pub(crate) fn x264_factor(self) -> u8 {
        self.0.min(50)
    }

    /// From 1 at 0, through 10 at the default, to 62.
    pub(crate) fn vp9_quantizer(self) -> u8 {
        (1 + 9 * self.0.min(16) / 16) + 3 * self.0.saturating_sub(16) / 2
    }

    /// From 100 at 0, through 95 at the default, to 25.
    pub(crate) fn jpeg_quality(self) -> u8 {
        (100 - 5 * self.0 / 16).min(127 - 2 * self.0)
    }
}

impl Default for Crf {
    fn default() -> Self {
        Self(16)
    }
}

impl FromStr for Crf {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let crf = text.parse().ok().filter(|&crf| crf <= Self::MAX);
        crf.map(Self).ok_or_else(|| format!("expected a whole number from 0 (best) to {}", Self::MAX))
    }
}

impl fmt::Display for Crf {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
