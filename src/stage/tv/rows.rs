//! The vectorised arithmetic of `tv`, one row at a time.
//!
//! A row is [`PAD`] floats, then the pixels in whole vectors, then [`PAD`] more. The loops know
//! nothing of borders: the caller repeats a border pixel beyond it, which makes the flux zero.

use fearless_simd::Simd;
use fearless_simd::prelude::*;

use super::OFFSET;
use crate::device::simd::{WIDEST, over_root, rough_reciprocal};

pub(super) const PAD: usize = WIDEST;

/// A row's vectors, read `shift` pixels to the right.
#[inline(always)]
fn vectors<S: Simd>(simd: S, row: &[f32], shift: isize) -> impl Iterator<Item = S::f32s> {
    let chunks = row[PAD.wrapping_add_signed(shift)..][..row.len() - 2 * PAD].chunks_exact(S::f32s::LEN);
    chunks.map(
        #[inline(always)]
        move |chunk| S::f32s::from_slice(simd, chunk),
    )
}

#[inline(always)]
fn places<S: Simd>(row: &mut [f32]) -> impl Iterator<Item = &mut [f32]> {
    let end = row.len() - PAD;
    row[PAD..end].chunks_exact_mut(S::f32s::LEN)
}

/// along² + minmod(p, q)² + delta. Of two floats with one sign, the smaller in magnitude has the
/// smaller bits, and integer operations have ports to spare.
#[inline(always)]
fn norm<S: Simd>(along: S::f32s, p: S::f32s, q: S::f32s, delta: S::f32s) -> S::f32s {
    let (p, q) = (p.to_bits(), q.to_bits());
    let signs_differ = ((p ^ q).cast_signed() >> 31).cast_unsigned();
    let across = S::f32s::from_bits(p.min(q) & !signs_differ);
    across.mul_add(across, along.mul_add(along, delta))
}

/// The flux from each pixel of the middle row to the one on its right and to the one below it.
/// `inside` holds 1 or 0 for the same pixels as `u`, and is read only when `MASKED`.
#[inline(always)]
pub(super) fn flux<S: Simd, const MASKED: bool>(
    simd: S,
    u: [&[f32]; 3],
    inside: [&[f32]; 3],
    delta: f32,
    [rightward, downward]: [&mut [f32]; 2],
) {
    let delta = S::f32s::splat(simd, delta);
    let stencil =
        itertools::izip!(cross(simd, u), cross(simd, inside), places::<S>(rightward), places::<S>(downward));
    for ((centre, [left, right, up, down]), (own, open), rightward, downward) in stencil {
        let mut differences = [centre - left, right - centre, centre - up, down - centre];
        if MASKED {
            for (difference, open) in differences.iter_mut().zip(open) {
                *difference *= own * open;
            }
        }
        let [left, right, up, down] = differences;
        // One goes to the divider and one to the multipliers, which keeps both busy.
        (right / norm::<S>(right, down, up, delta).sqrt()).store_slice(rightward);
        over_root(simd, down, norm::<S>(down, right, left, delta)).store_slice(downward);
    }
}

/// The middle row's vectors, each with its neighbours: left, right, up, down.
#[inline(always)]
fn cross<S: Simd>(
    simd: S,
    [above, row, below]: [&[f32]; 3],
) -> impl Iterator<Item = (S::f32s, [S::f32s; 4])> {
    itertools::izip!(
        vectors(simd, row, 0),
        vectors(simd, row, -1),
        vectors(simd, row, 1),
        vectors(simd, above, 0),
        vectors(simd, below, 0)
    )
    .map(
        #[inline(always)]
        |(centre, left, right, up, down)| (centre, [left, right, up, down]),
    )
}

/// Stores the divergence of the flux in `k`, and returns the row's share of λ's sum.
#[inline(always)]
pub(super) fn curvature<S: Simd>(
    simd: S,
    [rightward, downward, from_above]: [&[f32]; 3],
    u: &[f32],
    f: &[f32],
    k: &mut [f32],
) -> f32 {
    let mut sum = S::f32s::splat(simd, 0.0);
    for (right, left, down, up, u, f, place) in itertools::izip!(
        vectors(simd, rightward, 0),
        vectors(simd, rightward, -1),
        vectors(simd, downward, 0),
        vectors(simd, from_above, 0),
        vectors(simd, u, 0),
        vectors(simd, f, 0),
        places::<S>(k)
    ) {
        let k = (right - left) + (down - up);
        k.store_slice(place);
        sum = (k * u * (u - f)).mul_add(rough_reciprocal::<S>(u + f), sum);
    }
    sum.reduce_sum()
}

/// One step of the flow.
#[inline(always)]
pub(super) fn advance<S: Simd>(simd: S, u: &mut [f32], f: &[f32], k: &[f32], dt: f32, lambda: f32) {
    let [black, white] = [OFFSET, 255.0 + OFFSET].map(|level| S::f32s::splat(simd, level));
    for (place, f, k) in itertools::izip!(places::<S>(u), vectors(simd, f, 0), vectors(simd, k, 0)) {
        let u = S::f32s::from_slice(simd, place);
        let (w, square) = ((f + u) * lambda, u * u);
        let rate = w.mul_add(f - u, k * square) / w.mul_add(dt, square);
        rate.mul_add(dt, u).max(black).min(white).store_slice(place);
    }
}

/// The number of pixels that are inside and not black, and the sum of their grey levels.
#[inline(always)]
pub(super) fn census<S: Simd>(simd: S, f: &[f32], inside: &[f32]) -> [f32; 2] {
    let zero = S::f32s::splat(simd, 0.0);
    let (mut lit, mut total) = (zero, zero);
    for (f, inside) in vectors(simd, f, 0).zip(vectors(simd, inside, 0)) {
        lit += f.simd_gt(OFFSET).select(inside, zero);
        total += (f - OFFSET) * inside;
    }
    [lit.reduce_sum(), total.reduce_sum()]
}
