//! The definition of `tv`.

use super::{EVEN_SPREAD, MID_GREY, Settings, approximate, flow, temporal_settings};
use crate::ops::detail;
use crate::ops::grid::reference::{gather, scatter};
use crate::ops::local_noise::BLOCK;
use crate::ops::local_noise::reference::LocalNoise;
use crate::ops::temporal::reference::Temporal;
use crate::ops::window::reference::{Samples, filter};
use crate::stage::{Reference, StageArgs, filter_reference};

pub(super) fn new() -> Reference {
    let mut temporal = Temporal::default();
    filter_reference(move |args, grey| {
        temporal.run(args.area, temporal_settings(args), grey);
        run(args, grey);
    })
}

fn run(args: &StageArgs<'_>, grey: &mut [f32]) {
    let Some(settings) = Settings::of(args) else { return };
    let Some((grid, prior, detail)) = settings.grid else {
        let smooth = flowed(settings.flow, &Samples::of(args.area, grey));
        return filter(args.area, grey, |_, x, y, f| smooth.at(x, y).unwrap_or(f));
    };
    let samples = gather(grid, args.area, grey);
    let noise = LocalNoise::of(&samples, prior);
    let unit =
        |x, y| Some(noise.spread.between([BLOCK; 2], x, y)?.max(prior.least_for_detail()) / EVEN_SPREAD);
    let before = Samples::from_fn(grid.size, |x, y| {
        let above = samples.at(x, y)? - noise.level.between([BLOCK; 2], x, y)?;
        Some((MID_GREY + above / unit(x, y)?).clamp(1.0, 255.0))
    });
    let change = settings.steps.map_or_else(
        || {
            let after = flowed(settings.flow, &before);
            Samples::from_fn(grid.size, |x, y| Some(after.at(x, y)? - before.at(x, y)?))
        },
        |steps| approximate::reference::change(steps, &before),
    );
    let smooth = Samples::from_fn(grid.size, |x, y| Some(samples.at(x, y)? + change.at(x, y)? * unit(x, y)?));
    scatter(grid, &detail::reference::change(detail, &samples, &smooth, &noise), args.area, grey);
}

fn flowed(settings: flow::Settings, samples: &Samples) -> Samples {
    let (inside, mut levels): (Vec<_>, Vec<_>) =
        samples.values.iter().map(|value| (value.is_some(), value.unwrap_or(0.0))).unzip();
    flow::reference::run(settings, samples.size[0], &inside, &mut levels);
    let values = inside.iter().zip(levels).map(|(inside, level)| inside.then_some(level)).collect();
    Samples { size: samples.size, values }
}
