//! The flow on the CPU: a band of rows for each thread, and a sum for λ between their sweeps.

use fearless_simd::{Level, Simd, dispatch};
use parking_lot::RwLock;
use rayon::prelude::*;

use super::band::{Band, ReadRow, Rows};
use super::rows::Pace;
use super::{OFFSET, Scheme, Settings};
use crate::device::cpu::{Total, band_rows};
use crate::device::ring::Span;
use crate::device::rounds::in_rounds;
use crate::frame::PlaneMut;
use crate::scene::Area;

#[derive(Default)]
pub(in crate::stages::tv) struct Flow {
    /// The width, height and band height that `bands` were made for, and whether with a mask.
    shape: (usize, usize, usize, bool),
    bands: Vec<Band>,
    /// The excess of each band's first and last row: in even sweeps and in odd ones.
    edges: [Vec<RwLock<Rows>>; 2],
}

impl Flow {
    pub fn run(&mut self, settings: Settings, level: Level, area: &Area, mut plane: PlaneMut<'_>) {
        let (input, size) = (plane.view(), [plane.width(), plane.height()]);
        let pull = self.prepare(settings, level, size, area.mask.is_some(), &|y, f, inside| {
            dispatch!(level, _simd => {
                input.read_row(y, &mut f[..size[0]], OFFSET);
                for (inside, &byte) in inside.unwrap_or_default().iter_mut().zip(area.mask_row(y).unwrap_or_default()) {
                    *inside = byte.into();
                }
            });
        });
        let Some(pull) = pull else { return };
        (self.bands.par_iter_mut().zip(plane.par_bands(self.shape.2)))
            .for_each(|(band, target)| dispatch!(level, simd => band.finish(simd, pull, target)));
    }

    /// Takes all steps but the last, and returns its dt·λ. `None` when every pixel is black.
    pub fn prepare(
        &mut self,
        Settings { iterations, sigma }: Settings,
        level: Level,
        [width, height]: [usize; 2],
        masked: bool,
        read: &ReadRow<'_>,
    ) -> Option<f32> {
        self.reshape((width, height, band_rows(width, height), masked));
        let [lit, total] = Total::of_pairs(
            self.bands.par_iter_mut().map(|band| dispatch!(level, simd => band.load(simd, read))),
        );
        let scheme = Scheme::new(sigma, lit, total)?;

        let pace = Pace::new(scheme, width * height);
        let pull = |sum: Total| (scheme.dt * scheme.lambda(sum.value())) as f32;
        let sum = in_rounds(&mut self.bands, iterations, |band, index, round| {
            let [last, next] = [round.number + 1, round.number].map(|turn| &self.edges[turn % 2]);
            band.take_neighbours(index.checked_sub(1).map(|above| &last[above]), last.get(index + 1));
            let pull = (round.number > 0).then(|| pull(round.sum));
            let share = if band.masked {
                dispatch!(level, simd => band.sweep::<_, true>(simd, pace, pull))
            } else {
                dispatch!(level, simd => band.sweep::<_, false>(simd, pace, pull))
            };
            band.give_edges(&mut next[index].write());
            share
        });
        Some(pull(sum))
    }

    /// Fills `line` with how far a span of row `y` is above the input after the last step.
    #[inline(always)]
    pub fn last_change<S: Simd>(&self, simd: S, pull: f32, y: usize, span: Span, line: &mut [f32]) {
        self.bands[y / self.shape.2].last_change(simd, pull, y, span, line);
    }

    fn reshape(&mut self, shape: (usize, usize, usize, bool)) {
        if std::mem::replace(&mut self.shape, shape) == shape {
            return;
        }
        let (width, height, rows, masked) = shape;
        let count = height.div_ceil(rows);
        self.bands.resize_with(count, Band::default);
        for (band, top) in self.bands.iter_mut().zip((0..height).step_by(rows)) {
            band.reshape(width, top..height.min(top + rows), height, masked);
        }
        for edges in &mut self.edges {
            edges.resize_with(count, RwLock::default);
            edges.iter_mut().for_each(|edges| edges.get_mut().reset(width, 2, 0.0));
        }
    }
}
