//! From samples to the network's cells, and from its result back to samples.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use crate::device::padded::{PaddedPlane, Row};
use crate::device::simd::{Each, Place, load, store};
use crate::ops::grid::cpu::{GREY, INSIDE};
use crate::ops::local_noise::cpu::{LEVEL, LocalNoise, Map, SPREAD};
use crate::stages::speckle::network::{BRIGHT, FURTHEST, INPUTS, STEP};
use crate::stages::speckle::{Settings, network};

/// A cell's range is kept as its highest level, and as this less its lowest. Then the zeros
/// outside the region never win a maximum.
const WHITE: f32 = 255.0;

#[derive(Default)]
pub(super) struct Cells {
    noise: Map<STEP>,
    features: PaddedPlane,
    ranges: PaddedPlane,
}

impl Cells {
    pub fn features(
        &mut self,
        level: Level,
        settings: Settings,
        samples: &PaddedPlane,
        noise: &LocalNoise,
    ) -> &PaddedPlane {
        let size = network::cells(settings.grid);
        let noise = self.noise.fill(level, noise, size[0]);
        let rows =
            self.features.reshape(size, INPUTS).par_rows().zip(self.ranges.reshape(size, 2).par_rows());
        rows.for_each(|(mut features, mut ranges)| {
            dispatch!(level, simd => describe(simd, settings.prior.spread, samples, noise, &mut features, &mut ranges));
        });
        &self.features
    }

    /// Adds the network's `corrections` to the samples that the features were made of.
    pub fn correct(
        &self,
        level: Level,
        settings: Settings,
        samples: &PaddedPlane,
        corrections: &PaddedPlane,
        smooth: &mut PaddedPlane,
    ) {
        smooth.reshape(samples.size(), 1).par_rows().for_each(|mut row| {
            dispatch!(level, simd => correct(simd, settings.gain, [samples, corrections, &self.ranges], &mut row));
        });
    }
}

#[inline(always)]
fn describe<S: Simd>(
    simd: S,
    spread: f32,
    samples: &PaddedPlane,
    noise: &Map<STEP>,
    features: &mut Row<'_>,
    ranges: &mut Row<'_>,
) {
    let (y, lanes, zero) = (features.y, S::f32s::LEN, S::f32s::splat(simd, 0.0));
    let (features, [highs, lows]) = (features.lines::<INPUTS>(0), ranges.lines(0));
    // Cells beyond the samples are written too, since a larger grid may have left values in them.
    let [width, height] = samples.size();
    let vectors = if 2 * y < height { width.div_ceil(2 * lanes) } else { 0 };
    let (levels, spreads) = (noise.line(y, LEVEL), noise.line(y, SPREAD));

    for i in 0..highs.len() / lanes {
        let (mut values, mut high, mut low) = ([zero; INPUTS], zero, zero);
        if i < vectors {
            let at = Place::new(simd, i);
            let (surroundings, local) = (levels.load(at), spreads.load(at) * (4.0 * spread).recip());
            for down in 0..2 {
                let [grey, inside] =
                    [GREY, INSIDE].each(|channel| samples.onward(2 * y + down, channel, [0, 0]));
                let greys = load(simd, grey, 2 * i).deinterleave(load(simd, grey, 2 * i + 1));
                let insides = load(simd, inside, 2 * i).deinterleave(load(simd, inside, 2 * i + 1));
                for (right, grey, inside) in [(0, greys.0, insides.0), (1, greys.1, insides.1)] {
                    values[2 * down + right] =
                        ((grey - surroundings) * spread.recip()).max(-FURTHEST).min(FURTHEST) * inside;
                    values[5] += local * inside;
                    values[4] += (grey * spread.recip()).min(BRIGHT).mul_add(0.1, 0.125) * inside;
                    (high, low) = (high.max(grey), low.max(inside.mul_sub(WHITE, grey)));
                }
            }
        }
        for channel in 0..INPUTS {
            store::<S>(values[channel], features[channel], i);
        }
        store::<S>(high, highs, i);
        store::<S>(low, lows, i);
    }
}

#[inline(always)]
fn correct<S: Simd>(
    simd: S,
    gain: f32,
    [samples, corrections, ranges]: [&PaddedPlane; 3],
    row: &mut Row<'_>,
) {
    let (y, first) = (row.y / 2, row.y % 2 * 2);
    let [grey, inside] = [GREY, INSIDE].each(|channel| samples.line(row.y, channel));
    let around = [0, 1].each(|channel| [-1, 0, 1].each(|down| ranges.onward(y, channel, [-1, down])));
    let target = row.line(GREY);
    let vectors = samples.size()[0].div_ceil(S::f32s::LEN);
    for i in 0..vectors.div_ceil(2) {
        let mut limits = [S::f32s::splat(simd, 0.0); 2];
        for channel in 0..2 {
            for line in around[channel] {
                let line = &line[i * S::f32s::LEN..][..S::f32s::LEN + 2];
                let most = load(simd, line, 0).max(load(simd, &line[1..], 0)).max(load(simd, &line[2..], 0));
                limits[channel] = limits[channel].max(most);
            }
        }
        let (high, low) = (limits[0], -limits[1] + WHITE);
        let (high, low) = (high + (high - low), low - (high - low));
        let (left, right) =
            (load(simd, corrections.line(y, first), i), load(simd, corrections.line(y, first + 1), i));
        let halves = [
            (2 * i, left.zip_low(right), low.zip_low(low), high.zip_low(high)),
            (2 * i + 1, left.zip_high(right), low.zip_high(low), high.zip_high(high)),
        ];
        for (at, correction, low, high) in halves {
            if at < vectors {
                let level = correction.mul_add(gain, load(simd, grey, at)).max(low).min(high);
                store::<S>(level * load(simd, inside, at), target, at);
            }
        }
    }
}
