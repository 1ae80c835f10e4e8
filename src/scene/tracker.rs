//! Follows the noise through a video: steady within a scene, and quick after a cut.
//!
//! A frame-by-frame estimate wanders, and the picture would pump with it. So a survey fixes the
//! box size, each frame adds a small sample at that size, and the σ in force moves only when the
//! running mean has clearly left it. Only an abrupt change, confirmed on a larger sample, makes it
//! jump. It all depends on the frames and their order alone, never on timing.

use super::Area;
use super::noise::{LEAST_BOXES, Lags, Sampling, THOROUGH, Tally, survey};
use crate::frame::PlaneRef;

/// Runs of boxes sampled from every frame, and for each box size in a survey after the first.
const FRAME_RUNS: usize = 48;
const SURVEY_RUNS: usize = 512;
/// Frames are pooled into one reading until it has this many usable boxes, or this many frames.
const READING_BOXES: u32 = 5 * LEAST_BOXES;
const READING_FRAMES: u32 = 6;
/// The share of each reading in the running mean, and in the recent one.
const SLOW: f64 = 1.0 / 32.0;
const FAST: f64 = 1.0 / 4.0;
/// The σ in force trails the running mean by up to this factor.
const SLACK: f64 = 1.05;
/// A factor beyond this is a change of scene.
const CUT: f64 = 1.5;
/// Frames between surveys when nothing calls for one. They catch a change of grain that leaves
/// the old box's spread as it was.
const SURVEY_GAP: u64 = 256;

#[derive(Default)]
pub(crate) struct NoiseTracker(Option<State>);

struct State {
    lags: Lags,
    in_force: f64,
    mean: f64,
    recent: f64,
    pool: Tally,
    pooled_frames: u32,
    /// Frames since the scene began.
    frame: u64,
}

impl NoiseTracker {
    /// The σ for the next frame. `plane` is the part of it that `area` bounds.
    pub fn observe(&mut self, plane: PlaneRef<'_>, area: &Area) -> f32 {
        match &mut self.0 {
            Some(state) => state.advance(plane, area),
            None => self.0 = Some(State::new(survey(plane, area, THOROUGH))),
        }
        self.0.as_ref().map_or(0.0, |state| state.in_force as f32)
    }
}

impl State {
    fn new((lags, sigma): (Lags, f64)) -> Self {
        Self {
            lags,
            in_force: sigma,
            mean: sigma,
            recent: sigma,
            pool: Tally::default(),
            pooled_frames: 0,
            frame: 0,
        }
    }

    fn advance(&mut self, plane: PlaneRef<'_>, area: &Area) {
        const LARGER: Sampling = Sampling::Runs { count: SURVEY_RUNS, round: 0 };
        self.frame += 1;
        let mut reading = self.read(plane, area);
        if reading.is_some_and(|sigma| far_apart(sigma, self.recent)) {
            let mut tally = Tally::default();
            tally.add(plane, area, self.lags, LARGER);
            reading = Some(tally.sigma());
        }
        let cut = reading.is_some_and(|sigma| far_apart(sigma, self.recent));
        if cut || self.frame.is_multiple_of(SURVEY_GAP) {
            let (lags, sigma) = survey(plane, area, LARGER);
            let differs = far_apart(sigma, self.mean);
            if differs && (cut || self.mean == 0.0) {
                *self = Self::new((lags, sigma));
            } else if differs || cut {
                // The old box no longer measures the noise. The mean glides to what the new one shows.
                (self.lags, self.recent) = (lags, sigma);
                (self.pool, self.pooled_frames) = Default::default();
            }
        } else if let Some(sigma) = reading {
            self.recent += FAST * (sigma - self.recent);
            self.mean += SLOW * (sigma.clamp(self.mean / CUT, self.mean * CUT) - self.mean);
            self.in_force = self.in_force.clamp(self.mean / SLACK, self.mean * SLACK);
        }
    }

    fn read(&mut self, plane: PlaneRef<'_>, area: &Area) -> Option<f64> {
        self.pool.add(plane, area, self.lags, Sampling::Runs { count: FRAME_RUNS, round: self.frame });
        self.pooled_frames += 1;
        if self.pool.usable() < READING_BOXES && self.pooled_frames < READING_FRAMES {
            return None;
        }
        self.pooled_frames = 0;
        Some(std::mem::take(&mut self.pool).sigma())
    }
}

fn far_apart(a: f64, b: f64) -> bool {
    a.max(b) > CUT * a.min(b)
}
