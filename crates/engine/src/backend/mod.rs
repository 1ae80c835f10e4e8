//! Runs steps over one area of a picture on one lane, and keeps the memory for the next.

mod cpu;
mod cuda;
mod merged;

use std::sync::Arc;

use self::cpu::CpuBackend;
use self::cuda::CudaBackend;
use self::merged::MergedBackend;
use crate::chain::{Results, Step};
use crate::device::cpu::Group;
use crate::device::cuda::{Carrier, Rows};
use crate::device::{Device, Lane};
use crate::error::{Error, Result};
use crate::frame::{Bitmap, Format, Picture, Rect};
use crate::scene::marks::cuda::Search;
use crate::scene::{Area, Scene, SceneEstimator};

/// Steps, and where to run them.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub steps: &'a [Step],
    pub area: &'a Area,
    /// A frame's first task is given the bounds of all its areas, and fills the picture from its source.
    pub copy_around: Option<Rect>,
    /// Given if a GPU is to take the marks out of the area first.
    pub marks: Option<&'a Search>,
    /// A GPU can take this many areas of the same size at once, which lie one below another.
    pub slices: usize,
    /// On the CPU, the part of the threads to run on, if not all.
    pub group: Option<Group>,
    /// For a GPU, the planes on a card that stand in for the picture's, if there are any.
    pub on_card: &'a [Rows],
    /// What takes the pixels to a GPU and back.
    pub carrier: Carrier,
}

impl<'a> Task<'a> {
    pub fn new(steps: &'a [Step], area: &'a Area) -> Self {
        Self {
            steps,
            area,
            copy_around: None,
            marks: None,
            slices: 1,
            group: None,
            on_card: &[],
            carrier: Carrier::default(),
        }
    }

    /// A lone filter works on the samples. With others it shares a plane of floats, and rounds once,
    /// unless they would round it just as the samples do. `temporal` counts as another.
    fn is_unrounded(self, format: Format) -> bool {
        let then_only_detectors = format.holds_grey() && self.steps.iter().skip(1).all(Step::is_detector);
        let is_shared =
            self.steps.len() > 1 && self.steps.iter().any(Step::changes_pixels) && !then_only_detectors;
        is_shared || self.steps.iter().any(|step| step.needs().remembers)
    }
}

pub(crate) struct Backend {
    // Declared before the lane, so that they are freed while its context lives. Only one is used.
    cpu: CpuBackend,
    cuda: Option<CudaBackend>,
    merged: Option<MergedBackend>,
    lane: Arc<Lane>,
}

impl Backend {
    pub fn new(lane: &Arc<Lane>) -> Self {
        Self { cpu: CpuBackend::default(), cuda: None, merged: None, lane: lane.clone() }
    }

    /// Filters the area, and waits for it. A task with `marks` returns the pixels that have none.
    pub fn run(
        &mut self,
        task: Task<'_>,
        estimator: &mut SceneEstimator<'_>,
        picture: &mut Picture<'_>,
    ) -> Result<Option<Bitmap>> {
        match &self.lane.device {
            Device::Cpu(cpu) => {
                let input = picture.input();
                // A full estimate takes longer than most chains, so the lane's threads share it.
                let scene = match estimator.starts_afresh() {
                    true => cpu.run_in(task.group, |_| estimator.scene(input)),
                    false => estimator.scene(input),
                };
                self.cpu.run(cpu, task, scene, picture).map(|()| None)
            }
            Device::Cuda(gpu) => {
                let backend = match &mut self.cuda {
                    Some(backend) => backend,
                    none => none.insert(CudaBackend::new(gpu)?),
                };
                backend.run(gpu, task, estimator, picture)
            }
        }
    }

    /// On a GPU, filters the task's slices with steps whose launches can be merged. `scenes` has one for each
    /// slice, or is filled with what the card finds in each.
    pub fn run_merged(
        &mut self,
        task: Task<'_>,
        scenes: &mut Vec<Scene>,
        picture: &mut Picture<'_>,
    ) -> Result<()> {
        let Device::Cuda(gpu) = &self.lane.device else {
            return Err(Error::Internal("only a GPU merges launches".into()));
        };
        let backend = match &mut self.merged {
            Some(backend) => backend,
            none => none.insert(MergedBackend::new(gpu)?),
        };
        backend.run(gpu, task, scenes, picture)
    }

    /// What the task that was just run found in one of its slices.
    pub fn results(&mut self, task: Task<'_>, scene: Scene, slice: usize) -> Results<'_> {
        match &mut self.cuda {
            Some(cuda) => cuda.chain.results(task.steps, scene, task.area, slice),
            None => self.cpu.chain.results(task.steps, scene, task.area),
        }
    }
}
