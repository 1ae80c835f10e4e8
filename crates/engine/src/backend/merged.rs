//! Many small pictures at once on a GPU, each with its own noise.

use std::sync::Arc;

use super::Task;
use crate::chain::CudaChain;
use crate::device::cuda::{Gpu, Recorder, Transfer, TransferSpec};
use crate::error::Result;
use crate::frame::Picture;
use crate::scene::{NoiseMeter, Scene};

pub(super) struct MergedBackend {
    /// One for each picture.
    chains: Vec<CudaChain>,
    recorder: Arc<Recorder>,
    noise: NoiseMeter,
    transfer: Transfer,
}

impl MergedBackend {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            chains: Vec::new(),
            recorder: Arc::default(),
            noise: NoiseMeter::new(gpu)?,
            transfer: Transfer::new(gpu)?,
        })
    }

    /// `scenes` has one for each slice of the task, or is filled with what the card finds in each.
    pub fn run(
        &mut self,
        gpu: &Gpu,
        task: Task<'_>,
        scenes: &mut Vec<Scene>,
        picture: &mut Picture<'_>,
    ) -> Result<()> {
        let (Task { steps, area, slices, .. }, format) = (task, picture.plane.format());
        let unrounded = task.is_unrounded(format);
        let spec = TransferSpec {
            rect: format.bounds(),
            row_step: 1,
            mask: None,
            unrounded,
            copy_around: None,
            on_card: task.on_card.first().copied(),
            carrier: task.carrier,
        };
        let pictures = self.transfer.upload(gpu, picture, spec)?;
        let (stream, plane) = (pictures.stream(), pictures.plane.in_slices(slices));
        if scenes.is_empty() {
            scenes.extend(
                self.noise
                    .measure(stream, plane)?
                    .into_iter()
                    .map(|noise| Scene { noise, ..Scene::default() }),
            );
        }
        let recording = gpu.recording(&self.recorder);
        self.chains.resize_with(self.chains.len().max(slices), CudaChain::default);
        for (index, (chain, &scene)) in self.chains.iter_mut().zip(&*scenes).enumerate() {
            self.recorder.next_picture();
            chain.prepare(&recording, steps, false)?;
            chain.queue(stream, &mut plane.slice(index), steps, scene, area)?;
        }
        // SAFETY: each chain still holds the memory that its launches name.
        unsafe { self.recorder.flush(stream, gpu.multiprocessors) }?;
        pictures.download(gpu, || Ok(()))
    }
}
