//! Runs the stages that filter chroma on each of its two components.

use std::sync::Arc;

use super::planner::FramePlan;
use crate::backend::{Backend, Task};
use crate::chain::Step;
use crate::device::Lane;
use crate::error::Result;
use crate::frame::{Components, Picture};
use crate::scene::{Area, Scene, SceneEstimator};

pub(super) struct ChromaPass {
    /// Each component has a past of its own.
    backends: [Backend; 2],
    components: Components,
    steps: Vec<Step>,
}

impl ChromaPass {
    pub fn new(lane: &Arc<Lane>) -> Self {
        let backends = [(); 2].map(|()| Backend::new(lane));
        Self { backends, components: Components::default(), steps: Vec::new() }
    }

    /// Takes a frame as it came, and its whole chain.
    pub fn begin(&mut self, steps: &[Step], picture: &Picture<'_>) {
        self.steps.clear();
        self.steps.extend(steps.iter().filter(|step| step.is_for_video()).cloned());
        if !self.steps.is_empty() {
            self.components.split(picture);
        }
    }

    /// Filters the chroma of an area whose luma is done.
    pub fn run(&mut self, area: &Area, plan: &FramePlan, picture: &mut Picture<'_>) -> Result<()> {
        let Some(shift) = picture.chroma_shift().filter(|_| !self.steps.is_empty()) else { return Ok(()) };
        let (luma, mut own) = (picture.plane.format(), None);
        for (index, backend) in self.backends.iter_mut().enumerate() {
            let Some(plane) = self.components.plane(picture, index) else { return Ok(()) };
            let Some(area) = own.get_or_insert_with(|| area.of_chroma(shift, luma, plane.format())) else {
                return Ok(());
            };
            let mut estimator =
                SceneEstimator::new(Scene { follows: plan.scene.follows, ..Scene::default() })
                    .measuring_spectrum(Some(area));
            backend.run(
                Task { group: plan.group, ..Task::new(&self.steps, area) },
                &mut estimator,
                &mut Picture::of(plane),
            )?;
        }
        self.components.merge(picture, area.rect, area.row_step);
        Ok(())
    }
}
