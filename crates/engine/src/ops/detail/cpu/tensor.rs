//! The structure tensor of the smoothed samples, a row at a time.

use fearless_simd::Simd;
use fearless_simd::prelude::*;

use super::{Smooth, inside_or};
use crate::device::ring::{Ring, Span};
use crate::device::simd::Place;
use crate::ops::detail::{FAR, SLOPE, WINDOW};

/// The true tensor is this times the one here, whose gradients are doubled and whose window's ends weigh 1.
pub(super) const UNIT: f32 = 0.25 * WINDOW[0] * WINDOW[0];

/// Each array has x², y² and xy, for the gradient (x, y).
#[derive(Default)]
pub(super) struct Tensor {
    products: [Ring<{ WINDOW.len() }>; 3],
    /// Smoothed down.
    tall: [Ring; 3],
}

impl Tensor {
    pub fn reset(&mut self, width: usize) {
        self.products.iter_mut().for_each(|ring| ring.reset(width));
        self.tall.iter_mut().for_each(|line| line.reset(width));
    }

    /// Finds the products of row `y`. Its `span` is empty if it lies beyond the grid.
    #[inline(always)]
    pub fn add_row<S: Simd>(&mut self, simd: S, smooth: &Smooth, y: isize, span: Span) {
        let [xx, yy, xy] = &mut self.products;
        let (xx, yy) = (span.cut_amid(0.0, xx.line_mut(y)), span.cut_amid(0.0, yy.line_mut(y)));
        let (xy, own) = (span.cut_amid(0.0, xy.line_mut(y)), smooth.line(y));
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
            at.store(x * x, xx);
            at.store(y * y, yy);
            at.store(x * y, xy);
        }
    }

    /// The padded lines of row `y`, smoothed down within `span`.
    #[inline(always)]
    pub fn down<S: Simd>(&mut self, simd: S, y: isize, span: Span) -> [&[f32]; 3] {
        for (products, tall) in self.products.iter().zip(&mut self.tall) {
            let mut lines = [&[][..]; WINDOW.len()];
            for (line, down) in lines.iter_mut().zip(-2..) {
                *line = span.cut(products.line(y + down), 0);
            }
            let tall = span.cut_mut(tall.line_mut(0));
            for at in Place::all(simd, span.len) {
                at.store(smoothed(at, lines), tall);
            }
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
