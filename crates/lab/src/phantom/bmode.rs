//! B-mode speckle from first principles: random complex scatterers, blurred by the beam, detected
//! and log-compressed. Power is then exponentially distributed, so its mean grey level is known.

use std::f32::consts::{FRAC_1_SQRT_2, PI, TAU};

use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::sweep::{Sweep, Track};
use super::tissue::echogenicity;

/// Standard deviations of the beam's Gaussian amplitude profile, in pixels.
const AXIAL: f32 = 1.0;
const LATERAL: f32 = 2.0;
/// From white down to black.
const RANGE_DB: f32 = 55.0;
/// The scatterers' correlation from one frame to the next.
const PERSISTENCE: f32 = 0.9;
/// Tissue beyond the picture's edges, for the beam's width and the motion.
const MARGIN_X: usize = 12;
const MARGIN_Y: usize = 7;

/// Why one frame differs from the last.
enum Motion {
    /// The tissue sways by about a pixel a frame, for ever, and its scatterers are slowly renewed.
    Sway(Box<ChaCha8Rng>),
    Sweep(Box<Sweep>),
}

/// A seeded B-mode video.
pub struct Scanner {
    width: usize,
    height: usize,
    /// Mean echo power, with margins.
    power: Vec<f32>,
    /// Real and imaginary parts, with margins.
    scatterers: [Vec<f32>; 2],
    motion: Motion,
    frame: usize,
}

impl Scanner {
    /// Frames in one cycle of the motion.
    pub const BEAT: usize = 24;

    pub fn new(width: usize, height: usize, seed: u64) -> Self {
        let (w, h) = (width as f32, height as f32);
        let places = itertools::iproduct!(0..height + 2 * MARGIN_Y, 0..width + 2 * MARGIN_X);
        let db = places.map(|(y, x)| {
            echogenicity((x as f32 - MARGIN_X as f32) / w, (y as f32 - MARGIN_Y as f32) / h, w / h)
        });
        let power: Vec<f32> = db.map(|db| 10_f32.powf(db.min(0.0) / 10.0)).collect();
        Self::start(width, height, power, Motion::Sway(Box::new(ChaCha8Rng::seed_from_u64(seed))))
    }

    /// Looks at a phantom, for as many frames as `track` was made for.
    pub fn sweeping(track: Track, width: usize, height: usize, seed: u64) -> Self {
        let sweep = Sweep::new(track, [width, height], [MARGIN_X, MARGIN_Y], seed);
        let power = vec![0.0; (width + 2 * MARGIN_X) * (height + 2 * MARGIN_Y)];
        Self::start(width, height, power, Motion::Sweep(Box::new(sweep)))
    }

    fn start(width: usize, height: usize, power: Vec<f32>, motion: Motion) -> Self {
        let scatterers = [vec![0.0; power.len()], vec![0.0; power.len()]];
        let mut scanner = Self { width, height, power, scatterers, motion, frame: 0 };
        scanner.stir(0.0);
        scanner
    }

    /// Moves on to the next frame.
    pub fn advance(&mut self) {
        self.frame += 1;
        self.stir(PERSISTENCE);
    }

    /// The present frame, as rows of 8-bit grey.
    pub fn speckled(&self) -> Vec<u8> {
        let [real, imaginary] = self.scatterers.each_ref().map(|part| self.scan(part, 1));
        real.iter().zip(imaginary).map(|(re, im)| to_byte(compress(re * re + im * im))).collect()
    }

    /// What the present frame would average to over all seeds.
    pub fn truth(&self) -> Vec<u8> {
        self.scan(&self.power, 2).into_iter().map(|power| to_byte(expected_grey(power))).collect()
    }

    fn stir(&mut self, kept: f32) {
        let random = match &mut self.motion {
            Motion::Sway(random) => random,
            Motion::Sweep(sweep) => return sweep.look(self.frame, &mut self.power, &mut self.scatterers),
        };
        let fresh = (1.0 - kept * kept).sqrt() * FRAC_1_SQRT_2;
        for part in &mut self.scatterers {
            for (value, power) in part.iter_mut().zip(&self.power) {
                *value = kept * *value + fresh * power.sqrt() * random.sample::<f32, _>(StandardNormal);
            }
        }
    }

    /// Blurs `field` by the beam's profile raised to `exponent`. The motion is an offset of the
    /// beam, so nothing is interpolated and the statistics stay exact.
    fn scan(&self, field: &[f32], exponent: i32) -> Vec<f32> {
        let (width, beat) = (self.width, Self::BEAT as f32);
        let sway = match self.motion {
            Motion::Sway(_) => beat / TAU * (TAU * (self.frame % Self::BEAT) as f32 / beat).sin(),
            Motion::Sweep(_) => 0.0,
        };
        // A profile of unit energy.
        let weight = |offset: f32, sigma: f32| {
            ((-0.5 * (offset / sigma).powi(2)).exp() / (sigma * PI.sqrt()).sqrt()).powi(exponent)
        };

        let mut across = vec![0.0; width * (self.height + 2 * MARGIN_Y)];
        let lateral: Vec<f32> =
            (0..=2 * MARGIN_X).map(|tap| weight(tap as f32 - MARGIN_X as f32 - sway, LATERAL)).collect();
        for (sums, row) in across.chunks_mut(width).zip(field.chunks(width + 2 * MARGIN_X)) {
            for (tap, weight) in lateral.iter().enumerate() {
                sums.iter_mut().zip(&row[tap..]).for_each(|(sum, value)| *sum += weight * value);
            }
        }
        let mut echo = vec![0.0; width * self.height];
        for tap in 0..=2 * MARGIN_Y {
            let bulge = |x: usize| 0.7 * sway * (PI * x as f32 / width as f32).sin();
            let axial: Vec<f32> =
                (0..width).map(|x| weight(tap as f32 - MARGIN_Y as f32 - bulge(x), AXIAL)).collect();
            // The far tail adds nothing but denormals, which are slow.
            let axial: Vec<f32> =
                axial.into_iter().map(|weight| if weight < 1e-12 { 0.0 } else { weight }).collect();
            for (sums, row) in echo.chunks_mut(width).zip(across[tap * width..].chunks(width)) {
                itertools::izip!(sums, row, &axial).for_each(|(sum, value, weight)| *sum += weight * value);
            }
        }
        echo
    }
}

fn to_byte(grey: f32) -> u8 {
    (grey + 0.5) as u8
}

fn compress(power: f32) -> f32 {
    255.0 * (1.0 + 10.0 * power.log10() / RANGE_DB)
}

/// The mean of `compress(P)`, clipped to 0..255, when P is exponential with this mean.
fn expected_grey(mean_power: f32) -> f32 {
    let (black, mean) = (10_f64.powf(f64::from(-RANGE_DB) / 10.0), f64::from(mean_power));
    (255.0 / -black.ln() * (exponential_integral(black / mean) - exponential_integral(1.0 / mean))) as f32
}

/// E₁(x), by its power series below 2 and its continued fraction above.
fn exponential_integral(x: f64) -> f64 {
    const EULER_GAMMA: f64 = 0.577_215_664_901_532_9;
    if x < 2.0 {
        let series = (1..=16).rev().map(f64::from).fold(0.0, |rest, n| x / n * (1.0 / n - rest));
        return series - EULER_GAMMA - x.ln();
    }
    (-x).exp() / (1..=12).rev().map(f64::from).fold(x, |rest, n| x + n / (1.0 + n / rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponential_integral_matches_its_tables() {
        for (x, expected) in [(0.01, 4.037_929_6), (1.0, 0.219_383_9), (2.0, 0.048_900_5), (5.0, 0.001_148_3)]
        {
            assert!((exponential_integral(x) - expected).abs() < 1e-6, "{x}");
        }
    }

    #[test]
    fn speckle_averages_to_the_truth_while_the_tissue_moves() {
        let mut mean = vec![0.0; 64 * 48];
        let mut truth = Vec::new();
        for seed in 0..400 {
            let mut scanner = Scanner::new(64, 48, seed);
            (0..3).for_each(|_| scanner.advance());
            mean.iter_mut().zip(scanner.speckled()).for_each(|(mean, grey)| *mean += f64::from(grey) / 400.0);
            truth = scanner.truth();
        }
        let errors = || mean.iter().zip(&truth).map(|(mean, &truth)| mean - f64::from(truth));
        assert!(errors().sum::<f64>().abs() / (mean.len() as f64) < 0.3);
        // Speckle of 26 levels leaves 1.3 after 400 draws.
        assert!(errors().all(|error| error.abs() < 6.5));
    }
}
