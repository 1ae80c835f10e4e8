//! One thread's rows of the flow on the CPU.
//!
//! A band is swept once per iteration: rows advance by the stored excess, and their next excess is
//! found while they are in the cache. A band also advances one row of each neighbour, so between
//! sweeps the bands trade only the excess of their edge rows.

use fearless_simd::Simd;
use fearless_simd::prelude::*;
use parking_lot::RwLock;

use super::rows::{Advance, Excess, Flux, PAD, Pace, Pass};
use super::{OFFSET, rows};
use crate::device::cpu::Total;
use crate::device::ring::Span;
use crate::device::simd::{Aligned, Each, WIDEST};
use crate::frame::PlaneMut;

/// Fills a line with a row's grey levels plus [`OFFSET`], and if there is a mask, another with 1 inside it
/// and 0 elsewhere. Both have whole vectors.
pub(in crate::stages::tv) type ReadRow<'a> = dyn Fn(usize, &mut [f32], Option<&mut [f32]>) + Sync + 'a;

/// Rows with the padding that [`rows`] expects.
#[derive(Default)]
pub(super) struct Rows {
    floats: Aligned,
    pitch: usize,
}

impl Rows {
    pub fn reset(&mut self, width: usize, count: usize, value: f32) {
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
pub(super) struct Band {
    width: usize,
    /// Which of the plane's rows it owns.
    rows: std::ops::Range<usize>,
    /// The first and the last of its rows that exist in the plane.
    first: usize,
    last: usize,
    pub masked: bool,
    f: Rows,
    u: Rows,
    /// By how much a step with λ = 0 would leave u above f.
    excess: Rows,
    /// 1 in the region and 0 outside. Without a mask, one row serves for all.
    inside: Rows,
    /// Where each row has pixels of the region. Beyond that, its flux and its excess are zero.
    spans: Vec<Span>,
    /// The flux of the last few rows, the newest first.
    rightward: [Rows; 2],
    downward: [Rows; 3],
}

impl Band {
    pub fn reshape(&mut self, width: usize, rows: std::ops::Range<usize>, height: usize, masked: bool) {
        let count = rows.len() + 2;
        (self.first, self.last) = (usize::from(rows.start == 0), rows.len() + usize::from(rows.end < height));
        (self.width, self.rows, self.masked) = (width, rows, masked);
        self.f.reset(width, count, OFFSET);
        self.u.reset(width, count, OFFSET);
        self.excess.reset(width, count, 0.0);
        self.inside.reset(width, if masked { count } else { 1 }, 0.0);
        self.inside.row_mut(0)[PAD..][..width].fill(1.0);
        self.spans = vec![Span::whole(width); count];
        self.rightward.iter_mut().chain(&mut self.downward).for_each(|flux| flux.reset(width, 1, 0.0));
    }

    /// Returns the number of lit pixels in its own rows, and the sum of their grey levels.
    #[inline(always)]
    pub fn load<S: Simd>(&mut self, simd: S, read: &ReadRow<'_>) -> [Total; 2] {
        let (mut lit, mut total) = (Total::default(), Total::default());
        let whole = Span::whole(self.width);
        for row in self.first..=self.last {
            let y = self.rows.start + row - 1;
            let inside = self.masked.then(|| whole.cut_mut(self.inside.row_mut(row)));
            read(y, whole.cut_mut(self.f.row_mut(row)), inside);
            self.u.row_mut(row).copy_from_slice(self.f.row(row));
            self.repeat_sides(row);
            if self.masked {
                self.spans[row] = Span::of(whole.cut(self.inside.row(row), 0));
                self.spans[row].cut_amid(0.0, self.excess.row_mut(row));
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

    pub fn take_neighbours(&mut self, above: Option<&RwLock<Rows>>, below: Option<&RwLock<Rows>>) {
        if let Some(edges) = above {
            self.excess.row_mut(0).copy_from_slice(edges.read().row(1));
        }
        if let Some(edges) = below {
            self.excess.row_mut(self.last).copy_from_slice(edges.read().row(0));
        }
    }

    pub fn give_edges(&self, edges: &mut Rows) {
        edges.row_mut(0).copy_from_slice(self.excess.row(1));
        edges.row_mut(1).copy_from_slice(self.excess.row(self.rows.len()));
    }

    /// Takes a step if `pull`, which is dt·λ, is known. Then finds the new excess, and its share of λ's sum.
    #[inline(always)]
    pub fn sweep<S: Simd, const MASKED: bool>(&mut self, simd: S, pace: Pace, pull: Option<f32>) -> Total {
        if let Some(pull) = pull {
            for row in self.first..=self.last.min(self.first + 1) {
                self.advance(simd, row, pull);
            }
        }
        self.downward[0].row_mut(0).fill(0.0);
        let mut sum = Total::default();
        for row in self.first..=self.rows.len() + 1 {
            let pull = pull.filter(|_| row + 2 <= self.last);
            let terms = self.around::<S, MASKED>(simd, row, pace, pull);
            // Row 0's excess is a neighbour's or nobody's, and is not read again.
            if row > 1 {
                sum = sum + terms.into();
            }
            if pull.is_some() {
                self.repeat_sides(row + 2);
            }
        }
        sum
    }

    /// Finds the flux of `row`, advances the row two below if `pull` is given, and finds the excess of
    /// the row above, whose terms of λ's sum it returns. None of the three waits for another, so in
    /// one loop they keep the divider, the multipliers and the cache all busy.
    #[inline(always)]
    fn around<S: Simd, const MASKED: bool>(
        &mut self,
        simd: S,
        row: usize,
        pace: Pace,
        pull: Option<f32>,
    ) -> f32 {
        self.rightward.swap(0, 1);
        self.downward.swap(1, 2);
        self.downward.swap(0, 1);
        let ([rightward, right_behind], [downward, down_behind, down_before]) =
            (&mut self.rightward, &mut self.downward);
        let (pitch, behind) = (self.f.pitch, row.saturating_sub(1));
        let mut span = self.spans[self.first];
        if MASKED {
            let near = &self.spans[behind.max(self.first)..=self.last.min(row + 2)];
            span = near.iter().fold(Span::default(), |span, &other| span.union(other));
            span.cut_amid(0.0, rightward.row_mut(0));
            span.cut_amid(0.0, downward.row_mut(0));
        }
        let ahead = (row + 2).min(self.rows.len() + 2) * pitch;
        let (u, u_ahead) = self.u.floats.split_at_mut(ahead);
        let (excess, excess_ahead) = self.excess.floats.split_at_mut(ahead);
        let u = |row: usize| &u[row * pitch..][..pitch];

        let three = [behind.max(self.first), row.min(self.last), self.last.min(row + 1)];
        let inside = three.each(|row| if MASKED { self.inside.row(row) } else { u(row) });
        let mut flux = Flux::<MASKED>::new(
            span,
            three.each(u),
            inside,
            pace,
            [rightward.row_mut(0), downward.row_mut(0)],
        );
        let found = [right_behind.row(0), down_behind.row(0), down_before.row(0)];
        let mut excess = Excess::new(
            simd,
            span,
            found,
            [u(behind), self.f.row(behind)],
            pace.dt,
            &mut excess[behind * pitch..],
        );
        if let Some(pull) = pull {
            let mut advance = Advance::new(span, u_ahead, self.f.row(row + 2), excess_ahead, pull);
            // The test here keeps the choice of root out of the loop.
            if !pace.exact {
                (&mut flux, &mut advance, &mut excess).run(simd, span);
                return excess.terms.reduce_sum();
            }
            advance.run(simd, span);
        }
        if row <= self.rows.len() {
            flux.run(simd, span);
        }
        excess.run(simd, span);
        excess.terms.reduce_sum()
    }

    #[inline(always)]
    fn advance<S: Simd>(&mut self, simd: S, row: usize, pull: f32) {
        let span = self.spans[row];
        Advance::new(span, self.u.row_mut(row), self.f.row(row), self.excess.row(row), pull).run(simd, span);
        self.repeat_sides(row);
    }

    /// See [`Flow::last_change`](super::cpu::Flow::last_change).
    #[inline(always)]
    pub fn last_change<S: Simd>(&self, simd: S, pull: f32, y: usize, span: Span, line: &mut [f32]) {
        let row = y + 1 - self.rows.start;
        rows::last_change(simd, span, [self.u.row(row), self.f.row(row), self.excess.row(row)], pull, line);
    }

    /// Takes the last step, into `target`.
    #[inline(always)]
    pub fn finish<S: Simd>(&mut self, simd: S, pull: f32, mut target: PlaneMut<'_>) {
        for row in 1..=self.rows.len() {
            self.advance(simd, row, pull);
            target.write_row(row - 1, &self.u.row(row)[PAD..][..self.width], OFFSET);
        }
    }
}
