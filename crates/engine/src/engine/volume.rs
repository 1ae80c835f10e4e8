//! Runs a chain on slices that lie one below another in one tall plane.

use itertools::Itertools;

use super::executor::Executor;
use super::{Engine, Lanes, Report, Settings};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::frame::{Format, Picture, PlaneMut, Rect};
use crate::scene::Region;
use crate::stage::{Chain, Slices, Step};

/// What a grid's blocks and a kernel's 32-bit places can reach.
const MOST_ROWS: usize = 500_000;
const MOST_VOXELS: usize = 1 << 29;
/// Enough to make a launch and its wait a small share of the time.
const VOXELS_TO_A_LAUNCH: usize = 1 << 24;
const SLICES_TO_A_LAUNCH: usize = 1024;

/// Part of the chain, and how it meets the slices.
enum Pass {
    /// One after another.
    Apart(Engine),
    /// Each by itself, but all in one launch.
    Together(Chain, Box<Executor>),
    /// As one picture.
    Pooled(Engine),
}

pub struct VolumeEngine(Vec<Pass>);

impl VolumeEngine {
    /// With `pooling`, stages that go by a histogram take one of all slices. All of each slice is filtered.
    pub fn new(lanes: &Lanes, chain: &Chain, pooling: bool) -> Self {
        let runs = chain.0.iter().chunk_by(|step| pooling && step.stage.slices == Slices::Pooled);
        let pass = |(pooled, steps): (bool, Vec<Step>)| {
            let chain = Chain(steps);
            let engine = |chain| Engine::new(lanes, Settings::new(chain, Region::full()));
            match () {
                () if pooled => Pass::Pooled(engine(chain)),
                () if Self::launches_together(lanes, &chain) => {
                    Pass::Together(chain, Box::new(Executor::new(lanes.lanes[0].clone())))
                }
                () => Pass::Apart(engine(chain)),
            }
        };
        Self(runs.into_iter().map(|(pooled, steps)| (pooled, steps.cloned().collect())).map(pass).collect())
    }

    pub fn launches_together(lanes: &Lanes, chain: &Chain) -> bool {
        matches!(lanes.first(), Device::Cuda(_))
            && !chain.0.is_empty()
            && !chain.needs_noise()
            && chain.0.iter().all(|step| step.stage.slices != Slices::Apart)
    }

    /// How many slices of this format are best given at once.
    pub fn slices_to_a_launch(slice: Format) -> usize {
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

    /// Returns a report for each slice of `height` rows.
    pub fn process(&mut self, mut tall: PlaneMut<'_>, height: usize) -> Result<Vec<Report>> {
        let format = tall.format();
        let mut reports = vec![Report::of_whole(Format { height, ..format }); tall.height() / height];
        let rows = |first: usize, slices: usize| Rect {
            y: first * height,
            height: slices * height,
            ..format.bounds()
        };
        let most = Self::slices_to_a_launch(Format { height, ..format });
        for pass in &mut self.0 {
            match pass {
                Pass::Apart(engine) => {
                    for (index, report) in reports.iter_mut().enumerate() {
                        report.absorb(engine.process(Picture::of(tall.part_mut(rows(index, 1), 1)))?);
                    }
                }
                Pass::Together(chain, executor) => {
                    for (index, reports) in reports.chunks_mut(most).enumerate() {
                        let mut picture = Picture::of(tall.part_mut(rows(index * most, reports.len()), 1));
                        executor
                            .lane
                            .clone()
                            .attempt(|| executor.run_slices(&chain.0, &mut picture, reports))?;
                    }
                }
                Pass::Pooled(engine) => {
                    let found = engine.process(Picture::of(tall.view_mut()))?;
                    reports.iter_mut().for_each(|report| report.absorb(found.clone()));
                }
            }
        }
        Ok(reports)
    }
}

impl Report {
    /// Adds what a later part of the chain found.
    fn absorb(&mut self, later: Self) {
        self.sigma = self.sigma.or(later.sigma);
        self.findings.extend(later.findings);
    }
}
