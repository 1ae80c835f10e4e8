//! PSNR, SSIM and NCC between grey pictures, gathered over any number of frames.

use rayon::prelude::*;

const PEAK: f64 = 255.0;
/// SSIM's Gaussian window, as in Wang et al. (2004) and scikit-image.
const WINDOW: usize = 11;
const WINDOW_SIGMA: f64 = 1.5;

/// The means of a, b, a², b² and ab, or their sums.
type Moments = [f64; 5];

fn moments(a: f32, b: f32) -> Moments {
    let (a, b) = (f64::from(a), f64::from(b));
    [a, b, a * a, b * b, a * b]
}

fn weighted_sum(terms: impl Iterator<Item = (f64, Moments)>) -> Moments {
    terms.fold([0.0; 5], |sums, (weight, term)| std::array::from_fn(|i| sums[i] + weight * term[i]))
}

#[derive(Default)]
pub struct Similarity {
    pixels: f64,
    squared_error: f64,
    sums: Moments,
    windows: f64,
    ssim: f64,
}

impl Similarity {
    /// Adds a pair of frames, each as rows of `width` levels. Only the pixels that are `counted` count, and
    /// the windows that are centred on them.
    pub fn add(&mut self, reference: &[f32], test: &[f32], width: usize, counted: &[bool]) {
        let pairs =
            || reference.iter().zip(test).zip(counted).filter_map(|(pair, counts)| counts.then_some(pair));
        self.pixels += pairs().count() as f64;
        self.squared_error += pairs().map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>();
        self.sums = weighted_sum(pairs().map(|(&a, &b)| (1.0, moments(a, b))).chain([(1.0, self.sums)]));

        let [across, down] = [width, reference.len() / width].map(|side| side.saturating_sub(WINDOW - 1));
        let centres = |y: usize| &counted[(y + WINDOW / 2) * width + WINDOW / 2..][..across];
        let rows = (0..down)
            .into_par_iter()
            .map(|y| ssim_row(&reference[y * width..], &test[y * width..], width, centres(y)));
        self.ssim += rows.collect::<Vec<_>>().iter().sum::<f64>();
        self.windows += (0..down).flat_map(centres).filter(|&&counts| counts).count() as f64;
    }

    /// Whether no pixel has counted.
    pub fn is_empty(&self) -> bool {
        self.pixels == 0.0
    }

    /// In dB, from the mean squared error of all frames. Infinite when they are identical.
    pub fn psnr(&self) -> f64 {
        10.0 * (PEAK * PEAK * self.pixels / self.squared_error).log10()
    }

    /// `None` when the frames are smaller than the window.
    pub fn ssim(&self) -> Option<f64> {
        (self.windows > 0.0).then(|| self.ssim / self.windows)
    }

    /// Σab / √(Σa² Σb²), as in Gulo et al. (2016). `None` when just one side is all black.
    pub fn ncc(&self) -> Option<f64> {
        let [_, _, aa, bb, ab] = self.sums;
        if self.squared_error == 0.0 { Some(1.0) } else { (aa * bb > 0.0).then(|| ab / (aa * bb).sqrt()) }
    }
}

/// The sum of SSIM over the windows whose top row starts the slices, and that are `counted`.
fn ssim_row(reference: &[f32], test: &[f32], width: usize, counted: &[bool]) -> f64 {
    const C1: f64 = 0.01 * PEAK * 0.01 * PEAK;
    const C2: f64 = 0.03 * PEAK * 0.03 * PEAK;
    let bell: [f64; WINDOW] =
        std::array::from_fn(|i| (-0.5 * ((i as f64 - (WINDOW / 2) as f64) / WINDOW_SIGMA).powi(2)).exp());
    let total: f64 = bell.iter().sum();
    let weights = bell.map(|weight| weight / total);
    let column = |x: usize| {
        weighted_sum(
            (0..WINDOW).map(|y| (weights[y], moments(reference[y * width + x], test[y * width + x]))),
        )
    };
    let columns: Vec<Moments> = (0..width).map(column).collect();
    let ssim = |window: &[Moments]| {
        let [a, b, aa, bb, ab] = weighted_sum(weights.into_iter().zip(window.iter().copied()));
        (2.0 * a * b + C1) * (2.0 * (ab - a * b) + C2)
            / ((a * a + b * b + C1) * (aa - a * a + bb - b * b + C2))
    };
    columns.windows(WINDOW).zip(counted).filter(|window| *window.1).map(|window| ssim(window.0)).sum()
}
