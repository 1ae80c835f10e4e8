//! The definition of the approximation, a sample at a time.

use itertools::{iproduct, izip};

use super::{MID_GREY, ONE, Steps};
use crate::ops::window::reference::Samples;

/// How far the steps raise each of `levels`.
pub(in crate::stages::tv) fn change(steps: Steps, levels: &Samples) -> Samples {
    let (size @ [width, height], fixed) =
        (levels.size, |level: f32| ((level - MID_GREY) * ONE).round_ties_even());
    let f = Vec::from_iter(levels.values.iter().map(|level| level.map(|level| fixed(level) as i32)));
    let mut u = f.clone();
    for flux in steps.iter() {
        let old = u.clone();
        let at = |x: usize, y: usize| (x < width && y < height).then(|| old[y * width + x]).flatten();
        for (y, x, [right, down]) in iproduct!(0..height, 0..width, [[1, 0], [0, 1]]) {
            let Some((own, next)) = at(x, y).zip(at(x + right, y + down)) else { continue };
            let across = at(x + down, y + right).unwrap_or(0)
                - at(x.wrapping_sub(down), y.wrapping_sub(right)).unwrap_or(0);
            let slope =
                i32::from(flux.slope) - across.abs().min(flux.most_across.into()) * i32::from(flux.loss);
            let moved =
                (((next - own) * slope + (1 << 14)) >> 15).clamp((-flux.limit).into(), flux.limit.into());
            for (index, gain) in [(y * width + x, moved), ((y + down) * width + x + right, -moved)] {
                u[index] = u[index].map(|u| u + gain);
            }
        }
    }
    Samples { size, values: izip!(u, f).map(|(u, f)| Some((u? - f?) as f32 / ONE)).collect() }
}
