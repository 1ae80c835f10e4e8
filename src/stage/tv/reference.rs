//! The definition of `tv`.

use itertools::iproduct;

use super::{EVEN_OUT, RESTORE, RING, STANDS_OUT, Settings, flow, temporal_settings};
use crate::stage::grid::Grid;
use crate::stage::grid::reference::{gather, scatter};
use crate::stage::temporal::reference::Temporal;
use crate::stage::window::reference::Samples;
use crate::stage::{Call, Reference, filter_reference};

pub(super) fn new() -> Reference {
    let mut temporal = Temporal::default();
    filter_reference(move |call, grey| {
        temporal.run(call, temporal_settings(call), grey);
        run(call, grey);
    })
}

fn run(call: &Call<'_>, grey: &mut [f32]) {
    let Some(settings) = Settings::of(call) else { return };
    let pixels = Grid::new(call.area, [1.0; 2]);
    let (grid, blend) = settings.grid.unwrap_or((pixels, pixels.blend(0.0, settings.spread)));
    let samples = gather(grid, call.area, grey);

    let (inside, mut levels): (Vec<_>, Vec<_>) =
        samples.values.iter().map(|value| (value.is_some(), value.unwrap_or(0.0))).unzip();
    flow::reference::run(settings.flow, grid.size[0], &inside, &mut levels);
    let values = inside.iter().zip(levels).map(|(inside, level)| inside.then_some(level)).collect();
    let mut smooth = Samples { size: grid.size, values };

    if grid.is_coarse() {
        smooth = Samples::from_fn(grid.size, |x, y| restored(&samples, &smooth, settings.spread, x, y));
    }
    scatter(grid, &smooth, blend, call.area, grey);
}

fn restored(samples: &Samples, smooth: &Samples, spread: f32, x: isize, y: isize) -> Option<f32> {
    let u = smooth.at(x, y)?;
    let ring = || RING.iter().filter_map(|[dx, dy]| Some(smooth.at(x + dx, y + dy)? - u));
    let stands_out = (ring().sum::<f32>().abs() / (4.0 * spread * STANDS_OUT)).min(1.0);
    let small: f32 = ring().map(|step| step * (1.0 - step.abs() / spread).max(0.0) / 4.0).sum();
    let removed = |(dy, dx): (isize, isize)| {
        let weight = ((2 - dx.abs()) * (2 - dy.abs())) as f32 / 16.0;
        Some(weight * (samples.at(x + dx, y + dy)? - smooth.at(x + dx, y + dy)?))
    };
    let removed: f32 = iproduct!(-1..=1, -1..=1).filter_map(removed).sum();
    Some(u + RESTORE * stands_out * removed + EVEN_OUT * small)
}
