//! The flow on the CPU.
//!
//! Each thread has a band of rows, and sweeps it once per iteration: it advances a row by the
//! stored excess, and finds the next excess of the row above while both are in the cache.
//! A band also advances one row of each neighbour, so between sweeps the bands trade only the
//! excess of their edge rows, and sum λ.

use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::rows::{self, PAD};
use super::{OFFSET, Scheme, Settings};
use crate::device::cpu::{Total, band_rows};
use crate::device::simd::{Aligned, WIDEST};
use crate::frame::{PlaneMut, PlaneRef};
use crate::scene::Area;

#[derive(Default)]
pub(in crate::stage::tv) struct Flow {
    /// The width, height and band height that `bands` were made for, and whether with a mask.
    shape: (usize, usize, usize, bool),
    bands: Vec<Band>,
    /// The excess of each band's first and last row: from the last sweep, and for the next.
    edges: [Vec<Rows>; 2],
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

        let mut pull = None;
        for _ in 0..iterations {
            self.edges.swap(0, 1);
            let [last, next] = &mut self.edges;
            let sweeps = self.bands.par_iter_mut().zip(next).enumerate().map(|(index, (band, edges))| {
                band.take_neighbours(index.checked_sub(1).map(|above| &last[above]), last.get(index + 1));
                dispatch!(level, simd => band.sweep(simd, scheme, pull, edges))
            });
            pull = Some((scheme.dt * scheme.lambda(sweeps.sum::<Total>().value())) as f32);
        }
        let pull = pull.unwrap_or_default();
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
            edges.resize_with(count, Rows::default);
            edges.iter_mut().for_each(|edges| edges.reset(width, 2, 0.0));
        }
    }
}

/// Rows with the padding that [`rows`] expects.
#[derive(Default)]
struct Rows {
    floats: Aligned,
    pitch: usize,
}

impl Rows {
    fn reset(&mut self, width: usize, count: usize, value: f32) {
        self.pitch = width.next_multiple_of(WIDEST) + 2 * PAD;
        self.floats.reset(self.pitch * count, value);
    }

    #[inline(always)]
    fn row(&self, index: usize) -> &[f32] {
        &self.floats[index * self.pitch..][..self.pitch]
    }

    #[inline(always)]
    fn row_mut(&mut self, index: usize) -> &mut [f32] {
        &mut self.floats[index * self.pitch..][..self.pitch]
    }
}

/// Its own rows are 1 to `rows.len()`. The row before them and the row after are the neighbours'.
#[derive(Default)]
struct Band {
    width: usize,
    /// Which of the plane's rows it owns.
    rows: std::ops::Range<usize>,
    /// The first and the last of its rows that exist in the plane.
    first: usize,
    last: usize,
    masked: bool,
    f: Rows,
    u: Rows,
    /// By how much a step with λ = 0 would leave u above f.
    excess: Rows,
    /// 1 in the region and 0 outside. Without a mask, one row serves for all.
    inside: Rows,
    /// Rightward, downward, and downward in the row above.
    flux: [Rows; 3],
}

impl Band {
    fn reshape(&mut self, width: usize, rows: std::ops::Range<usize>, height: usize, masked: bool) {
        let count = rows.len() + 2;
        (self.first, self.last) = (usize::from(rows.start == 0), rows.len() + usize::from(rows.end < height));
        (self.width, self.rows, self.masked) = (width, rows, masked);
        self.f.reset(width, count, OFFSET);
        self.u.reset(width, count, OFFSET);
        self.excess.reset(width, count, 0.0);
        self.inside.reset(width, if masked { count } else { 1 }, 0.0);
        self.inside.row_mut(0)[PAD..][..width].fill(1.0);
        self.flux.iter_mut().for_each(|flux| flux.reset(width, 1, 0.0));
    }

    /// Returns the number of lit pixels in its own rows, and the sum of their grey levels.
    #[inline(always)]
    fn load<S: Simd>(&mut self, simd: S, plane: PlaneRef<'_>, area: &Area) -> [Total; 2] {
        let (mut lit, mut total) = (Total::default(), Total::default());
        for row in self.first..=self.last {
            let y = self.rows.start + row - 1;
            plane.read_row(y, &mut self.f.row_mut(row)[PAD..][..self.width], OFFSET);
            self.u.row_mut(row).copy_from_slice(self.f.row(row));
            self.repeat_sides(row);
            if let Some(mask) = area.mask_row(y) {
                for (inside, &byte) in self.inside.row_mut(row)[PAD..].iter_mut().zip(mask) {
                    *inside = byte.into();
                }
            }
            if self.rows.contains(&y) {
                let census =
                    rows::census(simd, self.f.row(row), self.inside.row(if self.masked { row } else { 0 }));
                (lit, total) = (lit + census[0].into(), total + census[1].into());
            }
        }
        [lit, total]
    }

    /// The last vector may reach past the row's end. With u = f there, it adds nothing to λ's sum.
    #[inline(always)]
    fn repeat_sides(&mut self, row: usize) {
        let (u, end) = (self.u.row_mut(row), PAD + self.width);
        let last = u[end - 1];
        u[PAD - 1] = u[PAD];
        u[end..][..PAD].fill(last);
        self.f.row_mut(row)[end..][..PAD].fill(last);
    }

    fn take_neighbours(&mut self, above: Option<&Rows>, below: Option<&Rows>) {
        if let Some(edges) = above {
            self.excess.row_mut(0).copy_from_slice(edges.row(1));
        }
        if let Some(edges) = below {
            self.excess.row_mut(self.last).copy_from_slice(edges.row(0));
        }
    }

    /// Takes a step if `pull`, which is dt·λ, is known. Then finds the new excess, and its share of λ's sum.
    #[inline(always)]
    fn sweep<S: Simd>(&mut self, simd: S, scheme: Scheme, pull: Option<f32>, edges: &mut Rows) -> Total {
        let mut sum = Total::default();
        let mut advanced = self.first;
        self.flux[1].row_mut(0).fill(0.0);
        for row in self.first..=self.rows.len() {
            let below = self.last.min(row + 1);
            while let Some(pull) = pull.filter(|_| advanced <= below) {
                let (f, excess) = (self.f.row(advanced), self.excess.row(advanced));
                rows::advance(simd, self.u.row_mut(advanced), f, excess, pull);
                self.repeat_sides(advanced);
                advanced += 1;
            }
            self.find_flux(simd, [self.first.max(row.saturating_sub(1)), row, below], scheme.delta as f32);
            if row > 0 {
                let (flux, u, f) =
                    (self.flux.each_ref().map(|flux| flux.row(0)), self.u.row(row), self.f.row(row));
                sum = sum + rows::excess(simd, flux, u, f, scheme.dt as f32, self.excess.row_mut(row)).into();
            }
        }
        edges.row_mut(0).copy_from_slice(self.excess.row(1));
        edges.row_mut(1).copy_from_slice(self.excess.row(self.rows.len()));
        sum
    }

    /// Of the middle one of three rows.
    #[inline(always)]
    fn find_flux<S: Simd>(&mut self, simd: S, around: [usize; 3], delta: f32) {
        self.flux.swap(1, 2);
        let u = around.map(|row| self.u.row(row));
        let [rightward, downward, _] = self.flux.each_mut().map(|flux| flux.row_mut(0));
        if self.masked {
            rows::flux::<S, true>(
                simd,
                u,
                around.map(|row| self.inside.row(row)),
                delta,
                [rightward, downward],
            );
        } else {
            rows::flux::<S, false>(simd, u, u, delta, [rightward, downward]);
        }
    }

    /// Takes the last step, into `target`.
    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, pull: f32, mut target: PlaneMut<'_>) {
        for row in 1..=self.rows.len() {
            rows::advance(simd, self.u.row_mut(row), self.f.row(row), self.excess.row(row), pull);
            target.write_row(row - 1, &self.u.row(row)[PAD..][..self.width], OFFSET);
        }
    }
}
