//! The local noise on the CPU.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use itertools::izip;
use rayon::prelude::*;

use super::{BLOCK, CORNERS, EDGE, LEVEL_REACH, LIT, NOISE_REACH, PER_DIFFERENCE, Prior, blocks};
use crate::device::padded::{PaddedPlane, Row, with_scratch};
use crate::device::ring::Span;
use crate::device::simd::{Each, Place};
use crate::ops::grid::cpu::{GREY, INSIDE};

/// The channels of a [`Map`].
pub(crate) const LEVEL: usize = 0;
pub(crate) const SPREAD: usize = 1;

#[derive(Default)]
pub(crate) struct LocalNoise {
    /// For each block: its grey levels, its samples, its boxes' estimates, and their weights.
    sums: PaddedPlane,
    blocks: PaddedPlane,
}

/// The blocks' estimates for a lattice that has `STEP` places to a block.
#[derive(Default)]
pub(crate) struct Map<const STEP: usize>(PaddedPlane);

/// One row of a [`Map`]'s channel.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    above: &'a [f32],
    below: &'a [f32],
    share: f32,
}

impl LocalNoise {
    pub fn measure(&mut self, level: Level, samples: &PaddedPlane, prior: Prior) {
        let size = blocks(samples.size());
        self.sums.reshape_with_margin(size, 4, LEVEL_REACH).par_rows().with_max_len(4).for_each(|mut row| {
            with_scratch(size[0] * BLOCK, |columns| {
                dispatch!(level, simd => sum_blocks(simd, samples, prior, columns, &mut row));
            });
        });
        self.blocks.reshape(size, 2).par_rows().for_each(|mut row| {
            with_scratch(size[0] + 2 * LEVEL_REACH, |lines| {
                dispatch!(level, _simd => estimate(&self.sums, prior, lines, &mut row));
            });
        });
    }
}

impl<const STEP: usize> Map<STEP> {
    /// Interpolates across, for `width` places. [`Map::line`] does so down.
    pub fn fill(&mut self, level: Level, noise: &LocalNoise, width: usize) -> &Self {
        let [columns, rows] = noise.blocks.size();
        self.0.reshape([width, rows], 2).par_rows().for_each(|mut row| {
            with_scratch(width + 2 * STEP, |[wide]| {
                dispatch!(level, _simd => for channel in [LEVEL, SPREAD] {
                    let blocks = noise.blocks.line(row.y, channel);
                    for (gap, places) in wide.as_chunks_mut::<STEP>().0.iter_mut().enumerate() {
                        let [left, right] = [gap.saturating_sub(1), gap].each(|at| blocks[at.min(columns - 1)]);
                        *places = std::array::from_fn(|i| left + (i as f32 + 0.5) / STEP as f32 * (right - left));
                    }
                    row.line(channel)[..width].copy_from_slice(&wide[STEP / 2..][..width]);
                });
            });
        });
        self
    }

    #[inline(always)]
    pub fn line(&self, y: usize, channel: usize) -> Line<'_> {
        let (place, last) = ((y as f32 + 0.5) / STEP as f32 + 0.5, self.0.size()[1] - 1);
        let [above, below] = [(place as usize).saturating_sub(1), place as usize];
        let [above, below] = [above, below].each(|row| self.0.line(row.min(last), channel));
        Line { above, below, share: place.fract() }
    }
}

impl Line<'_> {
    #[inline(always)]
    pub fn within(self, Span { start, len }: Span) -> Self {
        Self { above: &self.above[start..][..len], below: &self.below[start..][..len], ..self }
    }

    #[inline(always)]
    pub fn load<S: Simd>(self, at: Place<S>) -> S::f32s {
        let above = at.load(self.above);
        (at.load(self.below) - above).mul_add(self.share, above)
    }
}

#[inline(always)]
fn sum_blocks<S: Simd>(
    simd: S,
    samples: &PaddedPlane,
    prior: Prior,
    columns: [&mut [f32]; 4],
    row: &mut Row<'_>,
) {
    const ABOVE: usize = -CORNERS[0][1] as usize;
    const TALL: usize = (CORNERS[3][1] - CORNERS[0][1]) as usize;
    let ([width, height], top) = (samples.size(), BLOCK * row.y);
    let span = Span::whole(width);
    let [totals, counts, estimates, weights] = columns;
    // A row beyond the grid is black, and adds nothing.
    let line = |channel, down: isize, right| {
        span.cut(samples.padded(top, channel, down.min((height - top) as isize)), right)
    };
    for (channel, sums) in [(GREY, &mut totals[..span.len]), (INSIDE, &mut counts[..span.len])] {
        let lines = numbers::<BLOCK>().each(|down| line(channel, down as isize, 0));
        for at in Place::all(simd, span.len) {
            let [a, b, c, d, e, f, g, h] = at.load_each(lines);
            at.store(((a + b) + (c + d)) + ((e + f) + (g + h)), sums);
        }
    }
    // Each pair of corners is the top of one box and the bottom of another.
    let pairs = numbers::<{ BLOCK + TALL }>().each(|down| {
        [CORNERS[0][0], CORNERS[1][0]].each(|right| line(GREY, down as isize - ABOVE as isize, right))
    });
    for at in Place::all(simd, span.len) {
        let sides = pairs.each(
            #[inline(always)]
            |[left, right]| (at.load(left) - at.load(right), at.load(left).min(at.load(right)).min(LIT)),
        );
        let [mut estimate, mut weight] = [S::f32s::splat(simd, 0.0); 2];
        for (&(upper, upper_lit), &(lower, lower_lit)) in sides.iter().zip(&sides[TALL..]) {
            let lit = upper_lit.min(lower_lit);
            estimate = lit.mul_add((upper - lower).abs().min(EDGE / PER_DIFFERENCE * prior.spread), estimate);
            weight += lit;
        }
        at.store(estimate * (PER_DIFFERENCE / LIT), &mut estimates[..span.len]);
        at.store(weight / LIT, &mut weights[..span.len]);
    }
    for (channel, columns) in [totals, counts, estimates, weights].into_iter().enumerate() {
        for (sum, [a, b, c, d, e, f, g, h]) in
            row.line(channel).iter_mut().zip(columns.as_chunks::<BLOCK>().0)
        {
            *sum = ((a + e) + (c + g)) + ((b + f) + (d + h));
        }
    }
}

#[inline(always)]
fn numbers<const N: usize>() -> [usize; N] {
    std::array::from_fn(|number| number)
}

#[inline(always)]
fn estimate(
    sums: &PaddedPlane,
    prior: Prior,
    [tall, mut a, mut b, mut c, mut d]: [&mut [f32]; 5],
    row: &mut Row<'_>,
) {
    let width = sums.size()[0];
    for (channel, around) in [&mut a, &mut b, &mut c, &mut d].into_iter().enumerate() {
        let reach = if channel < 2 { LEVEL_REACH } else { NOISE_REACH };
        let weights = (0..2 * reach + 1).map(|at| (at, (reach + 1 - at.abs_diff(reach)) as f32));
        let (tall, around) = (&mut tall[..width + 2 * reach], &mut around[..width]);
        tall.fill(0.0);
        for (at, weight) in weights.clone() {
            let line = sums.onward(row.y, channel, [-(reach as isize), at as isize - reach as isize]);
            tall.iter_mut().zip(line).for_each(|(sum, value)| *sum += weight * value);
        }
        around.fill(0.0);
        for (at, weight) in weights {
            around.iter_mut().zip(&tall[at..]).for_each(|(sum, value)| *sum += weight * value);
        }
    }
    let [levels, spreads] = row.lines(LEVEL);
    for (level, spread, total, count, estimates, weights) in
        izip!(&mut levels[..width], spreads, &*a, &*b, &*c, &*d)
    {
        (*level, *spread) = (total / count.max(1.0), prior.updated(*estimates, *weights));
    }
}
