//! A frame's pixels, as the engine borrows them.

use std::sync::Arc;

use super::colour::ChromaPlanes;
use super::{Format, Plane, PlaneMut, PlaneRef, Range};
use crate::error::{Error, Result};

/// The part of a frame that holds its luma, borrowed to be filtered in place: the first plane of
/// planar YUV, or all of a grey, packed YUV or RGB frame.
///
/// [`Picture::with_chroma_planes`] adds the other planes of planar YUV. Without them, the region `auto`
/// cannot see colour Doppler in such a frame, and its chroma cannot be filtered.
pub struct Picture<'a> {
    #[doc(hidden)]
    pub plane: PlaneMut<'a>,
    pub(crate) source: Option<PlaneRef<'a>>,
    pub(super) chroma: Option<ChromaPlanes<&'a mut [u8]>>,
    /// The source's own, if the chroma is to be copied from there too.
    pub(super) source_chroma: Option<ChromaPlanes<&'a [u8]>>,
    /// What owns the source, if it can be kept.
    pub(crate) shared: Option<&'a Arc<dyn SharedFrame>>,
}

/// A picture that is only read.
#[derive(Clone, Copy)]
pub struct PictureRef<'a> {
    pub(crate) plane: PlaneRef<'a>,
    pub(crate) chroma: Option<ChromaPlanes<&'a [u8]>>,
}

/// A frame that nothing writes to, so that work on it can go on after it has left the engine.
pub trait SharedFrame: Send + Sync {
    fn view(&self) -> Result<PictureRef<'_>>;
}

impl<'a> Picture<'a> {
    /// Rows start `stride` bytes apart in `data`.
    pub fn new(data: &'a mut [u8], stride: usize, format: Format) -> Result<Self> {
        Plane::new(data, stride, format).map(Self::of)
    }

    #[doc(hidden)]
    pub fn of(plane: PlaneMut<'a>) -> Self {
        Self { plane, source: None, chroma: None, source_chroma: None, shared: None }
    }

    /// Takes the input from `source`, which is laid out alike and is left as it is.
    pub fn reading(self, source: &'a [u8]) -> Result<Self> {
        let source = Plane::new(source, self.plane.stride(), self.plane.format())?;
        Ok(Self { source: Some(source), ..self })
    }

    /// As [`Picture::reading`], for the chroma planes too. In `source` each follows the last row of the plane before.
    #[doc(hidden)]
    pub fn reading_planes(self, source: &'a [u8]) -> Result<Self> {
        let rest = source.get(self.plane.stride() * self.plane.height()..).unwrap_or_default();
        let source_chroma = self.chroma.as_ref().map(|planes| planes.laid_over(rest)).transpose()?;
        Self { source_chroma, ..self }.reading(source)
    }

    /// Takes all planes of the input from `frame`. Its strides may differ.
    #[doc(hidden)]
    pub fn reading_shared(self, frame: &'a Arc<dyn SharedFrame>) -> Result<Self> {
        let PictureRef { plane, chroma } = frame.view()?;
        let formats =
            |view: PictureRef<'_>| (view.plane.format(), view.chroma.map(|planes| planes.first.format()));
        if formats(PictureRef { plane, chroma }) != formats(self.view()) {
            return Err(Error::Frame("the source and the target differ in format".into()));
        }
        Ok(Self { source: Some(plane), source_chroma: chroma, shared: Some(frame), ..self })
    }

    /// The input.
    #[doc(hidden)]
    #[inline(always)]
    pub fn view(&self) -> PictureRef<'_> {
        PictureRef {
            plane: self.input(),
            chroma: self.source_chroma.or(self.chroma.as_ref().map(ChromaPlanes::view)),
        }
    }

    /// Its own chroma planes.
    pub(crate) fn chroma_planes(&mut self) -> impl Iterator<Item = PlaneMut<'_>> {
        self.chroma.as_mut().map(ChromaPlanes::reborrow).into_iter().flat_map(ChromaPlanes::planes)
    }

    /// Each chroma plane of the source, and the plane that it is to be copied to.
    pub(crate) fn chroma_to_copy(&mut self) -> impl Iterator<Item = (PlaneRef<'a>, PlaneMut<'_>)> {
        self.source_chroma.into_iter().flat_map(ChromaPlanes::planes).zip(self.chroma_planes())
    }

    /// Says which values stand for black and white, in the input and the output alike.
    pub fn with_range(self, range: Range) -> Self {
        let source = self.source.map(|source| source.with_range(range));
        Self { plane: self.plane.with_range(range), source, ..self }
    }

    pub(crate) fn reborrow(&mut self) -> Picture<'_> {
        let chroma = self.chroma.as_mut().map(ChromaPlanes::reborrow);
        Picture { plane: self.plane.view_mut(), chroma, ..*self }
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
