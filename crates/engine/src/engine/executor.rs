//! Runs stages over one area on one device, and keeps the memory for the next.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::Report;
use super::instances::Instances;
use super::lanes::Lane;
use super::slot::stopped;
use crate::device::Device;
use crate::device::cpu::band_rows;
use crate::device::cuda::{Chroma, DevicePlane, Gpu, Transfer, Trip};
use crate::error::Result;
use crate::frame::{Bitmap, Format, Picture, Plane, PlaneMut, Rect};
use crate::scene::marks::cuda::{Finder, Turn};
use crate::scene::{Area, Scene};
use crate::stage::edges::{Crest, Point};
use crate::stage::{Call, CpuStage, CpuWork, CudaStage, CudaWork, Found, Step, edges};

/// Stages, and where to run them.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub steps: &'a [Step],
    pub area: &'a Area,
    /// Given if a GPU is to take the marks out of the area first.
    pub marks: Option<&'a Turn>,
}

pub(super) struct Executor {
    // Declared before the device, so that they are freed while its context lives.
    cpu_stages: Instances<dyn CpuStage>,
    cpu_edges: edges::cpu::Edges,
    /// The CPU's plane of unrounded grey levels between stages.
    floats: Vec<f32>,
    cuda_stages: Instances<dyn CudaStage>,
    cuda_edges: edges::cuda::Edges,
    cuda_marks: Option<Finder>,
    chroma: Chroma,
    transfer: Option<Transfer>,
    pub lane: Arc<Lane>,
}

impl Task<'_> {
    /// A lone filter works on the samples. With others it shares a plane of floats, and rounds once,
    /// unless they would round it just as the samples do. `temporal` counts as another.
    fn is_unrounded(self, format: Format) -> bool {
        let then_only_edges = format.holds_grey() && self.steps.iter().skip(1).all(Step::uses_edges);
        let is_shared =
            self.steps.len() > 1 && self.steps.iter().any(Step::changes_pixels) && !then_only_edges;
        is_shared || self.steps.iter().any(Step::remembers)
    }

    fn trip(&self, format: Format, copy_around: Option<Rect>) -> Trip<'_> {
        let Area { rect, row_step, ref mask } = *self.area;
        let (unrounded, returns) = (self.is_unrounded(format), !self.steps.is_empty());
        Trip { rect, row_step, mask: mask.as_ref(), unrounded, copy_around, returns }
    }
}

fn transfer<'a>(transfer: &'a mut Option<Transfer>, gpu: &Gpu) -> Result<&'a mut Transfer> {
    Ok(match transfer {
        Some(transfer) => transfer,
        none => none.insert(Transfer::new(gpu)?),
    })
}

impl Executor {
    pub fn new(lane: Arc<Lane>) -> Self {
        Self {
            cpu_stages: Instances::default(),
            cpu_edges: Default::default(),
            floats: Vec::new(),
            cuda_stages: Instances::default(),
            cuda_edges: Default::default(),
            cuda_marks: None,
            chroma: Chroma::default(),
            transfer: None,
            lane,
        }
    }

    /// A frame's first task is given `copy_around`, the bounds of all its areas, and fills the picture
    /// from its source. `scene` is asked before a pixel changes, and on a GPU during the upload.
    /// A task with `marks` also gives the pixels that have none.
    pub fn run(
        &mut self,
        task: Task<'_>,
        scene: impl FnOnce(&Picture<'_>) -> Scene,
        picture: &mut Picture<'_>,
        copy_around: Option<Rect>,
    ) -> Result<(Found<'_>, Option<Bitmap>)> {
        let (Task { steps, area, marks }, format) = (task, picture.plane.format());
        let calls = |scene| steps.iter().map(move |step| step.call(scene, area));
        match &self.lane.device {
            Device::Cpu(cpu) => {
                let (stages, edges) =
                    (self.cpu_stages.matching(steps, |stage| Ok((stage.cpu)()))?, &mut self.cpu_edges);
                edges.forget();
                let scene = scene(picture);
                cpu.run(|level| {
                    if let Some(source) = picture.source.filter(|_| copy_around.is_some()) {
                        let rows = band_rows(source.width(), source.height());
                        picture.plane.par_bands(rows).enumerate().for_each(|(index, mut band)| {
                            band.copy_from(
                                source.part(Rect { y: index * rows, ..band.format().bounds() }, 1),
                            );
                        });
                    }
                    let mut plane = picture.plane.part_mut(area.rect, area.row_step);
                    let run = |plane: &mut PlaneMut<'_>| {
                        let mut work = CpuWork { level, plane: plane.view_mut(), edges };
                        stages.zip(calls(scene)).for_each(|(stage, call)| stage.run(&call, &mut work));
                    };
                    if task.is_unrounded(format) {
                        return through_floats(level, plane, &mut self.floats, run);
                    }
                    run(&mut plane);
                    Ok(())
                })?;
                let findings = self.cpu_stages.findings(calls(scene));
                Ok((Found { findings, edges: self.cpu_edges.found(), edges_are_drawn: false }, None))
            }
            Device::Cuda(gpu) => {
                let transfer = transfer(&mut self.transfer, gpu)?;
                let (stages, edges) =
                    (self.cuda_stages.matching(steps, |stage| (stage.cuda)(gpu))?, &mut self.cuda_edges);
                let shows_edges = steps.iter().any(Step::is_canny);
                let draws_edges =
                    format.holds_grey() && picture.chroma_shift().is_none() && Found::overlays_edges(steps);
                if steps.iter().any(Step::uses_edges) {
                    edges.prepare(gpu)?;
                }
                if marks.is_some() && self.cuda_marks.is_none() {
                    self.cuda_marks = Some(Finder::new(gpu)?);
                }
                let (mut seen, mut finder) = (Scene::default(), self.cuda_marks.as_mut().zip(marks));
                let queue = |stream: &_, plane: &mut _, picture: &Picture<'_>, samples| {
                    if let Some((finder, turn)) = &mut finder {
                        let place = (area.rect, area.row_step);
                        let chroma = self.chroma.present(gpu, stream, picture, place, samples)?;
                        finder.queue(stream, plane, chroma, (area, format), turn)?;
                    }
                    seen = scene(picture);
                    let mut work = CudaWork { stream, plane, edges };
                    stages.zip(calls(seen)).try_for_each(|(stage, call)| stage.queue(&call, &mut work))?;
                    if draws_edges {
                        work.edges.draw(stream, *work.plane)?;
                    }
                    if shows_edges { work.edges.fetch(stream) } else { Ok(()) }
                };
                transfer.round_trip(gpu, picture, task.trip(format, copy_around), queue)?;
                let edges = shows_edges.then(|| self.cuda_edges.found()).flatten();
                let findings = self.cuda_stages.findings(calls(seen));
                let unmarked = finder.map(|(finder, _)| finder.unmarked(area));
                Ok((Found { findings, edges, edges_are_drawn: draws_edges }, unmarked))
            }
        }
    }

    /// On a GPU, runs steps that take slices together on a picture that holds one for each report.
    pub fn run_slices(
        &mut self,
        steps: &[Step],
        picture: &mut Picture<'_>,
        reports: &mut [Report],
    ) -> Result<()> {
        let Device::Cuda(gpu) = &self.lane.device else { return Err(stopped()) };
        let (format, scene) = (picture.plane.format(), Scene::default());
        let all = Area { rect: format.bounds(), row_step: 1, mask: None };
        let area = &Area { rect: Rect { height: format.height / reports.len(), ..all.rect }, ..all.clone() };
        let stages = self.cuda_stages.matching(steps, |stage| (stage.cuda)(gpu))?;
        let queue = |stream: &_, plane: &mut DevicePlane, _: &Picture<'_>, _| {
            let mut slices = plane.in_slices(reports.len());
            let mut work = CudaWork { stream, plane: &mut slices, edges: &mut self.cuda_edges };
            stages
                .zip(steps)
                .try_for_each(|(stage, step)| stage.queue(&step.call(scene, area), &mut work))?;
            *plane = slices.in_slices(1);
            Ok(())
        };
        let task = Task { steps, area: &all, marks: None };
        transfer(&mut self.transfer, gpu)?.round_trip(gpu, picture, task.trip(format, None), queue)?;
        for (slice, report) in reports.iter_mut().enumerate() {
            let calls = steps.iter().map(|step| Call { slice, ..step.call(scene, area) });
            for (step, finding) in steps.iter().zip(self.cuda_stages.findings(calls)) {
                report.findings.extend(finding.map(|finding| (step.stage.name.to_owned(), finding)));
            }
        }
        Ok(())
    }

    /// Canny's work on an area, but for the hysteresis.
    pub fn crests(
        &mut self,
        settings: edges::Settings,
        area: &Area,
        picture: &mut Picture<'_>,
    ) -> Result<Vec<Crest>> {
        match &self.lane.device {
            Device::Cpu(cpu) => {
                let plane = picture.plane.part(area.rect, area.row_step);
                Ok(cpu.run(|level| self.cpu_edges.crests(level, settings, plane, area)))
            }
            Device::Cuda(gpu) => {
                let (task, mut crests) = (Task { steps: &[], area, marks: None }, Vec::new());
                self.cuda_edges.prepare(gpu)?;
                let find = |stream: &_, plane: &mut _, _: &Picture<'_>, _| {
                    self.cuda_edges.crests(stream, settings, *plane, area).map(|found| crests = found)
                };
                transfer(&mut self.transfer, gpu)?.round_trip(
                    gpu,
                    picture,
                    task.trip(picture.plane.format(), None),
                    find,
                )?;
                Ok(crests)
            }
        }
    }

    /// The accumulator that `points` give in step number `index` of the task.
    pub fn vote(&mut self, task: Task<'_>, scene: Scene, index: usize, points: &[Point]) -> Result<&[u32]> {
        let call = task.steps[index].call(scene, task.area);
        match &self.lane.device {
            Device::Cpu(cpu) => {
                let stage = self.cpu_stages.matching(task.steps, |stage| Ok((stage.cpu)()))?.nth(index);
                Ok(cpu.run(|level| {
                    stage
                        .and_then(CpuStage::as_voter)
                        .map_or(&[][..], |voter| voter.vote(level, &call, points))
                }))
            }
            Device::Cuda(gpu) => {
                gpu.bind()?;
                let stream = transfer(&mut self.transfer, gpu)?.stream();
                let stage = self.cuda_stages.matching(task.steps, |stage| (stage.cuda)(gpu))?.nth(index);
                stage.map_or(Ok(&[]), |stage| stage.vote(&call, stream, points))
            }
        }
    }
}

/// Runs `stages` on the grey levels of `plane`, and rounds them back into it.
fn through_floats(
    level: Level,
    mut plane: PlaneMut<'_>,
    floats: &mut Vec<f32>,
    stages: impl FnOnce(&mut PlaneMut<'_>),
) -> Result<()> {
    let (width, format) = (plane.width(), plane.format().as_floats());
    let rows = band_rows(width, plane.height());
    floats.resize(width * plane.height(), 0.0);
    floats.par_chunks_mut(width).enumerate().with_min_len(rows).for_each(|(y, grey)| {
        dispatch!(level, _simd => plane.read_row(y, grey, 0.0));
    });
    stages(&mut Plane::new(bytemuck::cast_slice_mut(floats), format.row_bytes(), format)?);
    plane.par_bands(rows).zip(floats.par_chunks(rows * width)).for_each(|(mut band, grey)| {
        for (y, grey) in grey.chunks(width).enumerate() {
            dispatch!(level, _simd => band.write_row(y, grey, 0.0));
        }
    });
    Ok(())
}
