//! The definition of the local noise.

use super::{BLOCK, CORNERS, EDGE, LEVEL_REACH, LIT, NOISE_REACH, PER_DIFFERENCE, Prior, blocks};
use crate::ops::window::reference::{Samples, square};

/// For each block.
pub(crate) struct LocalNoise {
    pub level: Samples,
    pub spread: Samples,
}

impl LocalNoise {
    pub fn of(samples: &Samples, prior: Prior) -> Self {
        const SIDE: isize = BLOCK as isize;
        let size = blocks(samples.size);
        let corners = |x, y| CORNERS.map(|[dx, dy]| samples.at(x + dx, y + dy).unwrap_or(0.0));
        let lit = |x, y| corners(x, y).into_iter().fold(LIT, f32::min) / LIT;
        let estimate = |x, y| {
            let [a, b, c, d] = corners(x, y);
            lit(x, y) * (PER_DIFFERENCE * (a - b - c + d).abs()).min(EDGE * prior.spread)
        };
        let around = |value: &dyn Fn(isize, isize) -> Option<f32>, reach: usize| {
            let values = Samples::from_fn(samples.size, value);
            let sums =
                Samples::from_fn(size, |x, y| Some(values.within(x * SIDE, y * SIDE, [SIDE; 2]).sum()));
            let weight = |by: isize| (reach + 1 - by.unsigned_abs()) as f32;
            Samples::from_fn(size, |x, y| {
                let term = |(dx, dy)| Some(weight(dx) * weight(dy) * sums.at(x + dx, y + dy)?);
                Some(square(reach).filter_map(term).sum())
            })
        };
        let total = around(&|x, y| samples.at(x, y), LEVEL_REACH);
        let count = around(&|x, y| samples.at(x, y).and(Some(1.0)), LEVEL_REACH);
        let estimates = around(&|x, y| Some(estimate(x, y)), NOISE_REACH);
        let weights = around(&|x, y| Some(lit(x, y)), NOISE_REACH);
        Self {
            level: Samples::from_fn(size, |x, y| Some(total.at(x, y)? / count.at(x, y)?.max(1.0))),
            spread: Samples::from_fn(size, |x, y| {
                Some(prior.updated(estimates.at(x, y)?, weights.at(x, y)?))
            }),
        }
    }
}
