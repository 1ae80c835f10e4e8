//! Takes one frame through its plan on one lane: each field's luma, its chroma, and what is drawn.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::chroma::ChromaPass;
use super::planner::FramePlan;
use super::region::MarkPlan;
use super::{Report, painting};
use crate::backend::{Backend, Task};
use crate::chain::{Chain, Results, Step};
use crate::device::cuda::Rows;
use crate::device::sequence::Ticket;
use crate::device::{Lane, Lanes};
use crate::error::{Error, Result};
use crate::frame::{Bitmap, Picture, Rect};
use crate::scene::{Area, NoiseTracker, Scene, SceneEstimator};
use crate::strips::Strips;

pub(super) struct Processor {
    luma: Backend,
    chroma: ChromaPass,
    strips: Strips,
    canvas: Bitmap,
    lane: Arc<Lane>,
}

/// A frame's lane, and its turn at a processor there.
pub(super) struct Turn {
    pub lane: usize,
    pub ticket: Ticket<Box<Processor>>,
}

impl Processor {
    /// Does `work` with the processor that the frame before passes on, or else with a new one.
    ///
    /// A fault in a stage fails its frame, and not the program that hosts the engine. The processor is then
    /// dropped, since some of its stages have seen the frame and others have not.
    pub fn take_turn<T>(
        lanes: &Lanes,
        Turn { lane, ticket }: Turn,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut processor = ticket.wait().unwrap_or_else(|| Box::new(Self::new(&lanes.lanes[lane], lanes)));
        let outcome =
            catch_unwind(AssertUnwindSafe(|| work(&mut processor))).map_err(|_| Error::panicked())??;
        ticket.pass_on(processor);
        Ok(outcome)
    }

    /// The other `lanes` help only with a frame that is split into strips.
    fn new(lane: &Arc<Lane>, lanes: &Lanes) -> Self {
        Self {
            luma: Backend::new(lane),
            chroma: ChromaPass::new(lane),
            strips: Strips::new(lane, lanes),
            canvas: Bitmap::default(),
            lane: lane.clone(),
        }
    }

    /// `noise` is given if the plan does not have the frame's noise yet.
    pub fn run(
        &mut self,
        picture: Picture<'_>,
        plan: &FramePlan,
        noise: Option<&mut NoiseTracker>,
    ) -> Result<Report> {
        let mut picture = picture.with_range(plan.range);
        let mut levels = picture.reborrow().with_range(plan.chain.working_range(plan.range));
        let mut estimator = SceneEstimator::new(plan.scene)
            .measuring_noise(noise, plan.noise_area())
            .measuring_spectrum(plan.layout.areas.first().filter(|_| plan.chain.is_for_video()));
        let (mut report, lane) = (Report::of(&plan.layout, &plan.marks), self.lane.clone());
        let mut run_chain = || self.run_chain(&mut levels, plan, &mut estimator, &mut report);
        // In strips, each lane answers for its own part.
        if plan.in_strips { run_chain() } else { lane.attempt(run_chain) }?;

        report.scene = estimator.scene(levels.input());
        report.sigma = plan.chain.needs_noise().then_some(report.scene.noise.sigma);
        report.count_filtered(picture.plane.format());
        if plan.blank_outside {
            report.blank_outside(&mut picture);
            report.is_black = plan.layout.areas.is_empty();
        }
        if plan.draw_region {
            painting::draw_outline(&mut picture, &report.filtered_areas());
        }
        Ok(report)
    }

    /// On a GPU, runs steps that take slices together on a picture that holds one for each report.
    pub fn run_slices(
        &mut self,
        steps: &[Step],
        picture: &mut Picture<'_>,
        reports: &mut [Report],
    ) -> Result<()> {
        let area = first_slice(picture, reports.len());
        let task = Task { slices: reports.len(), ..Task::new(steps, &area) };
        self.lane.attempt(|| self.luma.run(task, &mut SceneEstimator::default(), picture))?;
        for (slice, report) in reports.iter_mut().enumerate() {
            report.add(self.luma.results(task, Scene::default(), slice).publish(
                steps,
                &area,
                picture,
                &mut self.canvas,
            ));
        }
        Ok(())
    }

    /// As [`Processor::run_slices`], for steps whose launches are merged. Without `scenes`, the card measures them.
    pub fn run_merged(
        &mut self,
        chain: &Chain,
        mut scenes: Vec<Scene>,
        picture: &mut Picture<'_>,
        on_card: &[Rows],
        reports: &mut [Report],
    ) -> Result<()> {
        let area = first_slice(picture, reports.len());
        let task = Task { slices: reports.len(), on_card, ..Task::new(chain.steps(), &area) };
        if !chain.needs_noise() {
            scenes.resize(reports.len(), Scene::default());
        }
        self.lane.attempt(|| self.luma.run_merged(task, &mut scenes, picture))?;
        for (report, scene) in reports.iter_mut().zip(scenes).filter(|_| chain.needs_noise()) {
            report.sigma = report.sigma.or(Some(scene.noise.sigma));
        }
        Ok(())
    }

    fn run_chain(
        &mut self,
        picture: &mut Picture<'_>,
        plan: &FramePlan,
        estimator: &mut SceneEstimator<'_>,
        report: &mut Report,
    ) -> Result<()> {
        let Self { luma, chroma, strips, canvas, .. } = self;
        let (steps, areas, on_card) = (plan.chain.steps(), &plan.layout.areas, &plan.on_card[..]);
        let is_copied = areas.is_empty() || steps.is_empty() || plan.in_strips;
        if let Some(source) = picture.source.filter(|_| is_copied) {
            picture.plane.copy_from(source);
            picture.chroma_to_copy().for_each(|(from, mut to)| to.copy_from(from));
        }
        chroma.begin(steps, picture);
        let height = areas.iter().map(|area| area.rect.height).sum();
        let mut bounds = areas.first().map(|area| Rect { height, ..area.rect }).filter(|_| !is_copied);
        if areas.is_empty() {
            report.add(Results::of_no_area(steps));
        }
        for (field, whole) in areas.iter().enumerate() {
            let mut marks =
                if let MarkPlan::OnCard(searches) = &plan.marks { searches.get(field) } else { None };
            if is_copied && marks.is_some() {
                let alone = Task { marks: marks.take(), on_card, ..Task::new(&[], whole) };
                report.unmarked.extend(luma.run(alone, estimator, picture)?.map(Arc::new));
            }
            if steps.is_empty() {
                continue;
            }
            let area = &report.filtered_area(field);
            let (results, unmarked) = if plan.in_strips {
                (strips.run(steps, estimator.scene(picture.input()), area, picture)?, None)
            } else {
                let task = Task {
                    marks,
                    copy_around: bounds.take(),
                    group: plan.group,
                    on_card,
                    carrier: plan.carrier,
                    ..Task::new(steps, area)
                };
                let unmarked = luma.run(task, estimator, picture)?;
                (luma.results(task, estimator.scene(picture.input()), 0), unmarked)
            };
            // Only the chroma and what is drawn need the card's mask on the host.
            let needs_mask = steps.iter().any(|step| step.is_for_video() || step.is_detector());
            let narrowed =
                unmarked.as_ref().filter(|_| needs_mask).map(|unmarked| whole.narrowed_to(unmarked));
            let area = narrowed.as_ref().unwrap_or(area);
            chroma.run(area, plan, picture)?;
            report.add(results.publish(steps, area, picture, canvas));
            report.unmarked.extend(unmarked.map(Arc::new));
        }
        Ok(())
    }
}

fn first_slice(picture: &Picture<'_>, slices: usize) -> Area {
    let all = picture.plane.format().bounds();
    Area { rect: Rect { height: all.height / slices, ..all }, row_step: 1, mask: None }
}
