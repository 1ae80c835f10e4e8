//! Runs a chain on slices that lie one below another in one tall plane.

use super::processor::Processor;
use super::{Batching, Engine, Report, Settings};
use crate::chain::{Chain, Step};
use crate::device::cuda::Remote;
use crate::device::{Device, Lanes};
use crate::error::{Error, Result};
use crate::frame::{Format, Picture, Plane, Range, Rect};
use crate::scene::Region;
use crate::stage::Slices;

/// What a grid's blocks and a kernel's 32-bit places can reach.
const MOST_ROWS: usize = 500_000;
const MOST_VOXELS: usize = 1 << 29;
/// Enough to make a launch and its wait a small share of the time.
const VOXELS_TO_A_LAUNCH: usize = 1 << 24;
const SLICES_TO_A_LAUNCH: usize = 1024;

/// The parts of a chain, each with how it meets the slices.
pub(super) struct VolumePasses {
    passes: Vec<(Slices, Engine)>,
    are_unrelated: bool,
}

impl VolumePasses {
    pub fn new(lanes: &Lanes, settings: &Settings) -> Self {
        let pools = matches!(settings.batching, Batching::Volume(_));
        let is_pooled = |step: &Step| pools && step.stage.slices == Slices::Pooled;
        let pass = |steps: &[Step]| {
            let chain = Chain::of(steps);
            let how = if is_pooled(&steps[0]) { Slices::Pooled } else { how_to_launch(lanes, &chain) };
            (how, Engine::new(lanes, Settings::new(chain, Region::full())))
        };
        let passes = settings.chain.steps().chunk_by(|a, b| is_pooled(a) == is_pooled(b)).map(pass).collect();
        Self { passes, are_unrelated: settings.batching == Batching::Unrelated }
    }

    pub fn forget(&mut self) {
        self.passes.iter_mut().for_each(|(_, engine)| engine.forget());
    }

    pub fn process(&mut self, voxels: &mut [u8], slice: Format) -> Result<Vec<Report>> {
        let len = slice.row_bytes() * slice.height;
        if voxels.is_empty() || !voxels.len().is_multiple_of(len) {
            return Err(Error::Frame(format!(
                "{} bytes are no whole number of slices of {len}",
                voxels.len()
            )));
        }
        let format = tall(slice, voxels.len() / len)?;
        let mut reports = vec![Report::of_whole(slice); voxels.len() / len];
        let mut plane = Plane::new(voxels, format.row_bytes(), format)?;
        for (how, engine) in &mut self.passes {
            // Slices that each find their own range of values share no scale, and fields are filtered apart.
            let is_plain = slice.range != Range::Used && !slice.interlaced;
            let how = if is_plain || *how == Slices::Pooled { *how } else { Slices::Apart };
            let count = match how {
                Slices::Apart => 1,
                Slices::Together => slices_to_a_launch(slice),
                Slices::Merged => slices_to_a_launch(slice).min(slices_to_merge(slice)),
                Slices::Pooled => reports.len(),
            };
            for (index, reports) in reports.chunks_mut(count).enumerate() {
                let rows = Rect {
                    y: index * count * slice.height,
                    height: reports.len() * slice.height,
                    ..slice.bounds()
                };
                let mut picture =
                    Picture::of(plane.part_mut(rows, 1).interlaced(slice.interlaced && how == Slices::Apart));
                if self.are_unrelated {
                    engine.forget();
                }
                match how {
                    Slices::Together => engine.process_slices(&mut picture, reports)?,
                    Slices::Merged => engine.process_merged(&mut picture, self.are_unrelated, reports)?,
                    Slices::Apart | Slices::Pooled => {
                        let found = engine.process(picture)?;
                        reports.iter_mut().for_each(|report| report.absorb(&found));
                    }
                }
            }
        }
        Ok(reports)
    }
}

impl Engine {
    /// Takes a slice for each report in one launch, on the first lane.
    fn process_slices(&mut self, picture: &mut Picture<'_>, reports: &mut [Report]) -> Result<()> {
        let steps = self.planner.settings().chain.steps();
        Processor::take_turn(&self.lanes, self.dealer.turn(0, 0), |processor| {
            processor.run_slices(steps, picture, reports)
        })
    }

    /// As [`Engine::process_slices`]. The noise of a volume's slices is followed as that of video is, so that
    /// neighbours are smoothed alike.
    fn process_merged(
        &mut self,
        picture: &mut Picture<'_>,
        are_unrelated: bool,
        reports: &mut [Report],
    ) -> Result<()> {
        let all = picture.plane.format().bounds();
        let height = all.height / reports.len();
        let scene = |y| {
            let mut slice = Picture::of(picture.plane.part_mut(Rect { y, height, ..all }, 1));
            self.planner.plan_with_noise(&mut slice, &mut Remote::default()).map(|plan| plan.scene)
        };
        let scenes =
            (0..all.height).step_by(height).filter(|_| !are_unrelated).map(scene).collect::<Result<_>>()?;
        let chain = &self.planner.settings().chain;
        Processor::take_turn(&self.lanes, self.dealer.turn(0, 0), |processor| {
            processor.run_merged(chain, scenes, picture, &[], reports)
        })
    }
}

pub(super) fn how_to_launch(lanes: &Lanes, chain: &Chain) -> Slices {
    let all_are = |kinds: &[Slices]| chain.steps().iter().all(|step| kinds.contains(&step.stage.slices));
    match lanes.first() {
        Device::Cuda(_) if chain.steps().is_empty() || chain.remembers() => Slices::Apart,
        Device::Cuda(_) if all_are(&[Slices::Merged]) => Slices::Merged,
        Device::Cuda(_) if all_are(&[Slices::Together, Slices::Pooled]) && !chain.needs_noise() => {
            Slices::Together
        }
        _ => Slices::Apart,
    }
}

/// Each of them has the stages' memory to itself.
pub(super) fn slices_to_merge(slice: Format) -> usize {
    const VOXELS: usize = 1 << 22;
    const SLICES: usize = 128;
    (VOXELS / (slice.width * slice.height)).clamp(1, SLICES)
}

/// How many slices of this format are best given at once.
pub(super) fn slices_to_a_launch(slice: Format) -> usize {
    (VOXELS_TO_A_LAUNCH / (slice.width * slice.height))
        .min(MOST_ROWS / slice.height)
        .clamp(1, SLICES_TO_A_LAUNCH)
}

/// The plane that holds `slices` of this format.
pub fn tall(slice: Format, slices: usize) -> Result<Format> {
    let height = slice.height.saturating_mul(slices);
    if height > MOST_ROWS || height * slice.width > MOST_VOXELS {
        return Err(Error::Frame(format!(
            "a whole volume is limited to {MOST_VOXELS} voxels in {MOST_ROWS} rows"
        )));
    }
    Ok(Format { height, interlaced: false, ..slice })
}
