//! Options for reading and writing, which the formats share.

use std::path::PathBuf;

use despeckle_engine::frame::Rect;

use crate::frame::geometry::Orientation;

#[derive(Clone, Copy, Default)]
pub struct ReadOptions {
    /// The rate of numbered stills.
    pub fps: Option<gst::Fraction>,
    /// Read what is left of a damaged clip, and warn.
    pub salvage: bool,
    /// Read DICOM slices as a volume.
    pub as_volume: bool,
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
}
