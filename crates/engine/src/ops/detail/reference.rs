//! The definition of what keeps and sharpens detail.

use super::{ALIGNED, FAR, SLOPE, STRONG, Settings, WEAK, WINDOW};
use crate::ops::grid::reference::Change;
use crate::ops::local_noise::BLOCK;
use crate::ops::local_noise::reference::LocalNoise;
use crate::ops::window::reference::{Samples, square};

pub(crate) fn change(settings: Settings, samples: &Samples, smooth: &Samples, noise: &LocalNoise) -> Change {
    // How far a neighbour is above a sample. It is level with it, if it is outside.
    let rise = |x, y, dx: isize, dy: isize| Some(smooth.at(x + dx, y + dy)? - smooth.at(x, y)?);
    let rise = |x, y, dx, dy| rise(x, y, dx, dy).unwrap_or(0.0);
    let gradient = |x, y| {
        [(1, 0), (0, 1)].map(|(dx, dy)| {
            let over =
                |by: isize| (rise(x, y, by * dx, by * dy) - rise(x, y, -by * dx, -by * dy)) / (2 * by) as f32;
            over(1) - SLOPE * over(FAR)
        })
    };
    let products: [fn([f32; 2]) -> f32; 3] =
        [|[x, y]| x * x + y * y, |[x, y]| x * x - y * y, |[x, y]| 2.0 * x * y];
    let products =
        products.map(|product| Samples::from_fn(smooth.size, |x, y| Some(product(gradient(x, y)))));
    let at = |x, y| {
        let u = smooth.at(x, y)?;
        let spread = noise.spread.between([BLOCK; 2], x, y)?.max(settings.least_spread);
        // The gradients' energy, and the part of it that has one direction, times the cosine and the sine
        // of twice its angle.
        let [energy, cosine, sine] = products.each_ref().map(|product| {
            let weight = |by: isize| WINDOW[(by + 2) as usize];
            let term = |(dx, dy)| Some(weight(dx) * weight(dy) * product.at(x + dx, y + dy)?);
            square(2).filter_map(term).sum::<f32>()
        });
        let aligned = cosine.hypot(sine);
        let strength = (energy + ALIGNED * (aligned - energy)).sqrt() / spread;
        let detail = ((strength - STRONG[0]) / (STRONG[1] - STRONG[0])).clamp(0.0, 1.0);

        let removed = |(dx, dy): (isize, isize)| {
            let weight = ((2 - dx.abs()) * (2 - dy.abs())) as f32 / 16.0;
            Some(weight * (samples.at(x + dx, y + dy)? - smooth.at(x + dx, y + dy)?))
        };
        let restored = u + settings.restore * detail * square(1).filter_map(removed).sum::<f32>();

        // The second derivative across the border, times the square of its coherence.
        let rise = |dx, dy| rise(x, y, dx, dy);
        let (xx, yy) = (rise(1, 0) + rise(-1, 0), rise(0, 1) + rise(0, -1));
        let xy = (rise(1, 1) + rise(-1, -1) - rise(1, -1) - rise(-1, 1)) / 4.0;
        let bend = aligned * (aligned * (xx + yy) / 2.0 + cosine * (xx - yy) / 2.0 + sine * xy)
            / (energy + (WEAK * spread).powi(2)).powi(2);
        // Nothing moves past its neighbours, so there is no halo.
        let rises = square(1).map(|(dx, dy)| rise(dx, dy));
        let steeper =
            (-settings.sharpen * bend).clamp(rises.clone().fold(0.0, f32::min), rises.fold(0.0, f32::max));

        let replaced = 1.0 - settings.texture - settings.extra * detail;
        Some([replaced * restored + steeper, replaced])
    };
    let [added, replaced] = [0, 1]
        .map(|part| Samples::from_fn(smooth.size, |x, y| Some(at(x, y).map_or(0.0, |both| both[part]))));
    Change { added, replaced }
}
