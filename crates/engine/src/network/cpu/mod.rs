//! A network on the CPU.

mod convolve;

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use self::convolve::convolve;
use super::{Network, Source};
use crate::device::padded::{PaddedPlane, Row, with_scratch};
use crate::device::simd::{WIDEST, load, store};

/// The memory that a network runs in.
#[derive(Default)]
pub(crate) struct Layers {
    result: PaddedPlane,
    /// A layer's memory goes on to a later one, since fresh pages cost more than a small network does.
    spare: Vec<PaddedPlane>,
}

impl Layers {
    /// Returns the last layer's result. Call it inside a pool; the number of threads changes no bit.
    pub fn run(&mut self, level: Level, network: &Network, features: &PaddedPlane) -> &PaddedPlane {
        let (mut last, mut skips) = (None::<PaddedPlane>, Vec::new());
        self.spare.extend(Some(std::mem::take(&mut self.result)).filter(|padded| padded.capacity() > 0));
        for layer in &network.layers {
            let size = layer.size(features.size());
            let input = last.map(|last| match layer.source {
                Source::Same => last,
                Source::Halved => {
                    let mut halved = self.take(size, layer.inputs);
                    (halved.par_rows()).for_each(
                        |mut row| dispatch!(level, simd => halve(simd, &last, layer.inputs, &mut row)),
                    );
                    skips.push(last);
                    halved
                }
                Source::Doubled(_) => {
                    let mut skip = skips.pop().expect("the way up mirrors the way down");
                    skip.par_rows().for_each(|mut row| {
                        with_scratch(size[0] / 2 + 2 * WIDEST, |[line]| {
                            dispatch!(level, simd => add_doubled(simd, &last, layer.inputs, line, &mut row));
                        });
                    });
                    self.spare.push(last);
                    skip
                }
            });
            let mut output = self.take(size, layer.outputs);
            convolve(level, layer, input.as_ref().unwrap_or(features), &mut output);
            self.spare.extend(input);
            last = Some(output);
        }
        self.result = last.unwrap_or_default();
        &self.result
    }

    /// The smallest spare padded plane that is large enough, or else the largest.
    fn take(&mut self, size: [usize; 2], channels: usize) -> PaddedPlane {
        self.spare.sort_by_key(PaddedPlane::capacity);
        let too_small =
            self.spare.partition_point(|padded| padded.capacity() < PaddedPlane::room_for(size, channels));
        let found =
            if too_small < self.spare.len() { Some(self.spare.remove(too_small)) } else { self.spare.pop() };
        let mut padded = found.unwrap_or_default();
        padded.recast(size, channels);
        padded
    }
}

#[inline(always)]
fn halve<S: Simd>(simd: S, fine: &PaddedPlane, channels: usize, row: &mut Row<'_>) {
    let (y, vectors) = (2 * row.y, (fine.size()[0] / 2).div_ceil(S::f32s::LEN));
    for channel in 0..channels {
        let (top, bottom) = (fine.onward(y, channel, [0, 0]), fine.onward(y, channel, [0, 1]));
        let target = row.line(channel);
        for i in 0..vectors {
            let left = load(simd, top, 2 * i) + load(simd, bottom, 2 * i);
            let right = load(simd, top, 2 * i + 1) + load(simd, bottom, 2 * i + 1);
            store::<S>((left.unzip_low(right) + left.unzip_high(right)) * 0.25, target, i);
        }
    }
}

#[inline(always)]
fn add_doubled<S: Simd>(simd: S, coarse: &PaddedPlane, channels: usize, line: &mut [f32], row: &mut Row<'_>) {
    let ([width, height], own) = (coarse.size(), row.y / 2);
    let other = if row.y.is_multiple_of(2) { own.saturating_sub(1) } else { (own + 1).min(height - 1) };
    for channel in 0..channels {
        let (own, other) = (coarse.line(own, channel), coarse.line(other, channel));
        for i in 0..width.div_ceil(S::f32s::LEN) {
            store::<S>(
                load(simd, own, i).mul_add(3.0, load(simd, other, i)) * (1.0 / 16.0),
                &mut line[1..],
                i,
            );
        }
        (line[0], line[width + 1]) = (line[1], line[width]);
        let target = row.line(channel);
        let vectors = target.len() / S::f32s::LEN;
        for i in 0..vectors.div_ceil(2) {
            let centre = load(simd, &line[1..], i);
            let (left, right) =
                (centre.mul_add(3.0, load(simd, line, i)), centre.mul_add(3.0, load(simd, &line[2..], i)));
            store::<S>(load(simd, target, 2 * i) + left.zip_low(right), target, 2 * i);
            if 2 * i + 1 < vectors {
                store::<S>(load(simd, target, 2 * i + 1) + left.zip_high(right), target, 2 * i + 1);
            }
        }
    }
}
