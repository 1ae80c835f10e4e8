//! Pictures at a chosen scale, and how well their edges agree with an outline.

use itertools::iproduct;

use super::shapes::Point;

/// Rows of grey levels.
#[derive(Clone, Copy)]
pub(super) struct Grey<'a> {
    pub levels: &'a [f32],
    pub width: usize,
    pub height: usize,
}

impl Grey<'_> {
    /// Samples at `origin` and every `step` pixels from it, through a Gaussian that is `blur` steps
    /// wide. Beyond the picture, its border repeats.
    fn resample(self, origin: Point, step: f32, size: [usize; 2], blur: f32) -> Vec<f32> {
        // Any narrower, and an enlargement would show the pixels' own edges.
        let sigma = (blur * step).max(0.6);
        let taps = |centre: f32, length: usize| {
            let centre = centre.clamp(0.0, (length - 1) as f32);
            let first = (centre - 3.0 * sigma).ceil() as usize;
            let last = ((centre + 3.0 * sigma) as usize).min(length - 1);
            let bell = |at: usize| (-0.5 * ((at as f32 - centre) / sigma).powi(2)).exp();
            let mut weights = Vec::from_iter((first..=last).map(bell));
            let sum: f32 = weights.iter().sum();
            weights.iter_mut().for_each(|weight| *weight /= sum);
            (first, weights)
        };
        let columns = Vec::from_iter((0..size[0]).map(|x| taps(origin[0] + x as f32 * step, self.width)));
        let (mut row, mut samples) = (vec![0.0; self.width], Vec::with_capacity(size[0] * size[1]));
        for y in 0..size[1] {
            let (first, weights) = taps(origin[1] + y as f32 * step, self.height);
            row.fill(0.0);
            for (source, weight) in self.levels[first * self.width..].chunks(self.width).zip(weights) {
                row.iter_mut().zip(source).for_each(|(sum, level)| *sum += weight * level);
            }
            samples.extend(columns.iter().map(|(first, weights)| {
                row[*first..].iter().zip(weights).map(|(level, weight)| level * weight).sum::<f32>()
            }));
        }
        samples
    }
}

/// The blur before the gradient is taken, in samples.
const BLUR: f32 = 0.9;
/// What is left at this blur is shading.
const SHADING: f32 = 3.0;
/// An edge has half its full strength at this many times the median gradient.
const HALF_STRENGTH: f32 = 1.5;
/// The least that counts as the median gradient, in grey levels a sample. In a flat picture,
/// rounding would otherwise make edges.
const FAINTEST: f32 = 0.1;

/// What is done to the picture before its gradient is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Preprocessing {
    Plain,
    /// Without its shading, which drowns the rim of one bone behind another and widens strong edges.
    /// That leaves an echo of the opposite sign beside each, which can pass for a faint outline.
    Sharpened,
}

/// Gradients on a grid, shortened to less than 1. A faint rim that goes all the way round then
/// counts for more than a bright scrap, and exposure counts for little.
pub(super) struct Edges {
    pub vectors: Vec<Point>,
    pub size: [usize; 2],
}

impl Edges {
    /// On the grid of [`Grey::resample`]. There are none beyond the picture.
    pub fn new(grey: Grey, origin: Point, step: f32, size: [usize; 2], detail: Preprocessing) -> Self {
        let [width, height] = size;
        let mut levels = grey.resample(origin, step, size, BLUR);
        if detail == Preprocessing::Sharpened {
            let shading = Grey { levels: &levels, width, height }.resample([0.0; 2], 1.0, size, SHADING);
            levels.iter_mut().zip(shading).for_each(|(level, shade)| *level -= shade);
        }
        let inside = |axis: usize, length: usize| {
            let within = move |at: usize| (0.0..length as f32).contains(&(origin[axis] + at as f32 * step));
            (1..size[axis].saturating_sub(1)).filter(move |&at| within(at - 1) && within(at + 1))
        };
        let (mut vectors, mut lengths) = (vec![[0.0; 2]; width * height], Vec::new());
        for (y, x) in iproduct!(inside(1, grey.height), inside(0, grey.width)) {
            let at = y * width + x;
            vectors[at] = [1, width].map(|next| (levels[at + next] - levels[at - next]) / 2.0);
            // Flat margins say nothing of the contrast in the body.
            lengths.extend(Some(length(vectors[at])).filter(|&length| length > FAINTEST / 10.0));
        }
        let middle = lengths.len() / 2;
        let median =
            if lengths.is_empty() { 0.0 } else { *lengths.select_nth_unstable_by(middle, f32::total_cmp).1 };
        for vector in &mut vectors {
            let divisor = length(*vector) + HALF_STRENGTH * median.max(FAINTEST);
            *vector = vector.map(|part| part / divisor);
        }
        Self { vectors, size }
    }

    /// Interpolated between the samples.
    pub fn at(&self, [x, y]: Point) -> Point {
        let ([width, height], column, row) = (self.size, x as usize, y as usize);
        if x < 0.0 || y < 0.0 || column + 1 >= width || row + 1 >= height {
            return [0.0; 2];
        }
        let mix = |a: Point, b: Point, share: f32| [0, 1].map(|axis| a[axis] + share * (b[axis] - a[axis]));
        let across = |at: usize| mix(self.vectors[at], self.vectors[at + 1], x - column as f32);
        mix(across(row * width + column), across((row + 1) * width + column), y - row as f32)
    }
}

fn length([x, y]: Point) -> f32 {
    (x * x + y * y).sqrt()
}

/// From 0 to 1: the strength of an edge, if it is brighter towards the unit vector `bright`. It
/// halves when the two are 20 degrees apart.
#[inline]
pub(super) fn agreement(edge: Point, bright: Point) -> f32 {
    let forward = (edge[0] * bright[0] + edge[1] * bright[1]).max(0.0);
    let aligned = forward * forward / (edge[0] * edge[0] + edge[1] * edge[1] + f32::EPSILON);
    forward * aligned.powi(5)
}
