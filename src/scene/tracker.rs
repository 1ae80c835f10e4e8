//! Follows the noise through a video: steady within a scene, and quick after a cut.
//!
//! A frame-by-frame estimate wanders, and the picture would pump with it. So a survey fixes the
//! box size, each frame adds a small sample at that size, and the σ in force moves only when the
//! running mean has clearly left it. A sample far from the mean calls for a new survey at once.
//! It all depends on the frames and their order alone, never on timing.

use super::Area;
use super::noise::{LEAST_BOXES, Lags, Sampling, THOROUGH, Tally, survey};
use crate::frame::PlaneRef;

/// Runs of boxes sampled from every frame, and for each box size in a survey after the first.
const FRAME_RUNS: usize = 128;
const SURVEY_RUNS: usize = 1024;
/// Frames are pooled into one reading until it has this many usable boxes, or this many frames.
const READING_BOXES: u32 = 3 * LEAST_BOXES;
const READING_FRAMES: u32 = 4;
/// The share of each reading in the running mean.
const SMOOTHING: f64 = 1.0 / 32.0;
/// The σ in force trails the running mean by up to this factor.
const SLACK: f64 = 1.05;
/// A factor beyond this is a change of scene.
const CUT: f64 = 1.4;
/// Frames between surveys: at least, after a false alarm, and at most. The slow beat catches a
/// change of grain that leaves the old box's spread as it was.
const LEAST_GAP: u64 = 8;
const MOST_GAP: u64 = 128;

#[derive(Default)]
pub(crate) struct NoiseTracker(Option<State>);

struct State {
    lags: Lags,
    in_force: f64,
    mean: f64,
    pool: Tally,
    pooled_frames: u32,
    frame: u64,
    next_survey: std::ops::Range<u64>,
}

impl NoiseTracker {
    /// The σ for the next frame. `plane` is the part of it that `area` bounds.
    pub fn observe(&mut self, plane: PlaneRef<'_>, area: &Area) -> f32 {
        match &mut self.0 {
            Some(state) => state.advance(plane, area),
            None => self.0 = Some(State::new(survey(plane, area, THOROUGH), 0)),
        }
        self.0.as_ref().map_or(0.0, |state| state.in_force as f32)
    }
}

impl State {
    fn new((lags, sigma): (Lags, f64), frame: u64) -> Self {
        let next_survey = frame..frame + MOST_GAP;
        Self {
            lags,
            in_force: sigma,
            mean: sigma,
            pool: Tally::default(),
            pooled_frames: 0,
            frame,
            next_survey,
        }
    }

    fn advance(&mut self, plane: PlaneRef<'_>, area: &Area) {
        self.frame += 1;
        let reading = self.read(plane, area);
        let alarm = reading.is_some_and(|sigma| far_apart(sigma, self.mean));
        if self.frame >= if alarm { self.next_survey.start } else { self.next_survey.end } {
            let (lags, sigma) = survey(plane, area, Sampling::Runs { count: SURVEY_RUNS, round: 0 });
            if far_apart(sigma, self.mean) {
                *self = Self::new((lags, sigma), self.frame);
                return;
            }
            self.next_survey = self.frame + LEAST_GAP..self.frame + MOST_GAP;
            if alarm {
                // The noise is as it was, but the old box may no longer measure it.
                self.lags = lags;
                return;
            }
        }
        if let Some(sigma) = reading.filter(|&sigma| sigma > 0.0 && self.mean > 0.0) {
            self.mean += SMOOTHING * (sigma.clamp(self.mean / CUT, self.mean * CUT) - self.mean);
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
