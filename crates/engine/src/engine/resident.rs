//! Filters frames that are in a GPU's memory.

use std::time::Instant;

use super::processor::Processor;
use super::volume::{how_to_launch, slices_to_a_launch, slices_to_merge, tall};
use super::{Engine, Report};
use crate::device::Lanes;
use crate::device::cuda::{Carrier, DeviceFrame, Mirror, Remote};
use crate::error::{Error, Result};
use crate::frame::{Frame, Picture, Range};
use crate::stage::Slices;

impl<F: Frame> Engine<F> {
    /// Filters a frame that is in a GPU's memory, in place, and waits for it. The result is that of
    /// [`Engine::process`].
    ///
    /// Most frames stay on the card, but for a few thousand samples. A copy goes to the host now and then,
    /// to detect the scan area and the tissue's tint. Frames go there and back if they are drawn on or
    /// blanked, if their chroma is filtered, or if a lane is a CPU.
    ///
    /// # Safety
    /// The frame's planes must be as large as it says, and nothing may use them until the call returns,
    /// other than work that is queued already. Its stream, if it names one, must be alive.
    pub unsafe fn process_on_device(&mut self, frame: &DeviceFrame) -> Result<Report> {
        self.check_room()?;
        let start = Instant::now();
        // SAFETY: the caller's promise.
        let (mut picture, mut remote) = unsafe { open(&mut self.mirror, &self.lanes, frame) }?;
        let is_for_the_card = !self.lanes.has_cpu() && frame.has_plain_chroma();
        if !is_for_the_card {
            remote.fetch_all(&mut picture)?;
        }
        let mut plan = self.planner.plan_with_noise(&mut picture, &mut remote)?;
        if is_for_the_card && !plan.needs_host() {
            plan.on_card.clone_from(&frame.planes);
            plan.carrier = Carrier::Kernel.only_if(self.lanes.lanes.len() == 1 && remote.is_in_reach());
        } else {
            remote.fetch_all(&mut picture)?;
        }
        tracing::trace!("planned in {:.0?}", start.elapsed());
        let turn = self.dealer.deal(&mut plan, true);
        let report = Processor::take_turn(&self.lanes, turn, |processor| {
            processor.run(picture.reborrow(), &plan, None)
        })?;
        if plan.on_card.is_empty() {
            remote.store_all(&mut picture)?;
        }
        Ok(report)
    }

    /// As [`Engine::process_on_device`], for `count` pictures that each come out as they would alone. They have
    /// one plane, and lie one below another from `first` on. With [`Batching::Unrelated`](super::Batching), many
    /// can go in one launch.
    ///
    /// # Safety
    /// As there, for all of the pictures.
    pub unsafe fn process_batch_on_device(
        &mut self,
        first: &DeviceFrame,
        count: usize,
    ) -> Result<Vec<Report>> {
        let (format, chain) = (first.format, self.planner.settings().chain.clone());
        let is_plain = format.range != Range::Used && !format.interlaced;
        let merges = self.batch.is_some() && is_plain && how_to_launch(&self.lanes, &chain) == Slices::Merged;
        // Each launch is waited for, so fewer are quicker, as far as the stages' memory allows.
        const MEMORY: usize = 640 << 20;
        let fitting = MEMORY / (chain.bytes_per_pixel() * format.width * format.height).max(1);
        let most = slices_to_a_launch(format).min(4 * slices_to_merge(format));
        let at_once = if merges { fitting.clamp(1, most) } else { 1 };
        let mut reports = vec![Report::of_whole(format); count];
        for (start, reports) in (0..).step_by(at_once).zip(reports.chunks_mut(at_once)) {
            let all = if merges { tall(format, reports.len())? } else { format };
            let frame = first.further_down(start * format.height, all)?;
            if merges {
                // SAFETY: the caller's promise.
                let (mut picture, _) = unsafe { open(&mut self.mirror, &self.lanes, &frame) }?;
                Processor::take_turn(&self.lanes, self.dealer.turn(0, 0), |processor| {
                    processor.run_merged(&chain, Vec::new(), &mut picture, &frame.planes, reports)
                })?;
            } else {
                self.forget();
                // SAFETY: the caller's promise.
                reports[0] = unsafe { self.process_on_device(&frame) }?;
            }
        }
        Ok(reports)
    }
}

/// # Safety
/// As for [`Engine::process_on_device`].
unsafe fn open<'a>(
    mirror: &'a mut Option<Mirror>,
    lanes: &Lanes,
    frame: &'a DeviceFrame,
) -> Result<(Picture<'a>, Remote<'a>)> {
    let gpu = lanes.gpus().next().ok_or_else(|| Error::Device("a frame on a GPU needs a GPU lane".into()))?;
    let mirror = match mirror {
        Some(mirror) => mirror,
        none => none.insert(Mirror::new(gpu)?),
    };
    // SAFETY: the caller's promise.
    unsafe { mirror.open(gpu, frame) }
}
