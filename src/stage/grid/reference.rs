//! The definition of the way to the grid and back.

use itertools::iproduct;

use super::{BRIGHT, Blend, Grid};
use crate::scene::Area;

/// Values on a grid. There are none beyond it, nor where no pixel is inside the region.
#[derive(Clone)]
pub(in crate::stage) struct Samples {
    pub size: [usize; 2],
    pub values: Vec<Option<f32>>,
}

impl Samples {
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

fn pixels(area: &Area, grey: &[f32]) -> Samples {
    Samples::from_fn([area.rect.width, area.rect.height], |x, y| {
        let (x, y) = (x as usize, y as usize);
        area.mask_row(y).is_none_or(|mask| mask[x] == 1).then(|| grey[y * area.rect.width + x])
    })
}

/// Each sample is the mean of its pixels inside the region.
pub(in crate::stage) fn gather(grid: Grid, area: &Area, grey: &[f32]) -> Samples {
    let (pixels, step) = (pixels(area, grey), grid.step.map(|step| step as isize));
    Samples::from_fn(grid.size, |x, y| {
        let own = pixels.within(x * step[0], y * step[1], step);
        let count = own.clone().count();
        (count > 0).then(|| own.sum::<f32>() / count as f32)
    })
}

pub(in crate::stage) fn scatter(grid: Grid, smooth: &Samples, blend: Blend, area: &Area, grey: &mut [f32]) {
    let pixels = pixels(area, grey);
    let blended = Samples::from_fn(pixels.size, |x, y| {
        let (f, u) = (pixels.at(x, y)?, smooth.between(grid.step, x, y)?);
        let kept = ((f - u) * blend.per_spread - BRIGHT).clamp(blend.texture, 1.0);
        Some((u + kept * (f - u)).clamp(0.0, 255.0))
    });
    for (grey, blended) in grey.iter_mut().zip(blended.values) {
        *grey = blended.unwrap_or(*grey);
    }
}
