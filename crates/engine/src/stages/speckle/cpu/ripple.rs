//! Takes the cells' ripple out of the network's result.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use crate::device::padded::{PaddedPlane, Row};
use crate::device::simd::{Each, load, store};
use crate::ops::grid::cpu::{GREY, INSIDE};
use crate::stages::speckle::network::NOTCH;

pub(super) fn remove(level: Level, samples: &PaddedPlane, smooth: &mut PaddedPlane, spare: &mut PaddedPlane) {
    for direction in [[1, 0], [0, 1]] {
        (spare.reshape(samples.size(), 1).par_rows())
            .for_each(|mut row| dispatch!(level, simd => notch(simd, samples, smooth, direction, &mut row)));
        std::mem::swap(smooth, spare);
    }
}

#[inline(always)]
fn notch<S: Simd>(
    simd: S,
    samples: &PaddedPlane,
    smooth: &PaddedPlane,
    [dx, dy]: [isize; 2],
    row: &mut Row<'_>,
) {
    let y = row.y;
    let target = row.line(GREY);
    let lines = |by: isize| {
        [smooth.moved(y, GREY, [by * dx, by * dy]), samples.moved(y, INSIDE, [by * dx, by * dy])]
            .each(|line| &line[..target.len()])
    };
    let ([own, inside], around) = (lines(0), [-1, 1, -2, 2].each(lines));
    for i in 0..target.len() / S::f32s::LEN {
        let u = load(simd, own, i);
        let [a, b, c, d] = around.each(
            #[inline(always)]
            |[other, inside]| load(simd, other, i) - u * load(simd, inside, i),
        );
        let change =
            (a + b).mul_add(NOTCH[0], (c + d) * NOTCH[1]).max(a.min(b).min(0.0)).min(a.max(b).max(0.0));
        store::<S>((u + change) * load(simd, inside, i), target, i);
    }
}
