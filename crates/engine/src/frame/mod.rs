//! Planes, pixel formats and range; bitmaps, and painting them. Knows no device and no file.

mod bitmap;
mod colour;
mod components;
mod format;
mod levels;
mod link;
mod luma;
mod morphology;
mod paint;
mod plane;
mod size;
#[cfg(feature = "gstreamer")]
mod video;

pub use bitmap::Bitmap;
pub(crate) use bitmap::dilated;
pub use colour::{NEUTRAL, Subsampling};
pub use components::Components;
pub(crate) use format::Scale;
pub use format::{Format, Layout, Range, Sample};
pub(crate) use link::link;
pub(crate) use luma::{Codec, round, with_codec};
pub(crate) use paint::Paint;
pub use plane::{Plane, PlaneMut, PlaneRef, Rect};
pub use size::{MAX_SIDE, Size, check_size};
#[cfg(feature = "gstreamer")]
pub use video::{describe, native_formats, video_info};

use crate::error::Result;

/// The part of a frame that holds its luma, borrowed to be filtered in place: the first plane of
/// planar YUV, or all of a grey, packed YUV or RGB frame.
///
/// [`Picture::with_chroma_planes`] adds the other planes of planar YUV. Without them, the region `auto`
/// cannot see colour Doppler in such a frame, and its chroma cannot be filtered.
pub struct Picture<'a> {
    #[doc(hidden)]
    pub plane: PlaneMut<'a>,
    pub(crate) source: Option<PlaneRef<'a>>,
    chroma: Option<colour::ChromaPlanes<'a>>,
}

impl<'a> Picture<'a> {
    /// Rows start `stride` bytes apart in `data`.
    pub fn new(data: &'a mut [u8], stride: usize, format: Format) -> Result<Self> {
        Plane::new(data, stride, format).map(Self::of)
    }

    #[doc(hidden)]
    pub fn of(plane: PlaneMut<'a>) -> Self {
        Self { plane, source: None, chroma: None }
    }

    /// Takes the input from `source`, which is laid out alike and is left as it is.
    pub fn reading(self, source: &'a [u8]) -> Result<Self> {
        let source = Plane::new(source, self.plane.stride(), self.plane.format())?;
        Ok(Self { source: Some(source), ..self })
    }

    /// Says which values stand for black and white, in the input and the output alike.
    pub fn with_range(self, range: Range) -> Self {
        let source = self.source.map(|source| source.with_range(range));
        Self { plane: self.plane.with_range(range), source, ..self }
    }

    pub(crate) fn reborrow(&mut self) -> Picture<'_> {
        let chroma = self.chroma.as_mut().map(colour::ChromaPlanes::reborrow);
        Picture { plane: self.plane.view_mut(), source: self.source, chroma }
    }

    #[doc(hidden)]
    pub fn input(&self) -> PlaneRef<'_> {
        self.source.unwrap_or_else(|| self.plane.view())
    }
}

/// A frame that owns its memory, so that it can travel through the engine while others follow.
pub trait Frame: Send + 'static {
    /// Lends the pixels.
    fn picture(&mut self) -> Result<Picture<'_>>;
}
