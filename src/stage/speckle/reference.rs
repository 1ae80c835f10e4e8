//! The definition of `speckle`, with no thought for speed.

use super::network::{self, BLOCK, BRIGHT, INPUTS};
use super::{Settings, temporal_settings};
use crate::network::{SPECKLE, reference};
use crate::stage::grid::reference::{gather, scatter};
use crate::stage::temporal::reference::Temporal;
use crate::stage::window::reference::Samples;
use crate::stage::{Reference, filter_reference};

pub(super) fn new() -> Reference {
    let mut temporal = Temporal::default();
    filter_reference(move |call, grey| {
        temporal.run(call, temporal_settings(call), grey);
        let Some(settings) = Settings::of(call) else { return };
        let smooth = corrected(settings, &gather(settings.grid, call.area, grey));
        scatter(settings.grid, &smooth, settings.blend, call.area, grey);
    })
}

/// The network's result. It never leaves the range of the samples in the 3x3 cells around it, so
/// flat areas stay as they are, and nothing is made brighter or darker than what was there.
fn corrected(settings: Settings, samples: &Samples) -> Samples {
    let [width, height] = network::cells(settings.grid);
    let corrections = reference::run(&SPECKLE, [width, height], features(settings, samples));
    Samples::from_fn(samples.size, |x, y| {
        let corner = (y % 2 * 2 + x % 2) as usize;
        let correction = corrections[(corner * height + y as usize / 2) * width + x as usize / 2];
        let around = samples.within(x / 2 * 2 - 2, y / 2 * 2 - 2, [6, 6]);
        let (low, high) = (around.clone().reduce(f32::min)?, around.reduce(f32::max)?);
        Some((samples.at(x, y)? + settings.gain * correction).clamp(low, high))
    })
}

fn features(Settings { grid, spread, .. }: Settings, samples: &Samples) -> Vec<f32> {
    const SIDE: isize = 2 * BLOCK as isize;
    let block = |x, y| samples.within(x * SIDE, y * SIDE, [SIDE; 2]);
    let totals = Samples::from_fn(network::blocks(grid), |x, y| Some(block(x, y).sum()));
    let counts = Samples::from_fn(network::blocks(grid), |x, y| Some(block(x, y).count() as f32));
    let above_surroundings = |corner: isize, x: isize, y: isize| {
        let grey = samples.at(2 * x + corner % 2, 2 * y + corner / 2)?;
        Some((grey - totals.between([BLOCK; 2], x, y)? / counts.between([BLOCK; 2], x, y)?) / spread)
    };
    let brightness = |grey: f32| (0.5 + (grey / spread).min(BRIGHT) / 2.5) / 4.0;
    let feature = |channel: isize| {
        Samples::from_fn(network::cells(grid), |x, y| match channel {
            0..4 => above_surroundings(channel, x, y).or(Some(0.0)),
            _ => Some(samples.within(2 * x, 2 * y, [2, 2]).map(brightness).sum()),
        })
    };
    (0..INPUTS as isize).flat_map(|channel| feature(channel).values).flatten().collect()
}
