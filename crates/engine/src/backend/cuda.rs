//! A task on a GPU: upload, queue the kernels, download.

use std::time::Instant;

use super::Task;
use crate::chain::CudaChain;
use crate::device::cuda::{Chroma, Gpu, Transfer, TransferSpec};
use crate::error::Result;
use crate::frame::{Bitmap, Picture, Rect};
use crate::scene::marks::cuda::Finder;
use crate::scene::{Area, SceneEstimator};

pub(super) struct CudaBackend {
    pub chain: CudaChain,
    marks: Option<Finder>,
    chroma: Chroma,
    transfer: Transfer,
}

impl CudaBackend {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            chain: CudaChain::default(),
            marks: None,
            chroma: Chroma::default(),
            transfer: Transfer::new(gpu)?,
        })
    }

    pub fn run(
        &mut self,
        gpu: &Gpu,
        task: Task<'_>,
        estimator: &mut SceneEstimator<'_>,
        picture: &mut Picture<'_>,
    ) -> Result<Option<Bitmap>> {
        let (Task { steps, area, copy_around, slices, .. }, format) = (task, picture.plane.format());
        let Area { rect, row_step, ref mask } = *area;
        self.chain.prepare(gpu, steps, format.holds_grey() && picture.chroma_shift().is_none())?;
        if task.marks.is_some() && self.marks.is_none() {
            self.marks = Some(Finder::new(gpu)?);
        }
        let mut marks = self.marks.as_mut().zip(task.marks);

        let (all, unrounded) = (Rect { height: rect.height * slices, ..rect }, task.is_unrounded(format));
        let spec = TransferSpec {
            rect: all,
            row_step,
            mask: mask.as_ref(),
            unrounded,
            copy_around,
            on_card: task.on_card.first().copied(),
            carrier: task.carrier,
        };
        let start = Instant::now();
        let mut frame = self.transfer.upload(gpu, picture, spec)?;

        let (stream, mut plane) = (&frame.stream().clone(), frame.plane.in_slices(slices));
        if let Some((finder, search)) = &mut marks {
            let chroma = self.chroma.present(gpu, &frame, task.on_card.get(1..).unwrap_or_default())?;
            finder.queue(stream, &mut plane, chroma, (area, format), search)?;
        }
        let uploading = start.elapsed();
        let scene = estimator.scene(frame.picture().input());
        let estimated = start.elapsed();
        frame.start_surround(gpu)?;
        self.chain.queue(stream, &mut plane, steps, scene, area)?;
        frame.plane = plane.in_slices(1);

        let queued = start.elapsed();
        let fetch_marks = || marks.map(|(finder, _)| finder.unmarked(gpu, task.carrier, area)).transpose();
        let unmarked = if steps.is_empty() {
            frame.wait().and_then(|()| fetch_marks())
        } else {
            frame.download(gpu, fetch_marks)
        }?;
        tracing::trace!(
            "uploading after {uploading:.0?}, estimated {estimated:.0?}, queued {queued:.0?}, done {:.0?}",
            start.elapsed()
        );
        Ok(unmarked)
    }
}
