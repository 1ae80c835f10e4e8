//! `tv` on the CPU.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, dispatch};

use super::approximate::cpu::{ApproximateFlow, Input};
use super::flow::OFFSET;
use super::flow::cpu::Flow;
use super::{EVEN_SPREAD, MID_GREY, Settings, temporal_settings};
use crate::device::padded::PaddedPlane;
use crate::device::ring::Span;
use crate::device::simd::Place;
use crate::ops::detail::cpu::{Detail, ReadRow, Smoothed};
use crate::ops::grid::cpu::{GREY, INSIDE, gather};
use crate::ops::local_noise::cpu::{LEVEL, LocalNoise, Map, SPREAD};
use crate::ops::local_noise::{BLOCK, Prior};
use crate::ops::temporal::cpu::Temporal;
use crate::stage::{CpuStage, CpuWork, Instance, StageArgs};

#[derive(Default)]
pub(super) struct Tv {
    temporal: Temporal,
    flow: Flow,
    samples: PaddedPlane,
    noise: LocalNoise,
    map: Map<BLOCK>,
    detail: Detail<ApproximateFlow>,
}

impl Instance for Tv {}

impl CpuStage for Tv {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        self.temporal.run(args.area, temporal_settings(args), work.level, work.plane.view_mut());
        let (level, mut plane) = (work.level, work.plane.view_mut());
        let Some(settings) = Settings::of(args) else { return };
        let Some((grid, prior, detail)) = settings.grid else {
            return self.flow.run(settings.flow, level, args.area, plane);
        };
        gather(level, grid, plane.view(), args.area, &mut self.samples);
        let samples = &self.samples;
        self.noise.measure(level, samples, prior);
        let noise = self.map.fill(level, &self.noise, grid.size[0]);
        let scaling = Scaling { samples, noise, prior };
        let is_masked = args.area.mask.is_some();
        let mut finish = |read: &ReadRow<'_, ApproximateFlow>| {
            self.detail.run(
                level,
                detail,
                Smoothed { grid, samples, noise },
                read,
                args.area,
                plane.view_mut(),
            );
        };
        let scale = |y, span, f: &mut [f32]| dispatch!(level, simd => scaling.scale(simd, y, span, f));
        if let Some(steps) = settings.steps {
            // Without a mask, one row of flags serves for all and stays in the cache.
            let inside = |y| samples.line(if is_masked { y } else { 0 }, INSIDE);
            let input = Input { steps, size: grid.size, inside: &inside, read: &scale };
            return finish(&|flow, y, span, line| {
                flow.change(level, &input, y, span, line);
                dispatch!(level, simd => scaling.scale_back(simd, y, span, line));
            });
        }
        let pull = self.flow.prepare(settings.flow, level, grid.size, is_masked, &|y, f, inside| {
            scale(y, Span { start: 0, len: f.len() }, f);
            inside.into_iter().for_each(|inside| inside.copy_from_slice(samples.line(y, INSIDE)));
        });
        finish(&|_, y, span, line| match pull {
            Some(pull) => dispatch!(level, simd => {
                self.flow.last_change(simd, pull, y, span, line);
                scaling.scale_back(simd, y, span, line);
            }),
            None => line.copy_from_slice(span.cut(samples.padded(y, GREY, 0), 0)),
        });
    }
}

/// Makes the noise alike everywhere for the flow.
#[derive(Clone, Copy)]
struct Scaling<'a> {
    samples: &'a PaddedPlane,
    noise: &'a Map<BLOCK>,
    prior: Prior,
}

impl Scaling<'_> {
    /// Fills `f` with the flow's input.
    #[inline(always)]
    fn scale<S: Simd>(self, simd: S, y: usize, span: Span, f: &mut [f32]) {
        let f = &mut f[..span.len];
        let (levels, spreads) =
            (self.noise.line(y, LEVEL).within(span), self.noise.line(y, SPREAD).within(span));
        let (grey, next) =
            (span.cut(self.samples.padded(y, GREY, 0), 0), span.cut(self.samples.padded(y, GREY, 1), 0));
        for at in Place::all(simd, span.len) {
            at.prefetch(next);
            let spread = spreads.load(at).max(self.prior.least_for_detail());
            let scaled = ((at.load(grey) - levels.load(at)) / spread).mul_add(EVEN_SPREAD, MID_GREY + OFFSET);
            at.store(scaled.max(1.0 + OFFSET).min(255.0 + OFFSET), f);
        }
    }

    /// Turns what the flow added to its input into smoothed samples.
    #[inline(always)]
    fn scale_back<S: Simd>(self, simd: S, y: usize, span: Span, line: &mut [f32]) {
        let (spreads, line) = (self.noise.line(y, SPREAD).within(span), &mut line[..span.len]);
        let grey = span.cut(self.samples.padded(y, GREY, 0), 0);
        for at in Place::all(simd, span.len) {
            let unit = spreads.load(at).max(self.prior.least_for_detail()) * EVEN_SPREAD.recip();
            at.store(at.load(line).mul_add(unit, at.load(grey)), line);
        }
    }
}
