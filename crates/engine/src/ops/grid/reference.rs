//! The definition of the way to the grid and back.

use super::Grid;
use crate::ops::window::reference::{Samples, filter};
use crate::scene::Area;

/// Each sample is the mean of its pixels inside the region.
pub(crate) fn gather(grid: Grid, area: &Area, grey: &[f32]) -> Samples {
    let (pixels, step) = (Samples::of(area, grey), grid.step.map(|step| step as isize));
    Samples::from_fn(grid.size, |x, y| {
        let own = pixels.within(x * step[0], y * step[1], step);
        let count = own.clone().count();
        (count > 0).then(|| own.sum::<f32>() / count as f32)
    })
}

/// What becomes of each sample's pixels. Both are 0 outside the region, so the change fades at its edge.
pub(crate) struct Change {
    pub added: Samples,
    /// The share of the input that it takes the place of.
    pub replaced: Samples,
}

pub(crate) fn scatter(grid: Grid, change: &Change, area: &Area, grey: &mut [f32]) {
    filter(area, grey, |_, x, y, f| {
        let [added, replaced] =
            [&change.added, &change.replaced].map(|part| part.between(grid.step, x, y).unwrap_or(0.0));
        (f + (added - replaced * f)).clamp(0.0, 255.0)
    });
}
