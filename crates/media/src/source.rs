//! What the reader of every format provides.

use anyhow::Result;
use despeckle_engine::frame::Rect;
use gst::ClockTime;
use gst_video::VideoInfo;

use crate::frame::ClipFrame;
use crate::frame::geometry::Orientation;

pub(crate) trait Source {
    fn next(&mut self) -> Result<Option<ClipFrame>>;
    /// Valid once the first frame has been read.
    fn metadata(&self) -> ClipMetadata;
    /// Whether the next frame has yet to be sent, as to a pipe.
    fn is_paused(&self) -> bool {
        false
    }
    /// Ends the reading early, and refuses it if frames before `_end` have been lost.
    fn stop(&mut self, _end: ClockTime) -> Result<()> {
        Ok(())
    }
    /// What calls for a warning. It is asked for once, after the last frame.
    fn warnings(&mut self) -> Vec<String> {
        Vec::new()
    }
    /// Likewise, what salvaging had to pass over.
    fn damage(&mut self) -> Vec<String> {
        Vec::new()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    H264,
    Vp9,
    Ffv1,
}

/// A stretch of a clip's time.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: ClockTime,
    /// `None` runs to the end.
    pub duration: Option<ClockTime>,
}

impl Span {
    pub(crate) fn end(self) -> Option<ClockTime> {
        self.duration.map(|duration| self.start.saturating_add(duration))
    }
}

/// What is read of a clip.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    /// How many frames come before it.
    pub skipped: usize,
    /// From its first frame on, by the file's own clock.
    pub span: Span,
}

/// What is known of a clip besides its frames.
#[derive(Clone, Default)]
pub struct ClipMetadata {
    pub duration: Option<ClockTime>,
    /// Whether its pictures are stored without loss, so that they should stay so.
    pub is_lossless: bool,
    /// The codec of its video, if that is one that we write.
    pub(crate) codec: Option<Codec>,
    /// The format of its first frame.
    pub(crate) first: Option<VideoInfo>,
    /// `None` if all of it is read.
    pub(crate) part: Option<Part>,
    /// How to turn the frames for display.
    pub orientation: Orientation,
    pub audio_streams: usize,
    pub(crate) other_video_streams: usize,
    pub(crate) subtitle_streams: usize,
    /// Where the file itself says that tissue is shown.
    pub scan_areas: Vec<Rect>,
    /// Whether the file itself says that it is of another kind, such as an X-ray.
    pub is_no_ultrasound: bool,
    /// If the frames are slices, how many make a volume.
    pub volume_slices: Option<usize>,
    pub warnings: Vec<String>,
}
