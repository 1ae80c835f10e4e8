//! Takes one frame through its order on one lane.

use std::sync::Arc;

use super::chroma::ChromaPass;
use super::executor::{Executor, Task};
use super::follower::Marking;
use super::lanes::Lane;
use super::planner::Order;
use super::strips::Strips;
use super::{Lanes, Report, painting};
use crate::error::Result;
use crate::frame::{Bitmap, Picture, Rect};
use crate::scene::{Noise, Scene, Spectrum};
use crate::stage::Found;

/// Gives a frame's noise. It is asked as late as can be, so that a GPU's upload hides the time it takes.
pub(super) type Measure<'a> = &'a mut dyn FnMut(&Picture<'_>) -> Noise;

pub(super) struct Runner {
    executor: Executor,
    chroma: ChromaPass,
    strips: Strips,
    canvas: Bitmap,
    lanes: Lanes,
}

impl Runner {
    /// The other `lanes` help only with an order to split the frame.
    pub fn new(lane: &Arc<Lane>, lanes: &Lanes) -> Self {
        let strips = Strips::new(lane, lanes);
        Self {
            executor: Executor::new(lane.clone()),
            chroma: ChromaPass::new(lane),
            strips,
            canvas: Bitmap::default(),
            lanes: lanes.clone(),
        }
    }

    /// Starts afresh, with no memory and no past.
    pub fn reset(&mut self) {
        *self = Self::new(&self.executor.lane, &self.lanes);
    }

    /// `noise` is called once, with the picture as it came.
    pub fn run(&mut self, picture: Picture<'_>, order: &Order, noise: Measure<'_>) -> Result<Report> {
        let (mut picture, mut known) = (picture.with_range(order.range), None);
        let mut scene = |picture: &Picture<'_>| {
            *known.get_or_insert_with(|| {
                let area = order.selection.areas.first().filter(|_| order.chain.is_for_video());
                let spectrum = area.map(|area| Spectrum::measure(picture.input(), area)).unwrap_or_default();
                Scene { noise: noise(picture), spectrum, follows: order.follows }
            })
        };
        let mut report = Report::of(&order.selection, &order.marking);
        let mut levels = picture.reborrow().with_range(order.chain.working_range(order.range));
        if order.in_strips {
            self.run_chain(&mut levels, order, &mut scene, &mut report)?;
        } else {
            self.executor
                .lane
                .clone()
                .attempt(|| self.run_chain(&mut levels, order, &mut scene, &mut report))?;
        }
        report.scene = scene(&levels);
        report.sigma = order.chain.needs_noise().then_some(report.scene.noise.sigma);
        report.count_filtered(picture.plane.format());
        if order.blank_outside {
            report.blank_outside(&mut picture);
            report.is_black = order.selection.areas.is_empty();
        }
        if order.draw_region {
            painting::draw_outline(&mut picture, &report.filtered_areas());
        }
        Ok(report)
    }

    fn run_chain(
        &mut self,
        picture: &mut Picture<'_>,
        order: &Order,
        scene: &mut impl FnMut(&Picture<'_>) -> Scene,
        report: &mut Report,
    ) -> Result<()> {
        let Self { executor, chroma, strips, canvas, .. } = self;
        let (steps, areas) = (&order.chain.0[..], &order.selection.areas);
        let is_copied = areas.is_empty() || steps.is_empty() || order.in_strips;
        if let Some(source) = picture.source.filter(|_| is_copied) {
            picture.plane.copy_from(source);
        }
        chroma.begin(steps, picture);
        let height = areas.iter().map(|area| area.rect.height).sum();
        let mut bounds = areas.first().map(|area| Rect { height, ..area.rect }).filter(|_| !is_copied);
        if areas.is_empty() {
            Found::publish_nothing(steps, &mut report.findings);
        }
        for (field, whole) in areas.iter().enumerate() {
            let mut marks = if let Marking::OnCard(turns) = &order.marking { turns.get(field) } else { None };
            if is_copied && marks.is_some() {
                let alone = Task { steps: &[], area: whole, marks: marks.take() };
                report.unmarked.extend(executor.run(alone, &mut *scene, picture, None)?.1.map(Arc::new));
            }
            if steps.is_empty() {
                continue;
            }
            let area = &report.filtered_area(field);
            let task = Task { steps, area, marks };
            let (found, unmarked) = if order.in_strips {
                (strips.run(task, scene(picture), picture)?, None)
            } else {
                executor.run(task, &mut *scene, picture, bounds.take())?
            };
            // Only the chroma and what is drawn need the card's mask on the host.
            let needs_mask = steps.iter().any(|step| step.is_for_video() || step.uses_edges());
            let narrowed =
                unmarked.as_ref().filter(|_| needs_mask).map(|unmarked| whole.narrowed_to(unmarked));
            let area = narrowed.as_ref().unwrap_or(area);
            chroma.run(area, order.follows, picture)?;
            found.publish(steps, area, picture, canvas, &mut report.findings);
            report.unmarked.extend(unmarked.map(Arc::new));
        }
        Ok(())
    }
}
