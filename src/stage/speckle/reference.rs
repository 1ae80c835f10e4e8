//! The definition of `speckle`, with no thought for speed.

use itertools::iproduct;

use super::network::{self, BLOCK, BRIGHT, INPUTS};
use super::{MOVED, NEW, Pasts, Settings, continuity};
use crate::network::{SPECKLE, reference};
use crate::stage::grid::reference::{gather, scatter};
use crate::stage::window::reference::Samples;
use crate::stage::{Reference, filter_reference};

pub(super) fn new() -> Reference {
    let mut pasts = Pasts::<Option<[Samples; 2]>>::default();
    filter_reference(move |call, grey| {
        let settings = Settings::of(call);
        let (past, known) = pasts.recall(call, settings);
        let Some(settings) = settings else { return };
        let samples = gather(settings.grid, call.area, grey);
        let mut smooth = corrected(settings, &samples);
        if let Some(past) = past.as_ref().filter(|_| known) {
            smooth = steadied(settings, [&samples, &smooth], past);
        }
        scatter(settings.grid, &smooth, settings.blend, call.area, grey);
        *past = Some([samples, smooth]);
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

/// Blends in the last frame's result. `now` and `past` are each the samples and the result.
fn steadied(
    Settings { spread, temporal, grid, .. }: Settings,
    now: [&Samples; 2],
    past: &[Samples; 2],
) -> Samples {
    let change =
        |which: usize, x, y| now[which].at(x, y).unwrap_or(0.0) - past[which].at(x, y).unwrap_or(0.0);
    let nearby = |which, x: isize, y: isize| {
        iproduct!(-1..=1, -1..=1).map(|(dy, dx)| change(which, x + dx, y + dy).abs() / 9.0).sum::<f32>()
    };
    let overall = |(which, full): (usize, f32)| {
        let places = iproduct!(0..grid.size[1] as isize, 0..grid.size[0] as isize);
        places.map(|(y, x)| f64::from(change(which, x, y).abs() / full).min(1.0)).sum()
    };
    let temporal = temporal * continuity([(0, NEW * spread), (1, spread)].map(overall));
    Samples::from_fn(grid.size, |x, y| {
        let new = (nearby(0, x, y) / (NEW * spread)).min(1.0);
        let moved = nearby(1, x, y).max(change(1, x, y).abs()) / (MOVED * spread);
        let kept = 1.0 - new * (1.0 - temporal / (1.0 + moved.powi(4)));
        Some(now[1].at(x, y)? - kept * change(1, x, y))
    })
}
