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
use crate::device::simd::{WIDEST, load, load_onward, rough_over_root, rough_reciprocal, store};

pub(super) const PAD: usize = WIDEST;

/// The number of floats in a row's whole vectors.
#[inline(always)]
pub(super) fn extent<S: Simd>(row: &[f32]) -> usize {
    (row.len() - 2 * PAD) / S::f32s::LEN * S::f32s::LEN
}

/// `len` pixels of `row`, from `shift` to the right of its first. With all rows cut to one
/// length, a loop needs one bounds check for them all.
#[inline(always)]
fn cut(row: &[f32], shift: isize, len: usize) -> &[f32] {
    &row[PAD.wrapping_add_signed(shift)..][..len]
}

/// The middle row, and the same row moved onto its neighbours: left, right, up, down.
#[inline(always)]
fn cross([above, row, below]: [&[f32]; 3], len: usize) -> [&[f32]; 5] {
    [cut(row, 0, len), cut(row, -1, len), cut(row, 1, len), cut(above, 0, len), cut(below, 0, len)]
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
    fn at(&mut self, simd: S, index: usize);

    #[inline(always)]
    fn run(&mut self, simd: S, len: usize) {
        for index in 0..len / S::f32s::LEN {
            self.at(simd, index);
        }
    }
}

impl<S: Simd, A: Pass<S>, B: Pass<S>, C: Pass<S>> Pass<S> for (&mut A, &mut B, &mut C) {
    #[inline(always)]
    fn at(&mut self, simd: S, index: usize) {
        self.0.at(simd, index);
        self.1.at(simd, index);
        self.2.at(simd, index);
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
    pub fn new(len: usize, u: &'a mut [f32], f: &'a [f32], excess: &'a [f32], pull: f32) -> Self {
        Self { u: &mut u[PAD..][..len], f: cut(f, 0, len), excess: cut(excess, 0, len), pull }
    }
}

impl<S: Simd> Pass<S> for Advance<'_> {
    #[inline(always)]
    fn at(&mut self, simd: S, i: usize) {
        let (u, f) = (load_onward(simd, self.u, i), load_onward(simd, self.f, i));
        let excess = load_onward(simd, self.excess, i);
        let kept = u * u / (u + f).mul_add(self.pull, u * u);
        store::<S>(kept.mul_add(excess, f).max(OFFSET).min(255.0 + OFFSET), self.u, i);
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
        len: usize,
        u: [&'a [f32]; 3],
        inside: [&'a [f32]; 3],
        pace: Pace,
        [rightward, downward]: [&'a mut [f32]; 2],
    ) -> Self {
        let (rightward, downward) = (&mut rightward[PAD..][..len], &mut downward[PAD..][..len]);
        Self { u: cross(u, len), inside: cross(inside, len), pace, rightward, downward }
    }
}

impl<S: Simd, const MASKED: bool> Pass<S> for Flux<'_, MASKED> {
    #[inline(always)]
    fn at(&mut self, simd: S, i: usize) {
        let Self { u, inside, pace, .. } = *self;
        let centre = load(simd, u[0], i);
        let (mut left, mut right) = (centre - load(simd, u[1], i), load(simd, u[2], i) - centre);
        let (mut up, mut down) = (centre - load(simd, u[3], i), load(simd, u[4], i) - centre);
        if MASKED {
            let own = load(simd, inside[0], i);
            left *= load(simd, inside[1], i);
            right *= load(simd, inside[2], i) * own;
            up *= load(simd, inside[3], i);
            down *= load(simd, inside[4], i) * own;
        }
        store::<S>(flux(simd, right, down, up, pace), self.rightward, i);
        store::<S>(flux(simd, down, right, left, pace), self.downward, i);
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
        len: usize,
        [rightward, downward, from_above]: [&'a [f32]; 3],
        [u, f]: [&'a [f32]; 2],
        dt: f32,
        excess: &'a mut [f32],
    ) -> Self {
        let flux =
            [cut(rightward, 0, len), cut(rightward, -1, len), cut(downward, 0, len), cut(from_above, 0, len)];
        let (u, f, excess) = (cut(u, 0, len), cut(f, 0, len), &mut excess[PAD..][..len]);
        Self { flux, u, f, dt, excess, terms: S::f32s::splat(simd, 0.0) }
    }
}

impl<S: Simd> Pass<S> for Excess<'_, S> {
    #[inline(always)]
    fn at(&mut self, simd: S, i: usize) {
        let [right, left, down, up] = self.flux;
        let k = (load(simd, right, i) - load(simd, left, i)) + (load(simd, down, i) - load(simd, up, i));
        let (u, f) = (load(simd, self.u, i), load(simd, self.f, i));
        store::<S>(k.mul_add(self.dt, u - f), self.excess, i);
        self.terms = k.mul_add(u * (u - f) * rough_reciprocal::<S>(u + f), self.terms);
    }
}

/// The number of pixels that are inside and not black, and the sum of their grey levels.
#[inline(always)]
pub(super) fn census<S: Simd>(simd: S, f: &[f32], inside: &[f32]) -> [f32; 2] {
    let len = extent::<S>(f);
    let (f, inside) = (cut(f, 0, len), cut(inside, 0, len));
    let zero = S::f32s::splat(simd, 0.0);
    let (mut lit, mut total) = (zero, zero);
    for i in 0..len / S::f32s::LEN {
        let (f, inside) = (load(simd, f, i), load(simd, inside, i));
        lit += f.simd_gt(OFFSET).select(inside, zero);
        total += (f - OFFSET) * inside;
    }
    [lit.reduce_sum(), total.reduce_sum()]
}
