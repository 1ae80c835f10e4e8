//! The flow on the CPU: a band of rows for each thread, and a sum for λ between their sweeps.

use fearless_simd::{Level, dispatch};
use parking_lot::RwLock;
use rayon::prelude::*;

use super::band::{Band, Rows};
use super::rows::Pace;
use super::{Scheme, Settings};
use crate::device::cpu::{Total, band_rows};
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
    pub fn run(
        &mut self,
        Settings { iterations, sigma }: Settings,
        level: Level,
        area: &Area,
        mut plane: PlaneMut<'_>,
    ) {
        let rows = band_rows(plane.width(), plane.height());
        self.reshape((plane.width(), plane.height(), rows, area.mask.is_some()));

        let input = plane.view();
        let [lit, total] = Total::of_pairs(
            self.bands.par_iter_mut().map(|band| dispatch!(level, simd => band.load(simd, input, area))),
        );
        let Some(scheme) = Scheme::new(sigma, lit, total) else { return };

        let pace = Pace::new(scheme, plane.width() * plane.height());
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
        let pull = pull(sum);
        (self.bands.par_iter_mut().zip(plane.par_bands(rows)))
            .for_each(|(band, target)| dispatch!(level, simd => band.finish(simd, pull, target)));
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
