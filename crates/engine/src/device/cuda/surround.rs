//! Copies what is not filtered from a picture's source: the chroma planes, and the luma around the region.
//!
//! A fresh frame is in no cache, so PCIe carries it to the card and back sooner than the host can copy it.

use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream};

use super::copy::{Rows, WaitOnDrop, copy};
use super::host::is_pinned;
use super::{Buffer, Gpu};
use crate::error::Result;
use crate::frame::{Picture, PlaneMut, PlaneRef, Rect};

#[derive(Default)]
pub(super) struct Surround {
    stream: Option<Arc<CudaStream>>,
    buffer: Buffer,
    /// When the luma has been written, the hole in it too, if the GPU is copying it.
    luma_written: Option<CudaEvent>,
    has_chroma: bool,
}

impl Surround {
    /// Queues what is worth it, and gives its stream to `wait`. The luma of both sides must be pinned.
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
        let Some(source) = picture.source else { return Ok(()) };
        let stream = match &mut self.stream {
            Some(stream) => stream,
            none => none.insert(gpu.new_stream()?),
        };
        let mut pass = |from: PlaneRef<'_>, mut to: PlaneMut<'_>| {
            wait.0 = Some(stream.clone());
            let on_card = Rows::reserve(&mut self.buffer, stream, from.format())?;
            // SAFETY: the caller's promise, and the buffer is reserved for the format.
            unsafe {
                copy(stream, Rows::of(&from), on_card, from.format())?;
                copy(stream, on_card, Rows::of_mut(&mut to), from.format())
            }
        };
        // One copy of all is quicker to queue than four around the hole. A thin border is left to the host.
        if 4 * hole.width * hole.height < 3 * source.width() * source.height() {
            pass(source, picture.plane.view_mut())?;
            self.luma_written = Some(stream.record_event(None)?);
        }
        let mut pinned =
            picture.chroma_to_copy().map(|(from, to)| Ok(is_pinned(from.bytes())? && is_pinned(to.bytes())?));
        self.has_chroma =
            pinned.try_fold(true, |all, is_pinned: Result<bool>| is_pinned.map(|is| all && is))?;
        drop(pinned);
        picture.chroma_to_copy().filter(|_| self.has_chroma).try_for_each(|(from, to)| pass(from, to))
    }

    /// Holds back what `stream` writes into the hole, until the copy has.
    pub fn make_wait(&self, stream: &CudaStream) -> Result<()> {
        Ok(self.luma_written.as_ref().map_or(Ok(()), |written| stream.wait(written))?)
    }

    /// Has the host copy what was not queued.
    pub fn copy_the_rest(&mut self, picture: &mut Picture<'_>, hole: Rect) {
        if let (None, Some(source)) = (self.luma_written.take(), picture.source) {
            picture.plane.copy_around(source, hole);
        }
        if !std::mem::take(&mut self.has_chroma) {
            picture.chroma_to_copy().for_each(|(from, mut to)| to.copy_from(from));
        }
    }
}
