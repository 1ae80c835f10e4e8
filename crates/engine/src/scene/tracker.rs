//! Follows the noise through a video: steady within a scene, and quick after a cut.
//!
//! A frame-by-frame estimate wanders, and the picture would pump with it. So a full estimate fixes the
//! box size, each frame adds a small sample at that size, and the σ in force moves only when the
//! running mean has clearly left it. Only an abrupt change, confirmed on a larger sample, makes it
//! jump. It all depends on the frames and their order alone, never on timing.

use super::Area;
use super::noise::{LEAST_BOXES, Lags, Noise, Sampling, THOROUGH, Tally, estimate};
use crate::frame::{PlaneRef, Rect};

/// Runs of boxes sampled from every frame, and for each box size in a full estimate after the first.
const FRAME_RUNS: usize = 48;
const FULL_RUNS: usize = 512;
/// Frames are pooled into one reading until it has this many usable boxes, or this many frames.
const READING_BOXES: u32 = 5 * LEAST_BOXES;
const READING_FRAMES: u32 = 6;
/// The share of each reading in the running mean, and in the recent one.
const SLOW: f32 = 1.0 / 32.0;
const FAST: f32 = 1.0 / 4.0;
/// The σ in force trails the running mean by up to this factor.
const SLACK: f32 = 1.05;
/// A factor beyond this is a change of scene.
const CUT: f32 = 1.5;
/// The grain in force stays until a full estimate differs from it by this factor. Stages lay their grids
/// by it, and a grid that moves makes the picture shimmer.
const REGRID: f32 = 1.3;
/// Frames between full estimates when nothing calls for one. They catch a change of grain that leaves
/// the old box's spread as it was.
const FULL_GAP: u64 = 256;

#[derive(Default)]
pub(crate) struct NoiseTracker(Option<State>);

#[derive(Clone)]
struct State {
    grain: [f32; 2],
    /// Sigma, and the spread.
    measures: [Measure; 2],
    pool: Tally,
    pooled_frames: u32,
    /// Frames since the scene began.
    frame: u64,
}

#[derive(Clone, Copy)]
struct Measure {
    in_force: f32,
    mean: f32,
    recent: f32,
}

impl Measure {
    fn follow(&mut self, reading: f32) {
        self.recent += FAST * (reading - self.recent);
        self.mean += SLOW * (reading.clamp(self.mean / CUT, self.mean * CUT) - self.mean);
        self.in_force = self.in_force.clamp(self.mean / SLACK, self.mean * SLACK);
    }
}

impl NoiseTracker {
    pub fn is_new(&self) -> bool {
        self.0.is_none()
    }

    /// The noise for the next frame. `plane` is the part of it that `area` bounds.
    pub fn observe(&mut self, plane: PlaneRef<'_>, area: &Area) -> Noise {
        let state = match &mut self.0 {
            Some(state) => state.advance(plane, area),
            none => none.insert(State::new(estimate(plane, area, THOROUGH))),
        };
        state.noise()
    }

    /// The pixels of the next frame that are read in any case.
    pub fn runs(&self, area: &Area) -> Vec<Rect> {
        let runs = |state: &State| {
            Sampling::Runs { count: FRAME_RUNS, round: state.frame + 1 }.runs(area, Lags::beyond(state.grain))
        };
        self.0.as_ref().map(runs).unwrap_or_default()
    }

    /// As [`NoiseTracker::observe`], unless that would read more than [`NoiseTracker::runs`] of this frame.
    pub fn observe_runs(&mut self, plane: PlaneRef<'_>, area: &Area) -> Option<Noise> {
        let mut state = self.0.clone()?;
        let reading = state.read(plane, area);
        if state.is_cut(reading) || state.frame.is_multiple_of(FULL_GAP) {
            return None;
        }
        state.follow(reading);
        Some(self.0.insert(state).noise())
    }
}

impl State {
    fn new(noise: Noise) -> Self {
        let measure = |value| Measure { in_force: value, mean: value, recent: value };
        Self {
            grain: noise.grain,
            measures: [noise.sigma, noise.spread].map(measure),
            pool: Tally::default(),
            pooled_frames: 0,
            frame: 0,
        }
    }

    fn advance(&mut self, plane: PlaneRef<'_>, area: &Area) -> &mut Self {
        const LARGER: Sampling = Sampling::Runs { count: FULL_RUNS, round: 0 };
        let sigma = self.measures[0];
        let mut reading = self.read(plane, area);
        if self.is_cut(reading) {
            let mut tally = Tally::default();
            tally.add(plane, area, Lags::beyond(self.grain), LARGER);
            reading = Some(tally.noise(self.grain));
        }
        let cut = self.is_cut(reading);
        if cut || self.frame.is_multiple_of(FULL_GAP) {
            let found = estimate(plane, area, LARGER);
            let differs = apart(found.sigma, sigma.mean, CUT);
            let regrid = found.sigma > 0.0 && (0..2).any(|i| apart(found.grain[i], self.grain[i], REGRID));
            if differs && (cut || sigma.mean == 0.0) {
                *self = Self::new(found);
            } else if differs || cut || regrid {
                // The old box no longer measures the noise. The means glide to what the new one shows.
                self.grain = found.grain;
                (self.measures[0].recent, self.measures[1].recent) = (found.sigma, found.spread);
                (self.pool, self.pooled_frames) = Default::default();
            }
        } else {
            self.follow(reading);
        }
        self
    }

    fn follow(&mut self, reading: Option<Noise>) {
        if let Some(noise) = reading {
            self.measures[0].follow(noise.sigma);
            self.measures[1].follow(noise.spread);
        }
    }

    fn noise(&self) -> Noise {
        let [sigma, spread] = self.measures.map(|measure| measure.in_force);
        Noise { sigma, spread, grain: self.grain }
    }

    fn is_cut(&self, reading: Option<Noise>) -> bool {
        reading.is_some_and(|noise| apart(noise.sigma, self.measures[0].recent, CUT))
    }

    /// Takes the next frame.
    fn read(&mut self, plane: PlaneRef<'_>, area: &Area) -> Option<Noise> {
        self.frame += 1;
        let runs = Sampling::Runs { count: FRAME_RUNS, round: self.frame };
        self.pool.add(plane, area, Lags::beyond(self.grain), runs);
        self.pooled_frames += 1;
        if self.pool.usable() < READING_BOXES && self.pooled_frames < READING_FRAMES {
            return None;
        }
        self.pooled_frames = 0;
        Some(std::mem::take(&mut self.pool).noise(self.grain))
    }
}

fn apart(a: f32, b: f32, factor: f32) -> bool {
    a.max(b) > factor * a.min(b)
}
