//! The orthonormal 8-point DCT-II and its inverse, with one in each lane. Mirrors `kernels/dct.cu`.

use fearless_simd::Simd;
use fearless_simd::prelude::*;

use crate::scene::BLOCK;

/// Half the cosine of so many sixteenths of π.
const C1: f32 = 0.490_392_64;
const C2: f32 = 0.461_939_77;
const C3: f32 = 0.415_734_8;
const C4: f32 = 0.353_553_4;
const C5: f32 = 0.277_785_12;
const C6: f32 = 0.191_341_72;
const C7: f32 = 0.097_545_16;

#[inline(always)]
pub(super) fn forward<S: Simd>(x: [S::f32s; BLOCK]) -> [S::f32s; BLOCK] {
    let [a, b, c, d] = [x[0] + x[7], x[1] + x[6], x[2] + x[5], x[3] + x[4]];
    let [first, third, fifth, seventh] = odd::<S>([x[0] - x[7], x[1] - x[6], x[2] - x[5], x[3] - x[4]]);
    let (outer, inner, [second, sixth]) = (a + d, b + c, rotated::<S>(a - d, b - c));
    [(outer + inner) * C4, first, second, third, (outer - inner) * C4, fifth, sixth, seventh]
}

#[inline(always)]
pub(super) fn inverse<S: Simd>(c: [S::f32s; BLOCK]) -> [S::f32s; BLOCK] {
    let (outer, inner, [p, q]) = ((c[0] + c[4]) * C4, (c[0] - c[4]) * C4, rotated::<S>(c[2], c[6]));
    let (e, o) = ([outer + p, inner + q, inner - q, outer - p], odd::<S>([c[1], c[3], c[5], c[7]]));
    [e[0] + o[0], e[1] + o[1], e[2] + o[2], e[3] + o[3], e[3] - o[3], e[2] - o[2], e[1] - o[1], e[0] - o[0]]
}

// Both matrices are symmetric, so they serve either way.
#[inline(always)]
fn rotated<S: Simd>(a: S::f32s, b: S::f32s) -> [S::f32s; 2] {
    [a.mul_add(C2, b * C6), a.mul_add(C6, b * -C2)]
}

#[inline(always)]
fn odd<S: Simd>([a, b, c, d]: [S::f32s; 4]) -> [S::f32s; 4] {
    [
        a.mul_add(C1, b.mul_add(C3, c.mul_add(C5, d * C7))),
        a.mul_add(C3, b.mul_add(-C7, c.mul_add(-C1, d * -C5))),
        a.mul_add(C5, b.mul_add(-C1, c.mul_add(C7, d * C3))),
        a.mul_add(C7, b.mul_add(-C5, c.mul_add(C3, d * -C1))),
    ]
}
