//! The structure tensor of the smoothed samples, a row at a time.

use fearless_simd::Simd;
use fearless_simd::prelude::*;

use super::{Smooth, inside_or};
use crate::device::ring::{Ring, Span};
use crate::device::simd::{Each, Place};
use crate::ops::detail::{FAR, SLOPE, WINDOW};

/// The true tensor is this times the one here, whose gradients are doubled and whose window's ends weigh 1.
pub(super) const UNIT: f32 = 0.25 * WINDOW[0] * WINDOW[0];

#[derive(Default)]
pub(super) struct Tensor {
    /// The gradient's x and y.
    gradients: [Ring<{ WINDOW.len() }>; 2],
    /// x², y² and xy, smoothed down.
    tall: [Ring; 3],
}

impl Tensor {
    pub fn reset(&mut self, width: usize) {
        self.gradients.iter_mut().for_each(|ring| ring.reset(width));
        self.tall.iter_mut().for_each(|line| line.reset(width));
    }

    /// Finds the gradients of row `y`. Its `span` is empty if it lies beyond the grid.
    #[inline(always)]
    pub fn add_row<S: Simd>(&mut self, simd: S, smooth: &Smooth, y: isize, span: Span) {
        let ([xs, ys], own) = (&mut self.gradients, smooth.line(y));
        let (xs, ys) = (span.cut_amid(0.0, xs.line_mut(y)), span.cut_amid(0.0, ys.line_mut(y)));
        let across = [span.cut(own, 1), span.cut(own, -1), span.cut(own, FAR), span.cut(own, -FAR)];
        let down = [smooth.line(y + 1), smooth.line(y - 1), smooth.line(y + FAR), smooth.line(y - FAR)];
        let down = [span.cut(down[0], 0), span.cut(down[1], 0), span.cut(down[2], 0), span.cut(down[3], 0)];
        let own = span.cut(own, 0);
        for at in Place::all(simd, span.len) {
            let (own, across, down) = (at.load(own), at.load_each(across), at.load_each(down));
            let (mut x, mut y) = (gradient::<S>(across), gradient::<S>(down));
            if x.mul_add(y, own).is_nan().any_true() {
                (x, y) = (gradient_at_edge(simd, own, across), gradient_at_edge(simd, own, down));
            }
            at.store(x, xs);
            at.store(y, ys);
        }
    }

    /// The padded lines of row `y`, smoothed down within `span`.
    #[inline(always)]
    pub fn down<S: Simd>(&mut self, simd: S, y: isize, span: Span) -> [&[f32]; 3] {
        let [xs, ys] = self.gradients.each_ref().each(
            #[inline(always)]
            |ring| {
                [-2, -1, 0, 1, 2].each(
                    #[inline(always)]
                    |down| span.cut(ring.line(y + down), 0),
                )
            },
        );
        let [xx, yy, xy] = &mut self.tall;
        let (xx, yy, xy) =
            (span.cut_mut(xx.line_mut(0)), span.cut_mut(yy.line_mut(0)), span.cut_mut(xy.line_mut(0)));
        for at in Place::all(simd, span.len) {
            let (xs, ys) = (at.load_each(xs), at.load_each(ys));
            at.store(smoothed_product::<S>(xs, xs), xx);
            at.store(smoothed_product::<S>(ys, ys), yy);
            at.store(smoothed_product::<S>(xs, ys), xy);
        }
        [self.tall[0].line(0), self.tall[1].line(0), self.tall[2].line(0)]
    }
}

/// Twice the gradient, from the samples 1 ahead, 1 behind, [`FAR`] ahead and as far behind.
#[inline(always)]
fn gradient<S: Simd>([a, b, c, d]: [S::f32s; 4]) -> S::f32s {
    (c - d).mul_add(-SLOPE / FAR as f32, a - b)
}

#[inline(always)]
fn gradient_at_edge<S: Simd>(simd: S, own: S::f32s, mut sides: [S::f32s; 4]) -> S::f32s {
    for side in &mut sides {
        *side = inside_or::<S>(*side, own);
    }
    own.is_nan().select(S::f32s::splat(simd, 0.0), gradient::<S>(sides))
}

#[inline(always)]
pub(super) fn smoothed<S: Simd>(at: Place<S>, lines: [&[f32]; WINDOW.len()]) -> S::f32s {
    let [a, b, c, d, e] = at.load_each(lines);
    (b + d).mul_add(WINDOW[1] / WINDOW[0], c.mul_add(WINDOW[2] / WINDOW[0], a + e))
}

/// As [`smoothed`], of the products.
#[inline(always)]
fn smoothed_product<S: Simd>(a: [S::f32s; WINDOW.len()], b: [S::f32s; WINDOW.len()]) -> S::f32s {
    let (ends, beside) = (a[0].mul_add(b[0], a[4] * b[4]), a[1].mul_add(b[1], a[3] * b[3]));
    beside.mul_add(WINDOW[1] / WINDOW[0], (a[2] * (WINDOW[2] / WINDOW[0])).mul_add(b[2], ends))
}
