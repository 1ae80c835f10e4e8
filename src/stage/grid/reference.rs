//! The definition of the way to the grid and back.

use super::{BRIGHT, Blend, Grid};
use crate::scene::Area;
use crate::stage::window::reference::{Samples, filter};

/// Each sample is the mean of its pixels inside the region.
pub(in crate::stage) fn gather(grid: Grid, area: &Area, grey: &[f32]) -> Samples {
    let (pixels, step) = (Samples::of(area, grey), grid.step.map(|step| step as isize));
    Samples::from_fn(grid.size, |x, y| {
        let own = pixels.within(x * step[0], y * step[1], step);
        let count = own.clone().count();
        (count > 0).then(|| own.sum::<f32>() / count as f32)
    })
}

pub(in crate::stage) fn scatter(grid: Grid, smooth: &Samples, blend: Blend, area: &Area, grey: &mut [f32]) {
    filter(area, grey, |_, x, y, f| {
        let u = smooth.between(grid.step, x, y).unwrap_or(f);
        let kept = ((f - u) * blend.per_spread - BRIGHT).clamp(blend.texture, 1.0);
        (u + kept * (f - u)).clamp(0.0, 255.0)
    });
}
