//! The width of an edge, from the blurred step that best fits the pixels on either side of it.

use std::collections::BTreeMap;
use std::f64::consts::SQRT_2;

use itertools::iproduct;

/// Pixels are averaged along the edge, in this many bins for each pixel of distance from it.
const BINS: f64 = 8.0;
/// A Gaussian step rises from 10% to 90% over this many standard deviations.
const RISE: f64 = 2.563_103;
const NARROWEST: f64 = 0.2;

/// Where an edge lies, roughly.
#[derive(Clone, Copy)]
pub enum Edge {
    Straight { from: [f64; 2], to: [f64; 2] },
    Round { centre: [f64; 2], radius: f64 },
}

impl Edge {
    /// How far to look on either side.
    fn reach(self) -> f64 {
        match self {
            Self::Straight { from, to } => (to[0] - from[0]).hypot(to[1] - from[1]) / 2.0,
            Self::Round { radius, .. } => 0.75 * radius,
        }
    }

    /// With a sign for the side. `None` beyond a straight edge's ends.
    fn distance(self, x: f64, y: f64) -> Option<f64> {
        match self {
            Self::Straight { from, to } => {
                let (dx, dy, x, y) = (to[0] - from[0], to[1] - from[1], x - from[0], y - from[1]);
                (0.0..=dx * dx + dy * dy)
                    .contains(&(x * dx + y * dy))
                    .then(|| (x * dy - y * dx) / dx.hypot(dy))
            }
            Self::Round { centre, radius } => Some((x - centre[0]).hypot(y - centre[1]) - radius),
        }
    }

    /// The distance in pixels over which the step rises from 10% to 90%. `None` where there is no
    /// step, or none that levels off within reach.
    pub fn width(self, grey: &[f32], width: usize) -> Option<f64> {
        let reach = self.reach();
        let mut bins = BTreeMap::<i64, [f64; 3]>::new();
        for (at, &level) in grey.iter().enumerate() {
            if let Some(distance) =
                self.distance((at % width) as f64, (at / width) as f64).filter(|d| d.abs() <= reach)
            {
                let bin = bins.entry((distance * BINS).round() as i64).or_default();
                *bin = [bin[0] + 1.0, bin[1] + distance, bin[2] + f64::from(level)];
            }
        }
        let profile = Vec::from_iter(
            bins.into_values().map(|[count, distance, level]| [count, distance / count, level / count]),
        );

        // A grid over the step's place and the logarithm of its width, which closes in on its best point.
        let (low, high) = (NARROWEST.ln(), (2.0 * reach).ln());
        let (mut best, mut spans, mut score) =
            ([0.0, (low + high) / 2.0], [reach / 2.0, (high - low) / 2.0], 0.0);
        for _ in 0..7 {
            let centre = best;
            for (i, j) in iproduct!(-8..=8, -8..=8) {
                let [place, log_width] =
                    [centre[0] + spans[0] * f64::from(i) / 8.0, centre[1] + spans[1] * f64::from(j) / 8.0];
                let found = explained(&profile, place, log_width.max(low).exp());
                if found > score {
                    (best, score) = ([place, log_width.max(low)], found);
                }
            }
            spans = spans.map(|span| span / 3.0);
        }
        let rise = best[1].exp();
        (score > 1e-6 && best[0].abs() + rise / 2.0 < reach).then_some(rise)
    }
}

/// The sum of squares that a step explains, at its best two levels. Each bin of `profile` has a
/// count, a distance and a level.
fn explained(profile: &[[f64; 3]], place: f64, rise: f64) -> f64 {
    let [mut n, mut s, mut ss, mut l, mut sl] = [0.0; 5];
    for &[count, distance, level] in profile {
        let step = libm::erf((distance - place) * RISE / (rise * SQRT_2));
        [n, s, ss, l, sl] = [
            n + count,
            s + count * step,
            ss + count * step * step,
            l + count * level,
            sl + count * step * level,
        ];
    }
    let variance = ss - s * s / n;
    if variance > 1e-3 { (sl - s * l / n).powi(2) / variance } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn a_known_width_is_found_in_noise_from_a_rough_position() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(3);
        let round = Edge::Round { centre: [50.0, 48.0], radius: 25.0 };
        let straight = Edge::Straight { from: [30.0, 10.0], to: [60.0, 90.0] };
        for (edge, sigma) in iproduct!([round, straight], [1.0, 2.0, 4.0]) {
            let (offset, height) = (random.random_range(-3.0..3.0), [-60.0, 60.0][random.random_range(0..2)]);
            let level = |(y, x)| {
                let distance = edge.distance(f64::from(x), f64::from(y)).unwrap_or(0.0) - offset;
                (128.0 + height * libm::erf(distance / sigma / SQRT_2) + random.random_range(-8.0..8.0))
                    as f32
            };
            let grey = Vec::from_iter(iproduct!(0..100, 0..100).map(level));
            let found = edge.width(&grey, 100).unwrap();
            assert!((found / (RISE * sigma) - 1.0).abs() < 0.05, "{found} at sigma {sigma}");
        }
    }

    #[test]
    fn a_flat_picture_a_ramp_and_a_place_outside_have_no_edge() {
        let edge = Edge::Straight { from: [10.0, 2.0], to: [10.0, 18.0] };
        assert_eq!(edge.width(&[7.0; 400], 20), None);
        assert_eq!(edge.width(&Vec::from_iter((0..400).map(|at| (at % 20) as f32)), 20), None);
        assert_eq!(edge.width(&[7.0], 1), None);
    }
}
