//! The definition of `speckle`, with no thought for speed.

use super::network::{BRIGHT, FURTHEST, INPUTS, NOTCH, STEP};
use super::{Settings, network, temporal_settings};
use crate::network::{SPECKLE, reference};
use crate::ops::detail;
use crate::ops::grid::reference::{gather, scatter};
use crate::ops::local_noise::reference::LocalNoise;
use crate::ops::temporal::reference::Temporal;
use crate::ops::window::reference::Samples;
use crate::stage::{Reference, filter_reference};

pub(super) fn new() -> Reference {
    let mut temporal = Temporal::default();
    filter_reference(move |args, grey| {
        temporal.run(args.area, temporal_settings(args), grey);
        let Some(settings) = Settings::of(args) else { return };
        let samples = gather(settings.grid, args.area, grey);
        let noise = LocalNoise::of(&samples, settings.prior);
        let smooth = [[1, 0], [0, 1]].into_iter().fold(corrected(settings, &samples, &noise), notched);
        let change = detail::reference::change(settings.detail, &samples, &smooth, &noise);
        scatter(settings.grid, &change, args.area, grey);
    })
}

/// The network's result. It leaves the range of the samples in the 3x3 cells around it by at most the
/// width of that range, so flat areas stay as they are. To keep it within would make a spot of each
/// place where a few bright grains meet.
fn corrected(settings: Settings, samples: &Samples, noise: &LocalNoise) -> Samples {
    let [width, height] = network::cells(settings.grid);
    let corrections = reference::run(&SPECKLE, [width, height], features(settings, samples, noise));
    Samples::from_fn(samples.size, |x, y| {
        let corner = (y % 2 * 2 + x % 2) as usize;
        let correction = corrections[(corner * height + y as usize / 2) * width + x as usize / 2];
        let around = samples.within(x / 2 * 2 - 2, y / 2 * 2 - 2, [6, 6]);
        let (low, high) = (around.clone().reduce(f32::min)?, around.reduce(f32::max)?);
        Some((samples.at(x, y)? + settings.gain * correction).clamp(low - (high - low), high + (high - low)))
    })
}

/// Along one direction. No sample moves past its neighbours.
fn notched(smooth: Samples, [dx, dy]: [isize; 2]) -> Samples {
    Samples::from_fn(smooth.size, |x, y| {
        let u = smooth.at(x, y)?;
        let [a, b, c, d] = [-1, 1, -2, 2].map(|by| smooth.at(x + by * dx, y + by * dy).unwrap_or(u) - u);
        Some(u + (NOTCH[0] * (a + b) + NOTCH[1] * (c + d)).clamp(a.min(b).min(0.0), a.max(b).max(0.0)))
    })
}

fn features(Settings { grid, prior, .. }: Settings, samples: &Samples, noise: &LocalNoise) -> Vec<f32> {
    let spread = prior.spread;
    let above_surroundings = |corner: isize, x: isize, y: isize| {
        let grey = samples.at(2 * x + corner % 2, 2 * y + corner / 2)?;
        Some(((grey - noise.level.between([STEP; 2], x, y)?) / spread).clamp(-FURTHEST, FURTHEST))
    };
    let local = |x, y| noise.spread.between([STEP; 2], x, y).unwrap_or(0.0) / (4.0 * spread);
    let brightness = |grey: f32| (0.5 + (grey / spread).min(BRIGHT) / 2.5) / 4.0;
    let feature = |channel: isize| {
        Samples::from_fn(network::cells(grid), |x, y| match channel {
            0..4 => above_surroundings(channel, x, y).or(Some(0.0)),
            4 => Some(samples.within(2 * x, 2 * y, [2, 2]).map(brightness).sum()),
            _ => Some(samples.within(2 * x, 2 * y, [2, 2]).count() as f32 * local(x, y)),
        })
    };
    (0..INPUTS as isize).flat_map(|channel| feature(channel).values).flatten().collect()
}
