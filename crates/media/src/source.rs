//! What the reader of every format provides.

use anyhow::Result;
use despeckle_engine::frame::Rect;

use crate::frame::ClipFrame;
use crate::frame::geometry::Orientation;

pub(crate) trait Source {
    fn next(&mut self) -> Result<Option<ClipFrame>>;
    /// Valid once the first frame has been read.
    fn metadata(&self) -> ClipMetadata;
    /// What calls for a warning. It is asked for once, after the last frame.
    fn warnings(&mut self) -> Vec<String> {
        Vec::new()
    }
    /// Likewise, what salvaging had to pass over.
    fn damage(&mut self) -> Vec<String> {
        Vec::new()
    }
}

/// What is known of a clip besides its frames.
#[derive(Clone, Default)]
pub struct ClipMetadata {
    pub duration: Option<gst::ClockTime>,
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
