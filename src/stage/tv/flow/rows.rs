//! The vectorised arithmetic of the flow, one row at a time.
//!
//! A row is [`PAD`] floats, then the pixels in whole vectors, then [`PAD`] more. The loops know
//! nothing of borders: the caller repeats a border pixel beyond it, which makes the flux zero.
//!
//! Code gets its instruction set by being inlined into the dispatched function. Closures and
//! iterator adapters may not be, so no vector passes through one.

use fearless_simd::Simd;
use fearless_simd::prelude::*;

use super::OFFSET;
use crate::device::simd::{WIDEST, load, rough_reciprocal, store, twice_over_root};

pub(super) const PAD: usize = WIDEST;

/// The number of whole vectors in a row, and of floats in them.
#[inline(always)]
fn extent<S: Simd>(row: &[f32]) -> (usize, usize) {
    let vectors = (row.len() - 2 * PAD) / S::f32s::LEN;
    (vectors, vectors * S::f32s::LEN)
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

/// along² + minmod(p, q)² + delta. Of two floats with one sign, the smaller in magnitude has the
/// smaller bits, and integer operations have ports to spare.
#[inline(always)]
fn norm<S: Simd>(simd: S, along: S::f32s, p: S::f32s, q: S::f32s, delta: S::f32s) -> S::f32s {
    let (p, q) = (p.to_bits(), q.to_bits());
    let signs_differ = S::f32s::from_bits(p ^ q).is_sign_negative();
    let across = signs_differ.select(S::f32s::splat(simd, 0.0), S::f32s::from_bits(p.min(q)));
    across.mul_add(across, along.mul_add(along, delta))
}

/// Twice the flux from each pixel of the middle row to the one on its right and to the one below.
/// `inside` holds 1 or 0 for the same pixels as `u`, and is read only when `MASKED`.
#[inline(always)]
pub(super) fn flux<S: Simd, const MASKED: bool>(
    simd: S,
    u: [&[f32]; 3],
    inside: [&[f32]; 3],
    delta: f32,
    [rightward, downward]: [&mut [f32]; 2],
) {
    let (vectors, len) = extent::<S>(rightward);
    let (u, inside) = (cross(u, len), cross(inside, len));
    let (rightward, downward) = (&mut rightward[PAD..][..len], &mut downward[PAD..][..len]);
    let delta = S::f32s::splat(simd, delta);
    for i in 0..vectors {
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
        store::<S>(twice_over_root(simd, right, norm(simd, right, down, up, delta)), rightward, i);
        store::<S>(twice_over_root(simd, down, norm(simd, down, right, left, delta)), downward, i);
    }
}

/// Finds the curvature k from the doubled flux, and stores u - f + dt·k in `excess`. Returns the
/// row's share of λ's sum.
#[inline(always)]
pub(super) fn excess<S: Simd>(
    simd: S,
    [rightward, downward, from_above]: [&[f32]; 3],
    u: &[f32],
    f: &[f32],
    dt: f32,
    excess: &mut [f32],
) -> f32 {
    let (vectors, len) = extent::<S>(excess);
    let (right, left) = (cut(rightward, 0, len), cut(rightward, -1, len));
    let (down, up) = (cut(downward, 0, len), cut(from_above, 0, len));
    let (u, f, excess) = (cut(u, 0, len), cut(f, 0, len), &mut excess[PAD..][..len]);
    let mut sum = S::f32s::splat(simd, 0.0);
    for i in 0..vectors {
        let twice_k =
            (load(simd, right, i) - load(simd, left, i)) + (load(simd, down, i) - load(simd, up, i));
        let (u, f) = (load(simd, u, i), load(simd, f, i));
        store::<S>(twice_k.mul_add(dt / 2.0, u - f), excess, i);
        sum += twice_k * (u * (u - f) * rough_reciprocal::<S>(u + f));
    }
    sum.reduce_sum() / 2.0
}

/// One step of the flow, rearranged: u = f + excess · u² / (u² + `pull` (u + f)), where `pull` is dt·λ.
#[inline(always)]
pub(super) fn advance<S: Simd>(simd: S, u: &mut [f32], f: &[f32], excess: &[f32], pull: f32) {
    let (vectors, len) = extent::<S>(u);
    let (row, f, excess) = (&mut u[PAD..][..len], cut(f, 0, len), cut(excess, 0, len));
    for i in 0..vectors {
        let (u, f, excess) = (load(simd, row, i), load(simd, f, i), load(simd, excess, i));
        let kept = u * u / (u + f).mul_add(pull, u * u);
        store::<S>(kept.mul_add(excess, f).max(OFFSET).min(255.0 + OFFSET), row, i);
    }
}

/// The number of pixels that are inside and not black, and the sum of their grey levels.
#[inline(always)]
pub(super) fn census<S: Simd>(simd: S, f: &[f32], inside: &[f32]) -> [f32; 2] {
    let (vectors, len) = extent::<S>(f);
    let (f, inside) = (cut(f, 0, len), cut(inside, 0, len));
    let zero = S::f32s::splat(simd, 0.0);
    let (mut lit, mut total) = (zero, zero);
    for i in 0..vectors {
        let (f, inside) = (load(simd, f, i), load(simd, inside, i));
        lit += f.simd_gt(OFFSET).select(inside, zero);
        total += (f - OFFSET) * inside;
    }
    [lit.reduce_sum(), total.reduce_sum()]
}
