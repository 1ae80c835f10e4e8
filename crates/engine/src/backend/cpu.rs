//! A task on the CPU.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::Task;
use crate::chain::CpuChain;
use crate::device::cpu::{Cpu, band_rows};
use crate::error::Result;
use crate::frame::{Picture, Plane, PlaneMut, PlaneRef, Rect};
use crate::scene::Scene;

#[derive(Default)]
pub(super) struct CpuBackend {
    pub chain: CpuChain,
    /// Unrounded grey levels, between the stages.
    floats: Vec<f32>,
}

impl CpuBackend {
    pub fn run(&mut self, cpu: &Cpu, task: Task<'_>, scene: Scene, picture: &mut Picture<'_>) -> Result<()> {
        let Task { steps, area, .. } = task;
        cpu.run_in(task.group, |level| {
            if task.copy_around.is_some() {
                copy_source(picture);
            }
            let mut plane = picture.plane.part_mut(area.rect, area.row_step);
            if !task.is_unrounded(plane.format()) {
                return self.chain.run(level, plane, steps, scene, area);
            }
            self.chain.run(level, unpack(level, &plane, &mut self.floats)?, steps, scene, area)?;
            pack(level, &self.floats, &mut plane);
            Ok(())
        })
    }
}

fn copy_source(picture: &mut Picture<'_>) {
    let Some(source) = picture.source else { return };
    copy(source, picture.plane.view_mut());
    picture.chroma_to_copy().for_each(|(from, to)| copy(from, to));
}

fn copy(source: PlaneRef<'_>, mut target: PlaneMut<'_>) {
    let rows = band_rows(source.width(), source.height());
    target.par_bands(rows).enumerate().for_each(|(index, mut band)| {
        band.copy_from(source.part(Rect { y: index * rows, ..band.format().bounds() }, 1));
    });
}

/// The grey levels of `plane`, in `floats`.
fn unpack<'a>(level: Level, plane: &PlaneMut<'_>, floats: &'a mut Vec<f32>) -> Result<PlaneMut<'a>> {
    let (width, format) = (plane.width(), plane.format().as_floats());
    floats.resize(width * plane.height(), 0.0);
    floats.par_chunks_mut(width).enumerate().with_min_len(band_rows(width, plane.height())).for_each(
        |(y, grey)| {
            dispatch!(level, _simd => plane.read_row(y, grey, 0.0));
        },
    );
    Plane::new(bytemuck::cast_slice_mut(floats), format.row_bytes(), format)
}

/// Rounds `floats` back into `plane`.
fn pack(level: Level, floats: &[f32], plane: &mut PlaneMut<'_>) {
    let (width, rows) = (plane.width(), band_rows(plane.width(), plane.height()));
    plane.par_bands(rows).zip(floats.par_chunks(rows * width)).for_each(|(mut band, grey)| {
        for (y, grey) in grey.chunks(width).enumerate() {
            dispatch!(level, _simd => band.write_row(y, grey, 0.0));
        }
    });
}
