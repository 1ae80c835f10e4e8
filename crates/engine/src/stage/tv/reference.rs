//! The definition of `tv`.

use super::{EVEN_SPREAD, MID_GREY, Settings, flow, temporal_settings};
use crate::stage::grid::reference::{gather, scatter};
use crate::stage::local_noise::BLOCK;
use crate::stage::local_noise::reference::LocalNoise;
use crate::stage::temporal::reference::Temporal;
use crate::stage::window::reference::{Samples, filter};
use crate::stage::{Call, Reference, detail, filter_reference};

pub(super) fn new() -> Reference {
    let mut temporal = Temporal::default();
    filter_reference(move |call, grey| {
        temporal.run(call, temporal_settings(call), grey);
        run(call, grey);
    })
}

fn run(call: &Call<'_>, grey: &mut [f32]) {
    let Some(settings) = Settings::of(call) else { return };
    let Some((grid, prior, detail)) = settings.grid else {
        let smooth = flowed(settings.flow, &Samples::of(call.area, grey));
        return filter(call.area, grey, |_, x, y, f| smooth.at(x, y).unwrap_or(f));
    };
    let samples = gather(grid, call.area, grey);
    let noise = LocalNoise::of(&samples, prior);
    let unit =
        |x, y| Some(noise.spread.between([BLOCK; 2], x, y)?.max(prior.least_for_detail()) / EVEN_SPREAD);
    let before = Samples::from_fn(grid.size, |x, y| {
        let above = samples.at(x, y)? - noise.level.between([BLOCK; 2], x, y)?;
        Some((MID_GREY + above / unit(x, y)?).clamp(1.0, 255.0))
    });
    let after = flowed(settings.flow, &before);
    let smooth = Samples::from_fn(grid.size, |x, y| {
        Some(samples.at(x, y)? + (after.at(x, y)? - before.at(x, y)?) * unit(x, y)?)
    });
    scatter(grid, &detail::reference::change(detail, &samples, &smooth, &noise), call.area, grey);
}

fn flowed(settings: flow::Settings, samples: &Samples) -> Samples {
    let (inside, mut levels): (Vec<_>, Vec<_>) =
        samples.values.iter().map(|value| (value.is_some(), value.unwrap_or(0.0))).unzip();
    flow::reference::run(settings, samples.size[0], &inside, &mut levels);
    let values = inside.iter().zip(levels).map(|(inside, level)| inside.then_some(level)).collect();
    Samples { size: samples.size, values }
}
