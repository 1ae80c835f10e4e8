//! The flow on the CPU.
//!
//! Each thread has a band of rows, and sweeps it once per iteration: it advances rows by the
//! stored excess, and finds their next excess while they are in the cache.
//! A band also advances one row of each neighbour, so between sweeps the bands trade only the
//! excess of their edge rows, and sum λ.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::rows::{self, Advance, Excess, Flux, PAD, Pass, Root};
use super::{OFFSET, Scheme, Settings};
use crate::device::cpu::{Total, band_rows};
use crate::device::simd::{Aligned, Each, WIDEST};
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

        let (dt, root) = (scheme.dt as f32, Root::new(scheme.delta, plane.width() * plane.height()));
        let mut pull = None;
        for _ in 0..iterations {
            self.edges.swap(0, 1);
            let [last, next] = &mut self.edges;
            let sweeps = self.bands.par_iter_mut().zip(next).enumerate().map(|(index, (band, edges))| {
                band.take_neighbours(index.checked_sub(1).map(|above| &last[above]), last.get(index + 1));
                if band.masked {
                    dispatch!(level, simd => band.sweep::<_, true>(simd, dt, root, pull, edges))
                } else {
                    dispatch!(level, simd => band.sweep::<_, false>(simd, dt, root, pull, edges))
                }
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
    /// The flux of the last few rows, the newest first.
    rightward: [Rows; 2],
    downward: [Rows; 3],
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
        self.rightward.iter_mut().chain(&mut self.downward).for_each(|flux| flux.reset(width, 1, 0.0));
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
    ///
    /// One loop finds a row's flux, advances the row two below, and finds the excess of the row above.
    /// None waits for another, so the divider, the multipliers and the cache are all kept busy.
    #[inline(always)]
    fn sweep<S: Simd, const MASKED: bool>(
        &mut self,
        simd: S,
        dt: f32,
        root: Root,
        pull: Option<f32>,
        edges: &mut Rows,
    ) -> Total {
        let (len, count, pitch) = (rows::extent::<S>(self.f.row(0)), self.rows.len(), self.f.pitch);
        let mut sum = Total::default();
        for (row, pull) in (self.first..=self.last).take(2).zip(pull.into_iter().cycle()) {
            self.advance(simd, row, pull);
        }
        self.downward[0].row_mut(0).fill(0.0);
        for row in self.first..=count + 1 {
            self.rightward.swap(0, 1);
            self.downward.swap(1, 2);
            self.downward.swap(0, 1);
            let pull = pull.filter(|_| row + 2 <= self.last);
            let (ahead, ([rightward, behind], [downward, below, above])) =
                ((row + 2).min(count + 2) * pitch, (&mut self.rightward, &mut self.downward));
            let ((u, u_ahead), (excess, excess_ahead)) =
                (self.u.floats.split_at_mut(ahead), self.excess.floats.split_at_mut(ahead));
            let u = |row: usize| &u[row * pitch..][..pitch];
            let around = [self.first.max(row.saturating_sub(1)), self.last.min(row), self.last.min(row + 1)];
            let inside = around.each(|row| if MASKED { self.inside.row(row) } else { u(row) });
            let mut flux = Flux::<MASKED>::new(
                len,
                around.each(u),
                inside,
                root,
                [rightward.row_mut(0), downward.row_mut(0)],
            );
            let done = row.saturating_sub(1);
            let mut excess = Excess::new(
                simd,
                len,
                [behind.row(0), below.row(0), above.row(0)],
                [u(done), self.f.row(done)],
                dt,
                &mut excess[done * pitch..],
            );
            if let Some(pull) = pull {
                let mut advance = Advance::new(len, u_ahead, self.f.row(row + 2), excess_ahead, pull);
                (&mut advance, &mut flux, &mut excess).run(simd, len);
            } else {
                if row <= count {
                    flux.run(simd, len);
                }
                excess.run(simd, len);
            }
            // Before its own rows, the excess is a neighbour's or nobody's, and is not read again.
            if done > 0 {
                sum = sum + excess.terms.reduce_sum().into();
            }
            if pull.is_some() {
                self.repeat_sides(row + 2);
            }
        }
        edges.row_mut(0).copy_from_slice(self.excess.row(1));
        edges.row_mut(1).copy_from_slice(self.excess.row(count));
        sum
    }

    #[inline(always)]
    fn advance<S: Simd>(&mut self, simd: S, row: usize, pull: f32) {
        let len = rows::extent::<S>(self.f.row(0));
        Advance::new(len, self.u.row_mut(row), self.f.row(row), self.excess.row(row), pull).run(simd, len);
        self.repeat_sides(row);
    }

    /// Takes the last step, into `target`.
    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, pull: f32, mut target: PlaneMut<'_>) {
        for row in 1..=self.rows.len() {
            self.advance(simd, row, pull);
            target.write_row(row - 1, &self.u.row(row)[PAD..][..self.width], OFFSET);
        }
    }
}
