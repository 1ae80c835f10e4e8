//! Copies what is not filtered from a picture's source: the chroma planes, and the luma around the region.
//!
//! A fresh frame is in no cache, so PCIe carries it to the card and back sooner than the host can copy it. A
//! kernel does that both ways at once, and leaves the copy engines to the pixels that are filtered.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::Gpu;
use super::copy::{Carrier, PlaneCopy, Rows, WaitOnDrop};
use crate::error::Result;
use crate::frame::{Picture, PlaneMut, PlaneRef, Rect};

#[derive(Default)]
pub(super) struct Surround {
    stream: Option<Arc<CudaStream>>,
    /// For the luma and each plane of chroma, if the GPU is copying it.
    queued: [Option<PlaneCopy>; 3],
}

/// `None` if it is for the host to do.
fn plan(from: PlaneRef<'_>, to: PlaneMut<'_>, hole: Rect) -> Result<Option<PlaneCopy>> {
    let sides = Rows::if_pinned(&from)?.zip(Rows::if_pinned(&to)?);
    Ok(sides.map(|sides| PlaneCopy::around(sides.0, sides.1, from.format(), hole)))
}

impl Surround {
    /// Queues the planes that a GPU can copy, and gives its stream to `wait`.
    ///
    /// # Safety
    /// The picture must stay borrowed until `wait` has waited.
    pub unsafe fn queue(
        &mut self,
        gpu: &Gpu,
        picture: &mut Picture<'_>,
        hole: Rect,
        wait: &mut WaitOnDrop,
    ) -> Result<()> {
        let [luma, chroma @ ..] = &mut self.queued;
        if let Some(source) = picture.source.filter(|source| hole != source.format().bounds()) {
            *luma = plan(source, picture.plane.view_mut(), hole)?;
        }
        for (queued, (from, to)) in chroma.iter_mut().zip(picture.chroma_to_copy()) {
            *queued = plan(from, to, Rect { height: 0, ..hole })?;
        }
        if self.queued.iter().all(Option::is_none) {
            return Ok(());
        }
        let stream = match &mut self.stream {
            Some(stream) => stream,
            none => none.insert(gpu.new_stream()?),
        };
        let (stream, copies) =
            (wait.0.insert(stream.clone()), Vec::from_iter(self.queued.into_iter().flatten()));
        // SAFETY: the caller's promise.
        unsafe { Carrier::BackgroundKernel.queue(gpu, stream, &copies) }
    }

    /// Has the host copy what was not queued.
    pub fn copy_the_rest(&mut self, picture: &mut Picture<'_>, hole: Rect) {
        let [luma, chroma @ ..] = std::mem::take(&mut self.queued);
        if let (None, Some(source)) = (luma, picture.source) {
            picture.plane.copy_around(source, hole);
        }
        let left = picture.chroma_to_copy().zip(chroma).filter(|(_, queued)| queued.is_none());
        left.for_each(|((from, mut to), _)| to.copy_from(from));
    }
}
