//! The vectorised arithmetic of the flow, one row at a time.
//!
//! A row is [`PAD`] floats, then the pixels in whole vectors, then [`PAD`] more. The loops know
//! nothing of borders: the caller repeats a border pixel beyond it, which makes the flux zero.
//!
//! Code gets its instruction set by being inlined into the dispatched function. Closures and
//! iterator adapters may not be, so no vector passes through one.

use fearless_simd::Simd;
use fearless_simd::prelude::*;

use super::{OFFSET, Scheme};
use crate::device::ring::Span;
use crate::device::simd::{Place, WIDEST, rough_over_root, rough_reciprocal};

pub(super) const PAD: usize = WIDEST;

/// The middle row, and the same row moved onto its neighbours: left, right, up, down.
#[inline(always)]
fn cross([above, row, below]: [&[f32]; 3], span: Span) -> [&[f32]; 5] {
    [span.cut(row, 0), span.cut(row, -1), span.cut(row, 1), span.cut(above, 0), span.cut(below, 0)]
}

/// A frame's constants, as the loops use them.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub dt: f32,
    delta: f32,
    /// Whether to take true roots. The processor's estimates round 1 to 3 pixels in 10,000 the other
    /// way, where 20 may. In a small plane chance alone could pass that share, and time matters little.
    pub exact: bool,
}

impl Pace {
    pub fn new(scheme: Scheme, pixels: usize) -> Self {
        Self { dt: scheme.dt as f32, delta: scheme.delta as f32, exact: pixels < 8192 }
    }
}

/// along / √(along² + minmod(p, q)² + delta).
///
/// Of two floats with one sign, the smaller in magnitude has the smaller bits, read as signed or not.
/// Where the signs differ, the two readings pick one each, and their product is negative. Integer
/// operations have ports to spare, and order positive floats too.
#[inline(always)]
fn flux<S: Simd>(
    simd: S,
    along: S::f32s,
    p: S::f32s,
    q: S::f32s,
    Pace { delta, exact, .. }: Pace,
) -> S::f32s {
    let unsigned = S::f32s::from_bits(p.to_bits().min(q.to_bits()));
    let signed = p.bitcast::<S::i32s>().min(q.bitcast::<S::i32s>()).bitcast::<S::f32s>();
    let least = along.mul_add(along, delta);
    let norm = unsigned
        .mul_add(signed, least)
        .bitcast::<S::i32s>()
        .max(least.bitcast::<S::i32s>())
        .bitcast::<S::f32s>();
    if exact { along / norm.sqrt() } else { rough_over_root(simd, along, norm) }
}

/// Work on one row, a vector at a time, so that work on several rows can share a loop.
pub(super) trait Pass<S: Simd> {
    fn at(&mut self, at: Place<S>);

    #[inline(always)]
    fn run(&mut self, simd: S, span: Span) {
        for at in Place::all(simd, span.len) {
            self.at(at);
        }
    }
}

impl<S: Simd, A: Pass<S>, B: Pass<S>, C: Pass<S>> Pass<S> for (&mut A, &mut B, &mut C) {
    #[inline(always)]
    fn at(&mut self, at: Place<S>) {
        self.0.at(at);
        self.1.at(at);
        self.2.at(at);
    }
}

/// One step of the flow, rearranged: u = f + excess · u² / (u² + `pull` (u + f)), where `pull` is dt·λ.
pub(super) struct Advance<'a> {
    u: &'a mut [f32],
    f: &'a [f32],
    excess: &'a [f32],
    pull: f32,
}

impl<'a> Advance<'a> {
    #[inline(always)]
    pub fn new(span: Span, u: &'a mut [f32], f: &'a [f32], excess: &'a [f32], pull: f32) -> Self {
        Self { u: span.cut_mut(u), f: span.cut(f, 0), excess: span.cut(excess, 0), pull }
    }
}

impl<S: Simd> Pass<S> for Advance<'_> {
    #[inline(always)]
    fn at(&mut self, at: Place<S>) {
        let (u, f) = (at.load_onward(self.u), at.load_onward(self.f));
        at.store(advanced::<S>(u, f, at.load_onward(self.excess), self.pull), self.u);
    }
}

#[inline(always)]
fn advanced<S: Simd>(u: S::f32s, f: S::f32s, excess: S::f32s, pull: f32) -> S::f32s {
    let kept = u * u / (u + f).mul_add(pull, u * u);
    kept.mul_add(excess, f).max(OFFSET).min(255.0 + OFFSET)
}

/// Fills `line` with u - f after one more step.
#[inline(always)]
pub(super) fn last_change<S: Simd>(
    simd: S,
    span: Span,
    [u, f, excess]: [&[f32]; 3],
    pull: f32,
    line: &mut [f32],
) {
    let (u, f, excess, line) = (span.cut(u, 0), span.cut(f, 0), span.cut(excess, 0), &mut line[..span.len]);
    for at in Place::all(simd, span.len) {
        let (u, f) = (at.load_onward(u), at.load_onward(f));
        at.store(advanced::<S>(u, f, at.load_onward(excess), pull) - f, line);
    }
}

/// Finds the flux from each pixel of the middle one of three rows to the pixel on its right and to the one below.
pub(super) struct Flux<'a, const MASKED: bool> {
    u: [&'a [f32]; 5],
    /// 1 or 0 for the same pixels as `u`. It is read only when `MASKED`.
    inside: [&'a [f32]; 5],
    pace: Pace,
    rightward: &'a mut [f32],
    downward: &'a mut [f32],
}

impl<'a, const MASKED: bool> Flux<'a, MASKED> {
    #[inline(always)]
    pub fn new(
        span: Span,
        u: [&'a [f32]; 3],
        inside: [&'a [f32]; 3],
        pace: Pace,
        [rightward, downward]: [&'a mut [f32]; 2],
    ) -> Self {
        let (rightward, downward) = (span.cut_mut(rightward), span.cut_mut(downward));
        Self { u: cross(u, span), inside: cross(inside, span), pace, rightward, downward }
    }
}

impl<S: Simd, const MASKED: bool> Pass<S> for Flux<'_, MASKED> {
    #[inline(always)]
    fn at(&mut self, at: Place<S>) {
        let Self { u, inside, pace, .. } = *self;
        let centre = at.load(u[0]);
        let (mut left, mut right) = (centre - at.load(u[1]), at.load(u[2]) - centre);
        let (mut up, mut down) = (centre - at.load(u[3]), at.load(u[4]) - centre);
        if MASKED {
            let own = at.load(inside[0]);
            left *= at.load(inside[1]);
            right *= at.load(inside[2]) * own;
            up *= at.load(inside[3]);
            down *= at.load(inside[4]) * own;
        }
        at.store(flux(at.simd, right, down, up, pace), self.rightward);
        at.store(flux(at.simd, down, right, left, pace), self.downward);
    }
}

/// Finds the curvature k from the flux, stores u - f + dt·k in `excess`, and adds up λ's terms.
pub(super) struct Excess<'a, S: Simd> {
    /// Through the right, left, lower and upper side of each pixel.
    flux: [&'a [f32]; 4],
    u: &'a [f32],
    f: &'a [f32],
    dt: f32,
    excess: &'a mut [f32],
    pub terms: S::f32s,
}

impl<'a, S: Simd> Excess<'a, S> {
    #[inline(always)]
    pub fn new(
        simd: S,
        span: Span,
        [rightward, downward, from_above]: [&'a [f32]; 3],
        [u, f]: [&'a [f32]; 2],
        dt: f32,
        excess: &'a mut [f32],
    ) -> Self {
        let flux =
            [span.cut(rightward, 0), span.cut(rightward, -1), span.cut(downward, 0), span.cut(from_above, 0)];
        let (u, f, excess) = (span.cut(u, 0), span.cut(f, 0), span.cut_mut(excess));
        Self { flux, u, f, dt, excess, terms: S::f32s::splat(simd, 0.0) }
    }
}

impl<S: Simd> Pass<S> for Excess<'_, S> {
    #[inline(always)]
    fn at(&mut self, at: Place<S>) {
        let [right, left, down, up] = self.flux;
        let k = (at.load(right) - at.load(left)) + (at.load(down) - at.load(up));
        let (u, f) = (at.load(self.u), at.load(self.f));
        at.store(k.mul_add(self.dt, u - f), self.excess);
        self.terms = k.mul_add(u * (u - f) * rough_reciprocal::<S>(u + f), self.terms);
    }
}

/// The number of pixels that are inside and not black, and the sum of their grey levels.
#[inline(always)]
pub(super) fn census<S: Simd>(simd: S, f: &[f32], inside: &[f32]) -> [f32; 2] {
    let span = Span::whole(f.len() - 2 * PAD);
    let (f, inside) = (span.cut(f, 0), span.cut(inside, 0));
    let zero = S::f32s::splat(simd, 0.0);
    let (mut lit, mut total) = (zero, zero);
    for at in Place::all(simd, span.len) {
        let (f, inside) = (at.load(f), at.load(inside));
        lit += f.simd_gt(OFFSET).select(inside, zero);
        total += (f - OFFSET) * inside;
    }
    [lit.reduce_sum(), total.reduce_sum()]
}
