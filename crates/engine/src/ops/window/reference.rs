//! Plain windows, for the references.

use itertools::iproduct;

use crate::scene::Area;

/// Values on a lattice. There are none beyond it, nor outside the region.
#[derive(Clone)]
pub(crate) struct Samples {
    pub size: [usize; 2],
    pub values: Vec<Option<f32>>,
}

/// The offsets of a square window.
pub(crate) fn square(reach: usize) -> impl Iterator<Item = (isize, isize)> + Clone {
    let side = -(reach as isize)..=reach as isize;
    iproduct!(side.clone(), side).map(|(dy, dx)| (dx, dy))
}

/// The mean of (weight, value) pairs.
pub(crate) fn weighted_mean(terms: impl Iterator<Item = (f32, f32)>) -> f32 {
    let add = |sums: [f64; 2], (weight, value): (f32, f32)| {
        [sums[0] + f64::from(weight), sums[1] + f64::from(weight) * f64::from(value)]
    };
    let [weight, total] = terms.fold([0.0; 2], add);
    (total / weight) as f32
}

/// Gives each pixel of the region the level that `filter` finds from the picture and its place.
pub(crate) fn filter(area: &Area, grey: &mut [f32], filter: impl Fn(&Samples, isize, isize, f32) -> f32) {
    let pixels = Samples::of(area, grey);
    let filtered = Samples::from_fn(pixels.size, |x, y| Some(filter(&pixels, x, y, pixels.at(x, y)?)));
    for (grey, filtered) in grey.iter_mut().zip(filtered.values) {
        *grey = filtered.unwrap_or(*grey);
    }
}

impl Samples {
    /// The pixels of the region.
    pub fn of(area: &Area, grey: &[f32]) -> Self {
        Self::from_fn([area.rect.width, area.rect.height], |x, y| {
            let (x, y) = (x as usize, y as usize);
            area.mask_row(y).is_none_or(|mask| mask[x] == 1).then(|| grey[y * area.rect.width + x])
        })
    }

    pub fn from_fn(size: [usize; 2], value: impl Fn(isize, isize) -> Option<f32>) -> Self {
        let places = iproduct!(0..size[1] as isize, 0..size[0] as isize);
        Self { size, values: places.map(|(y, x)| value(x, y)).collect() }
    }

    pub fn at(&self, x: isize, y: isize) -> Option<f32> {
        let [width, height] = self.size.map(|side| side as isize);
        ((0..width).contains(&x) && (0..height).contains(&y))
            .then(|| self.values[(y * width + x) as usize])?
    }

    /// The values in a rectangle of `size` with its top left at (x, y).
    pub fn within(&self, x: isize, y: isize, size: [isize; 2]) -> impl Iterator<Item = f32> + Clone {
        iproduct!(y..y + size[1], x..x + size[0]).filter_map(|(y, x)| self.at(x, y))
    }

    /// The bilinear mean of the values around pixel (x, y), when each stands for `step` pixels.
    pub fn between(&self, step: [usize; 2], x: isize, y: isize) -> Option<f32> {
        let place = |pixel: isize, step: usize| (pixel as f32 + 0.5) / step as f32 - 0.5;
        let (x, y) = (place(x, step[0]), place(y, step[1]));
        let (mut total, mut weight) = (0.0, 0.0);
        for (row, column) in iproduct!([y.floor(), y.floor() + 1.0], [x.floor(), x.floor() + 1.0]) {
            if let Some(value) = self.at(column as isize, row as isize) {
                let share = (1.0 - (column - x).abs()) * (1.0 - (row - y).abs());
                (total, weight) = (total + share * value, weight + share);
            }
        }
        (weight > 0.0).then(|| total / weight)
    }
}
