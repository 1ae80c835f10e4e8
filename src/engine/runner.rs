//! Runs a chain over one frame on one device, and keeps the memory for the next.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::lanes::Lane;
use super::planner::Order;
use super::{Report, marks};
use crate::device::Device;
use crate::device::cpu::band_rows;
use crate::device::cuda::{Transfer, Trip};
use crate::error::Result;
use crate::frame::{Picture, Plane, PlaneMut, Rect};
use crate::scene::{Area, Overlays};
use crate::stage::{Call, CpuStage, CudaStage, Instance, Stage, Step};

pub(super) struct Runner {
    // Declared before the device, so that they are freed while its context lives.
    cpu_stages: Instances<dyn CpuStage>,
    cuda_stages: Instances<dyn CudaStage>,
    /// The CPU's plane of unrounded grey levels between stages.
    floats: Vec<f32>,
    transfer: Option<Transfer>,
    overlays: Overlays,
    lane: Arc<Lane>,
}

impl Runner {
    pub fn new(lane: Arc<Lane>) -> Self {
        Self {
            cpu_stages: Instances(Vec::new()),
            cuda_stages: Instances(Vec::new()),
            floats: Vec::new(),
            transfer: None,
            overlays: Overlays::default(),
            lane,
        }
    }

    pub fn run(&mut self, picture: Picture<'_>, order: &Order) -> Result<Report> {
        let mut overlays = std::mem::take(&mut self.overlays);
        let report = self
            .lane
            .clone()
            .attempt(|| self.run_frame(picture.with_range(order.range), order, &mut overlays));
        self.overlays = overlays;
        report
    }

    fn run_frame(
        &mut self,
        mut picture: Picture<'_>,
        order: &Order,
        overlays: &mut Overlays,
    ) -> Result<Report> {
        let sigma = order.chain.needs_noise().then_some(order.scene.noise.sigma);
        let mut report =
            Report { sigma, scene: order.scene, screen: order.screen.clone(), ..Report::default() };
        let mut done = false;
        if let Some((scan, look)) = &order.screen {
            // The search takes the host as long as the stages take a GPU, and overlays seldom move.
            // So a GPU starts with the last frame's, and starts again if they have.
            let guess = overlays.guess(scan).filter(|_| self.uses_gpu(order) && !order.chain.remembers());
            let mut search = |picture: &Picture<'_>| overlays.cut(Level::new(), picture, scan, *look);
            match guess {
                Some(area) => {
                    done = self.run_area(&mut picture, &area, Some(area.rect), order, &mut report, search)?
                }
                None => _ = search(&picture),
            }
        }
        let areas = if order.screen.is_some() { overlays.areas() } else { &order.areas };
        if !done {
            self.run_areas(&mut picture, areas, order, &mut report)?;
        }
        if order.blank_outside {
            marks::blank_outside(&mut picture, &order.areas);
        }
        if order.draw_region {
            marks::draw_outline(&mut picture, areas);
        }
        Ok(report)
    }

    fn uses_gpu(&self, order: &Order) -> bool {
        matches!(self.lane.device, Device::Cuda(_)) && !order.chain.0.is_empty()
    }

    fn run_areas(
        &mut self,
        picture: &mut Picture<'_>,
        areas: &[Area],
        order: &Order,
        report: &mut Report,
    ) -> Result<()> {
        // A GPU reads the source and fills the target on its own.
        if let Some(source) = picture.source.filter(|_| areas.is_empty() || !self.uses_gpu(order)) {
            picture.plane.copy_from(source);
        }
        let height = areas.iter().map(|area| area.rect.height).sum();
        let mut bounds = areas.first().map(|area| Rect { height, ..area.rect });
        for area in areas.iter().filter(|_| !order.chain.0.is_empty()) {
            self.run_area(picture, area, bounds.take(), order, report, |_| true)?;
        }
        Ok(())
    }

    /// `copy_around` and `go_on` are as for [`Transfer::round_trip`], and matter only to a GPU.
    fn run_area(
        &mut self,
        picture: &mut Picture<'_>,
        area: &Area,
        copy_around: Option<Rect>,
        order: &Order,
        report: &mut Report,
        go_on: impl FnOnce(&Picture<'_>) -> bool,
    ) -> Result<bool> {
        let (steps, calls) = (&order.chain.0, order.calls(area));
        // A lone stage works on the samples. Several share a plane of floats, and round once.
        let unrounded = steps.len() > 1;
        match &self.lane.device {
            Device::Cpu(cpu) => {
                let stages = self.cpu_stages.matching(steps, |stage| Ok((stage.cpu)()))?;
                let mut plane = picture.plane.part_mut(area.rect, area.row_step);
                cpu.run(|level| {
                    let run = |plane: &mut PlaneMut<'_>| {
                        stages.zip(calls).for_each(|(stage, call)| stage.run(&call, level, plane.view_mut()));
                    };
                    if unrounded {
                        return through_floats(level, plane, &mut self.floats, run);
                    }
                    run(&mut plane);
                    Ok(())
                })?;
                self.cpu_stages.report(order.calls(area), report);
            }
            Device::Cuda(gpu) => {
                let transfer = match &mut self.transfer {
                    Some(transfer) => transfer,
                    none => none.insert(Transfer::new(gpu)?),
                };
                let stages = self.cuda_stages.matching(steps, |stage| (stage.cuda)(gpu))?;
                let trip = Trip {
                    rect: area.rect,
                    row_step: area.row_step,
                    mask: area.mask.as_ref(),
                    unrounded,
                    copy_around,
                };
                let queue = |stream: &_, plane| {
                    stages.zip(calls).try_for_each(|(stage, call)| stage.queue(&call, stream, plane))
                };
                if !transfer.round_trip(gpu, picture, trip, queue, go_on)? {
                    return Ok(false);
                }
                self.cuda_stages.report(order.calls(area), report);
            }
        }
        Ok(true)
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

/// One instance for each step of a chain, under its stage's name.
struct Instances<T: ?Sized>(Vec<(&'static str, Box<T>)>);

impl<T: Instance + ?Sized> Instances<T> {
    fn report<'a>(&mut self, calls: impl Iterator<Item = Call<'a>>, report: &mut Report) {
        for ((name, instance), call) in self.0.iter_mut().zip(calls) {
            report.findings.extend(instance.finding(&call).map(|finding| ((*name).to_owned(), finding)));
        }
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
