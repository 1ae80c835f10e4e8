//! The change of one row of samples, from its structure tensor.
//!
//! The work is cut into short loops. In one long loop, the roots and divisions wait for each other for
//! longer than the processor can look ahead.

use fearless_simd::Simd;
use fearless_simd::prelude::*;

use super::inside_or;
use super::tensor::{UNIT, smoothed};
use crate::device::ring::{Ring, Span};
use crate::device::simd::Place;
use crate::ops::detail::{ALIGNED, STRONG, Settings, WEAK};
use crate::ops::local_noise::cpu::Line;

/// The padded lines of a row, with the one above it and the one below.
#[derive(Clone, Copy)]
pub(super) struct Around<'a> {
    pub span: Span,
    pub removed: [&'a [f32]; 3],
    pub smooth: [&'a [f32]; 3],
}

#[derive(Default)]
pub(super) struct Weights {
    /// How far each sample counts as detail, from 0 to 1.
    detail: Ring,
    /// The tensor's energy, and the part of it that has one direction.
    energy: Ring,
    aligned: Ring,
    /// That part, times the cosine of twice its angle and half the sine.
    cosine: Ring,
    sine: Ring,
    /// Turns the second derivatives, weighted by those three, into the step that sharpens.
    gain: Ring,
    /// What the smoothing took away, summed down.
    removed: Ring,
}

impl Weights {
    pub fn reset(&mut self, width: usize) {
        let Self { detail, energy, aligned, cosine, sine, gain, removed } = self;
        [detail, energy, aligned, cosine, sine, gain, removed].into_iter().for_each(|line| line.reset(width));
    }

    /// `tensor` has yet to be smoothed across.
    #[inline(always)]
    pub fn find<S: Simd>(
        &mut self,
        simd: S,
        settings: Settings,
        span: Span,
        tensor: [&[f32]; 3],
        spread: Line<'_>,
    ) {
        let (energies, aligneds) =
            (span.cut_mut(self.energy.line_mut(0)), span.cut_mut(self.aligned.line_mut(0)));
        let (cosines, sines) = (span.cut_mut(self.cosine.line_mut(0)), span.cut_mut(self.sine.line_mut(0)));
        let (xx, yy, xy) = (across(span, tensor[0]), across(span, tensor[1]), across(span, tensor[2]));
        for at in Place::all(simd, span.len) {
            let (xx, yy, xy) = (smoothed(at, xx), smoothed(at, yy), smoothed(at, xy));
            let (cosine, sine) = (xx - yy, xy + xy);
            at.store(xx + yy, energies);
            at.store(cosine.mul_add(cosine, sine * sine).sqrt(), aligneds);
            at.store(cosine, cosines);
            at.store(xy, sines);
        }

        let (details, gains) = (span.cut_mut(self.detail.line_mut(0)), span.cut_mut(self.gain.line_mut(0)));
        let per_strength = (STRONG[1] - STRONG[0]).recip();
        for at in Place::all(simd, span.len) {
            let (energy, aligned) = (at.load(energies), at.load(aligneds));
            let spread = spread.load(at).max(settings.least_spread);
            let strength = (aligned - energy).mul_add(ALIGNED, energy).sqrt() / spread;
            let detail = strength.mul_add(UNIT.sqrt() * per_strength, -STRONG[0] * per_strength);
            at.store(detail.max(0.0).min(1.0), details);
            let damped = (spread * spread).mul_add(WEAK * WEAK / UNIT, energy);
            at.store(aligned * (-0.5 * settings.sharpen) / (damped * damped).max(f32::MIN_POSITIVE), gains);
        }
    }

    /// Fills two padded lines with what is added, and the share that is replaced. `wide` holds the span and
    /// the samples next to it.
    #[inline(always)]
    pub fn change<S: Simd>(
        &mut self,
        simd: S,
        settings: Settings,
        around: Around<'_>,
        wide: Span,
        [added, replaced]: [&mut [f32]; 2],
    ) {
        let span = around.span;
        let (added, replaced) = (span.cut_amid(0.0, added), span.cut_amid(0.0, replaced));
        if settings.sharpen > 0.0 {
            self.sharpen(simd, around, added);
        } else {
            added.fill(0.0);
        }
        if settings.restore > 0.0 {
            let (rows, sums) = (column(wide, around.removed, 0), wide.cut_mut(self.removed.line_mut(0)));
            for at in Place::all(simd, wide.len) {
                let [above, own, below] = at.load_each(rows);
                at.store(own.mul_add(2.0, above + below), sums);
            }
        }

        let removed = self.removed.line(0);
        let removed = [span.cut(removed, -1), span.cut(removed, 0), span.cut(removed, 1)];
        let (smooth, details) = (span.cut(around.smooth[1], 0), span.cut(self.detail.line(0), 0));
        let zero = S::f32s::splat(simd, 0.0);
        for at in Place::all(simd, span.len) {
            let ([left, own, right], detail, smooth) =
                (at.load_each(removed), at.load(details), at.load(smooth));
            let restored = (own.mul_add(2.0, left + right) * detail).mul_add(settings.restore / 16.0, smooth);
            let (share, is_outside) =
                (detail.mul_add(-settings.extra, 1.0 - settings.texture), smooth.is_nan());
            at.store(is_outside.select(zero, share.mul_add(restored, at.load(added))), added);
            at.store(is_outside.select(zero, share), replaced);
        }
    }

    #[inline(always)]
    fn sharpen<S: Simd>(&self, simd: S, Around { span, smooth, .. }: Around<'_>, steeper: &mut [f32]) {
        let ([a, left, c], [up, own, down]) = (column(span, smooth, -1), column(span, smooth, 0));
        let [b, right, d] = column(span, smooth, 1);
        let (aligned, gain) = (span.cut(self.aligned.line(0), 0), span.cut(self.gain.line(0), 0));
        let (cosine, sine) = (span.cut(self.cosine.line(0), 0), span.cut(self.sine.line(0), 0));
        let lines = [left, right, up, down, a, b, c, d];
        for at in Place::all(simd, span.len) {
            let own = at.load(own);
            let mut shape = Shape::<S>::of(own, at.load_each(lines));
            if (shape.sum + shape.mixed).is_nan().any_true() {
                let mut others = at.load_each(lines);
                for other in &mut others {
                    *other = inside_or::<S>(*other, own);
                }
                shape = Shape::of(own, others);
            }
            let turned = at.load(cosine).mul_add(shape.difference, at.load(sine) * shape.mixed);
            let bend = at.load(aligned).mul_add(shape.sum, turned);
            at.store((bend * at.load(gain)).max(shape.low).min(shape.high), steeper);
        }
    }
}

/// What the 8 samples around one say of it.
struct Shape<S: Simd> {
    /// Of the second derivatives across and down.
    sum: S::f32s,
    difference: S::f32s,
    /// Four times the mixed one.
    mixed: S::f32s,
    /// How far it can move before it passes them all.
    low: S::f32s,
    high: S::f32s,
}

impl<S: Simd> Shape<S> {
    #[inline(always)]
    fn of(own: S::f32s, [left, right, up, down, a, b, c, d]: [S::f32s; 8]) -> Self {
        let (across, along) = (left + right, up + down);
        Self {
            sum: own.mul_add(-4.0, across + along),
            difference: across - along,
            mixed: (a + d) - (b + c),
            low: left.min(right).min(up.min(down)).min(a.min(d).min(b.min(c)).min(own)) - own,
            high: left.max(right).max(up.max(down)).max(a.max(d).max(b.max(c)).max(own)) - own,
        }
    }
}

#[inline(always)]
fn across(span: Span, line: &[f32]) -> [&[f32]; 5] {
    [span.cut(line, -2), span.cut(line, -1), span.cut(line, 0), span.cut(line, 1), span.cut(line, 2)]
}

#[inline(always)]
fn column(span: Span, [above, own, below]: [&[f32]; 3], shift: isize) -> [&[f32]; 3] {
    [span.cut(above, shift), span.cut(own, shift), span.cut(below, shift)]
}
