//! Keeps and sharpens detail on the CPU.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::{ALIGNED, FAR, SLOPE, STRONG, Settings, WEAK, WINDOW};
use crate::device::padded::{AROUND, PaddedPlane, Row, with_scratch};
use crate::device::simd::{Each, WIDEST, load, store};
use crate::ops::grid::cpu::{ADDED, GREY, INSIDE};
use crate::ops::local_noise::BLOCK;
use crate::ops::local_noise::cpu::{Line, Map, SPREAD};

#[derive(Default)]
pub(crate) struct Detail {
    /// The structure tensor's three parts, smoothed across.
    tensor: PaddedPlane,
    change: PaddedPlane,
}

impl Detail {
    /// The change to scatter. `smooth` is 0 outside the region.
    pub fn run(
        &mut self,
        level: Level,
        settings: Settings,
        [samples, smooth]: [&PaddedPlane; 2],
        noise: &Map<BLOCK>,
    ) -> &PaddedPlane {
        let size = samples.size();
        self.tensor.reshape(size, 3).par_rows().for_each(|mut row| {
            with_scratch(size[0] + 3 * WIDEST, |products| {
                dispatch!(level, simd => tensor(simd, samples, smooth, products, &mut row));
            });
        });
        self.change.reshape(size, 2).par_rows().for_each(|mut row| {
            let (padded, spread) = ([samples, smooth, &self.tensor], noise.line(row.y, SPREAD));
            dispatch!(level, simd => change(simd, settings, padded, spread, &mut row));
        });
        &self.change
    }
}

#[inline(always)]
fn tensor<S: Simd>(
    simd: S,
    samples: &PaddedPlane,
    smooth: &PaddedPlane,
    mut products: [&mut [f32]; 3],
    row: &mut Row<'_>,
) {
    let (y, len) = (row.y, samples.line(row.y, GREY).len());
    let lines = |by| [&smooth.moved(y, GREY, by)[..len], &samples.moved(y, INSIDE, by)[..len]];
    let [own, inside] = lines([0, 0]);
    let sides = [[1, 0], [0, 1]].each(|[dx, dy]| [1, -1, FAR, -FAR].each(|by| lines([by * dx, by * dy])));
    for line in &mut products {
        line[..WIDEST].fill(0.0);
        line[WIDEST + len..][..WIDEST].fill(0.0);
    }
    for i in 0..len / S::f32s::LEN {
        let (u, inside) = (load(simd, own, i), load(simd, inside, i));
        let [x, y] = sides.each(
            #[inline(always)]
            |side| {
                let [a, b, c, d] = side.each(
                    #[inline(always)]
                    |[other, inside]| load(simd, other, i) - u * load(simd, inside, i),
                );
                (c - d).mul_add(-SLOPE / FAR as f32, a - b) * inside * 0.5
            },
        );
        for (line, product) in
            products.iter_mut().zip([x.mul_add(x, y * y), x.mul_sub(x, y * y), (x + x) * y])
        {
            store::<S>(product, &mut line[WIDEST..], i);
        }
    }
    for (product, target) in products.into_iter().zip(row.lines::<3>(0)) {
        let lines = [0, 1, 2, 3, 4].each(|at| &product[WIDEST - 2 + at..][..len]);
        for i in 0..len / S::f32s::LEN {
            store::<S>(smoothed(simd, lines, i), target, i);
        }
    }
}

#[inline(always)]
fn smoothed<S: Simd>(simd: S, lines: [&[f32]; WINDOW.len()], i: usize) -> S::f32s {
    let [a, b, c, d, e] = lines.each(
        #[inline(always)]
        |line| load(simd, line, i),
    );
    (a + e).mul_add(WINDOW[0], (b + d).mul_add(WINDOW[1], c * WINDOW[2]))
}

#[inline(always)]
fn change<S: Simd>(
    simd: S,
    settings: Settings,
    [samples, smooth, tensor]: [&PaddedPlane; 3],
    spread: Line<'_>,
    row: &mut Row<'_>,
) {
    let y = row.y;
    let [added, replaced] = row.lines(ADDED);
    let len = added.len();
    let parts =
        [0, 1, 2].each(|part| [-2, -1, 0, 1, 2].each(|down| &tensor.moved(y, part, [0, down])[..len]));
    let around = |padded, channel| AROUND.each(|by| &PaddedPlane::moved(padded, y, channel, by)[..len]);
    let (greys, insides, smooths) = (around(samples, GREY), around(samples, INSIDE), around(smooth, GREY));
    for i in 0..len / S::f32s::LEN {
        let spread = spread.load(simd, i).max(settings.least_spread);
        let [energy, cosine, sine] = parts.each(
            #[inline(always)]
            |lines| smoothed(simd, lines, i),
        );
        let aligned = cosine.mul_add(cosine, sine * sine).sqrt();
        let strength = (aligned - energy).mul_add(ALIGNED, energy).sqrt() / spread;
        let detail = ((strength - STRONG[0]) * (STRONG[1] - STRONG[0]).recip()).max(0.0).min(1.0);

        let u = load(simd, smooths[0], i);
        let mut restored = u;
        if settings.restore > 0.0 {
            let [own, a, b, c, d, e, f, g, h] = [0, 1, 2, 3, 4, 5, 6, 7, 8].each(
                #[inline(always)]
                |at| load(simd, greys[at], i) - load(simd, smooths[at], i),
            );
            let removed = own.mul_add(4.0, (a + b + c + d).mul_add(2.0, e + f + g + h));
            restored = (removed * detail).mul_add(settings.restore / 16.0, u);
        }

        // In the order of `AROUND`.
        let rises @ [left, right, up, down, a, b, c, d] = [1, 2, 3, 4, 5, 6, 7, 8].each(
            #[inline(always)]
            |at| load(simd, smooths[at], i) - u * load(simd, insides[at], i),
        );
        let (xx, yy, xy) = (left + right, up + down, (a + d - b - c) * 0.5);
        let damped = (spread * spread).mul_add(WEAK * WEAK, energy);
        let bend = aligned.mul_add(xx + yy, cosine.mul_add(xx - yy, sine * xy)) * aligned
            / (damped * damped).max(f32::MIN_POSITIVE);
        let (mut low, mut high) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 0.0));
        for rise in rises {
            (low, high) = (low.min(rise), high.max(rise));
        }
        let steeper = (bend * (-0.5 * settings.sharpen)).max(low).min(high);

        let (share, inside) =
            (detail.mul_add(-settings.extra, 1.0 - settings.texture), load(simd, insides[0], i));
        store::<S>(share.mul_add(restored, steeper) * inside, added, i);
        store::<S>(share * inside, replaced, i);
    }
}
