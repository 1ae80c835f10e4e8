//! A blind estimate of the noise in one frame.
//!
//! The mixed difference a - b - c + d over the corners of a box cancels flat areas, ramps and
//! straight edges, so its median measures noise. Speckle is correlated over its grain, so the box
//! grows until the measure levels off.

pub(crate) mod cuda;
mod tally;

use std::convert::Infallible;

use rayon::prelude::*;

pub(super) use self::tally::{Sampling, Tally};
use super::Area;
use crate::frame::PlaneRef;

/// Boxes that touch background or burnt-in text are skipped.
const BLACK: u8 = 4;
const WHITE: u8 = 250;
const LAGS: [usize; 6] = [1, 2, 4, 8, 16, 32];
/// With fewer usable boxes than either of these, the frame counts as free of noise.
const LEAST_SHARE: f64 = 0.02;
pub(super) const LEAST_BOXES: u32 = 64;
/// Spreads below this are mostly 8-bit rounding.
const ROUNDING: f64 = 2.0;
/// Doubling the lag adds less than this factor once the noise has decorrelated.
const PLATEAU: f64 = 1.15;

/// How strong the noise is, and how coarse.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Noise {
    /// The σ of the model f = u + √u·g.
    pub sigma: f32,
    /// The standard deviation, in grey levels.
    pub spread: f32,
    /// The distance in pixels over which it is correlated, across and down. 1 for white noise.
    pub grain: [f32; 2],
}

/// A box's size in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Lags {
    pub down: usize,
    pub across: usize,
}

impl Lags {
    /// The box whose corners hold independent noise of this grain.
    pub fn beyond(grain: [f32; 2]) -> Self {
        let white = grain.iter().all(|&grain| grain < 1.1);
        let [across, down] = grain.map(|grain| if white { 1 } else { (2.0 * grain + 0.5) as usize });
        Self { down, across }
    }
}

/// What boxes of one size show. Mirrors `Reading` in `kernels/noise.cu`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Reading {
    spread: f64,
    sigma: f64,
}

impl Reading {
    fn noise(self, grain: [f32; 2]) -> Noise {
        Noise { sigma: self.sigma as f32, spread: self.spread as f32, grain }
    }
}

/// The lag at which the spread first reaches 3/4 of its first plateau.
fn grain(spreads: [f64; LAGS.len()]) -> f64 {
    let flat = (1..LAGS.len()).find(|&i| ROUNDING < spreads[i] && spreads[i] < PLATEAU * spreads[i - 1]);
    let target = 0.75 * spreads[..=flat.unwrap_or(LAGS.len() - 1)].iter().copied().fold(0.0, f64::max);
    match spreads.iter().position(|&spread| spread >= target) {
        None | Some(0) => 1.0,
        Some(k) => LAGS[k - 1] as f64 * ((target - spreads[k - 1]) / (spreads[k] - spreads[k - 1])).exp2(),
    }
}

/// Finds the grain, and then the noise's strength. Inside a pool, it uses the pool's threads.
pub(super) fn estimate(plane: PlaneRef<'_>, area: &Area, sampling: Sampling) -> Noise {
    let spread = |&lags: &Lags| Tally::of_differences(plane, area, lags, sampling).reading();
    let Ok(grains) = grains(1, [plane.width(), plane.height()], |boxes| {
        Ok::<_, Infallible>(match rayon::current_thread_index() {
            Some(_) => boxes.par_iter().map(spread).collect(),
            None => boxes.iter().map(spread).collect(),
        })
    });
    let mut tally = Tally::default();
    tally.add(plane, area, Lags::beyond(grains[0]), sampling);
    tally.noise(grains[0])
}

/// As [`estimate`], for `count` pictures of one size. `measure` is given equally many boxes for each
/// picture, one picture after another.
fn estimate_each<E>(
    count: usize,
    size: [usize; 2],
    mut measure: impl FnMut(&[Lags]) -> Result<Vec<Reading>, E>,
) -> Result<Vec<Noise>, E> {
    let grains = grains(count, size, &mut measure)?;
    let last = measure(&Vec::from_iter(grains.iter().copied().map(Lags::beyond)))?;
    Ok(last.into_iter().zip(grains).map(|(reading, grain)| reading.noise(grain)).collect())
}

/// The first part of [`estimate_each`]. It reads only the spreads.
fn grains<E>(
    count: usize,
    size: [usize; 2],
    mut measure: impl FnMut(&[Lags]) -> Result<Vec<Reading>, E>,
) -> Result<Vec<[f32; 2]>, E> {
    let boxes = |first: Reading| {
        // Enlarged pictures need a wider box.
        let other = if first.spread > ROUNDING { 2 } else { 8 };
        [LAGS.map(|down| Lags { down, across: other }), LAGS.map(|across| Lags { down: other, across })]
            .into_iter()
            .flatten()
    };
    // A picture that is already smooth has no plateau; uncapped, anatomy would pass for noise.
    let largest = (size[0].max(size[1]) as f64 / 120.0).max(4.5);
    let grains = |readings: &[Reading]| {
        let [tall, wide] =
            [0, LAGS.len()].map(|first| grain(std::array::from_fn(|lag| readings[first + lag].spread)));
        [wide.min(largest) as f32, tall.min(largest / 2.0) as f32]
    };
    let first = measure(&vec![Lags { down: 2, across: 2 }; count])?;
    let all = measure(&Vec::from_iter(first.into_iter().flat_map(boxes)))?;
    Ok(all.chunks(2 * LAGS.len()).map(grains).collect())
}

/// Dense enough to be within about 1% of looking at every box. Mirrored in `kernels/noise.cu`.
pub(super) const THOROUGH: Sampling = Sampling::Rows(160_000);
