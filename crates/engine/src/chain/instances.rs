//! A chain on one device: its stages' memory, kept from frame to frame, and what they share.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use fearless_simd::Level;

use super::{Results, Step};
use crate::device::cuda::{DevicePlane, Gpu};
use crate::error::Result;
use crate::frame::PlaneMut;
use crate::ops::edges;
use crate::scene::{Area, Scene};
use crate::stage::{CpuStage, CpuWork, CudaStage, CudaWork, Draw, Finding, Instance, Stage, StageArgs};

#[derive(Default)]
pub(crate) struct CpuChain {
    stages: Instances<dyn CpuStage>,
    edges: edges::cpu::Edges,
}

impl CpuChain {
    /// Call it inside the lane's thread pool.
    pub fn run(
        &mut self,
        level: Level,
        plane: PlaneMut<'_>,
        steps: &[Step],
        scene: Scene,
        area: &Area,
    ) -> Result<()> {
        self.edges.forget();
        let mut work = CpuWork { level, plane, edges: &mut self.edges };
        let stages = self.stages.matching(steps, |stage| Ok((stage.cpu)()))?;
        stages.zip(steps).for_each(|(stage, step)| stage.run(&step.args(scene, area), &mut work));
        Ok(())
    }

    pub fn results(&mut self, steps: &[Step], scene: Scene, area: &Area) -> Results<'_> {
        let findings = self.stages.findings(steps, scene, area, 0);
        Results { findings, edges: self.edges.found(), edges_are_drawn: false }
    }
}

#[derive(Default)]
pub(crate) struct CudaChain {
    stages: Instances<dyn CudaStage>,
    edges: edges::cuda::Edges,
    edges_are_drawn: bool,
}

impl CudaChain {
    /// Loads the kernels that `steps` need. `is_grey` says that the plane is all of the picture's colour,
    /// so that edges can be drawn on the card.
    pub fn prepare(&mut self, gpu: &Gpu, steps: &[Step], is_grey: bool) -> Result<()> {
        self.stages.matching(steps, |stage| (stage.cuda)(gpu)).map(drop)?;
        self.edges_are_drawn = is_grey
            && steps.iter().any(|step| step.is_edge_detector() && step.draws(Draw::Overlay))
            && !steps.iter().any(|step| step.draws(Draw::Mask));
        if steps.iter().any(Step::is_detector) { self.edges.prepare(gpu) } else { Ok(()) }
    }

    /// Queues the kernels of the steps that were prepared.
    pub fn queue(
        &mut self,
        stream: &Arc<CudaStream>,
        plane: &mut DevicePlane,
        steps: &[Step],
        scene: Scene,
        area: &Area,
    ) -> Result<()> {
        let mut work = CudaWork { stream, plane, edges: &mut self.edges };
        for ((_, stage), step) in self.stages.0.iter_mut().zip(steps) {
            stage.queue(&step.args(scene, area), &mut work)?;
        }
        if self.edges_are_drawn {
            self.edges.draw(stream, *plane)?;
        }
        if steps.iter().any(Step::is_edge_detector) { self.edges.fetch(stream) } else { Ok(()) }
    }

    /// Once the stream is done.
    pub fn results(&mut self, steps: &[Step], scene: Scene, area: &Area, slice: usize) -> Results<'_> {
        let findings = self.stages.findings(steps, scene, area, slice);
        let edges = steps.iter().any(Step::is_edge_detector).then(|| self.edges.found()).flatten();
        Results { findings, edges, edges_are_drawn: self.edges_are_drawn }
    }
}

/// One instance for each step of a chain, under its stage's name.
struct Instances<T: ?Sized>(Vec<(&'static str, Box<T>)>);

impl<T: ?Sized> Default for Instances<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Instance + ?Sized> Instances<T> {
    fn findings(&mut self, steps: &[Step], scene: Scene, area: &Area, slice: usize) -> Vec<Option<Finding>> {
        let args = steps.iter().map(|step| StageArgs { slice, ..step.args(scene, area) });
        self.0.iter_mut().zip(args).map(|((_, instance), args)| instance.finding(&args)).collect()
    }

    /// The instances for `steps`. A change of values alone keeps them, and their memory.
    fn matching<'a, M>(
        &'a mut self,
        steps: &[Step],
        make: M,
    ) -> Result<impl Iterator<Item = &'a mut T> + use<'a, T, M>>
    where
        M: Fn(&Stage) -> Result<Box<T>>,
    {
        let kept = self.0.iter().zip(steps).take_while(|((name, _), step)| *name == step.stage.name).count();
        self.0.truncate(kept);
        for step in &steps[kept..] {
            self.0.push((step.stage.name, make(step.stage)?));
        }
        Ok(self.0.iter_mut().map(|(_, instance)| &mut **instance))
    }
}
