//! Runs a chain on slices that lie one below another in one tall plane.

use super::processor::Processor;
use super::{Batching, Engine, Report, Settings};
use crate::chain::{Chain, Step};
use crate::device::{Device, Lanes};
use crate::error::{Error, Result};
use crate::frame::{Format, Picture, Plane, Rect};
use crate::scene::Region;
use crate::stage::Slices;

/// What a grid's blocks and a kernel's 32-bit places can reach.
const MOST_ROWS: usize = 500_000;
const MOST_VOXELS: usize = 1 << 29;
/// Enough to make a launch and its wait a small share of the time.
const VOXELS_TO_A_LAUNCH: usize = 1 << 24;
const SLICES_TO_A_LAUNCH: usize = 1024;

/// The parts of a chain, each with how it meets the slices.
pub(super) struct VolumePasses(Vec<(Slices, Engine)>);

impl VolumePasses {
    pub fn new(lanes: &Lanes, settings: &Settings) -> Self {
        let pools = matches!(settings.batching, Batching::Volume(_));
        let is_pooled = |step: &Step| pools && step.stage.slices == Slices::Pooled;
        let pass = |steps: &[Step]| {
            let chain = Chain::of(steps);
            let how = match () {
                () if is_pooled(&steps[0]) => Slices::Pooled,
                () if launches_together(lanes, &chain) => Slices::Together,
                () => Slices::Apart,
            };
            (how, Engine::new(lanes, Settings::new(chain, Region::full())))
        };
        Self(settings.chain.steps().chunk_by(|a, b| is_pooled(a) == is_pooled(b)).map(pass).collect())
    }

    pub fn forget(&mut self) {
        self.0.iter_mut().for_each(|(_, engine)| engine.forget());
    }

    pub fn process(&mut self, voxels: &mut [u8], slice: Format) -> Result<Vec<Report>> {
        let (len, slice) = (slice.row_bytes() * slice.height, slice.interlaced(false));
        if voxels.is_empty() || !voxels.len().is_multiple_of(len) {
            return Err(Error::Frame(format!(
                "{} bytes are no whole number of slices of {len}",
                voxels.len()
            )));
        }
        let format = tall(slice, voxels.len() / len)?;
        let mut reports = vec![Report::of_whole(slice); voxels.len() / len];
        let mut plane = Plane::new(voxels, format.row_bytes(), format)?;
        for (how, engine) in &mut self.0 {
            let count = match how {
                Slices::Apart => 1,
                Slices::Together => slices_to_a_launch(slice),
                Slices::Pooled => reports.len(),
            };
            for (index, reports) in reports.chunks_mut(count).enumerate() {
                let rows = Rect {
                    y: index * count * slice.height,
                    height: reports.len() * slice.height,
                    ..slice.bounds()
                };
                let mut picture = Picture::of(plane.part_mut(rows, 1));
                if *how == Slices::Together {
                    engine.process_slices(&mut picture, reports)?;
                } else {
                    let found = engine.process(picture)?;
                    reports.iter_mut().for_each(|report| report.absorb(&found));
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
}

pub(super) fn launches_together(lanes: &Lanes, chain: &Chain) -> bool {
    matches!(lanes.first(), Device::Cuda(_))
        && !chain.steps().is_empty()
        && !chain.needs_noise()
        && chain.steps().iter().all(|step| step.stage.slices != Slices::Apart)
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
