//! From a change of the samples to the pixels on the CPU.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use itertools::izip;

use crate::device::ring::{Ring, Span};
use crate::device::simd::{Each, WIDEST};
use crate::frame::PlaneMut;
use crate::ops::grid::Grid;
use crate::scene::Area;

/// Scatters a [`Change`](crate::ops::grid::reference::Change) to one band of pixels. Each pair of lines
/// here is what is added, and the share that is replaced.
#[derive(Default)]
pub(crate) struct Scatter {
    samples: [Ring; 2],
    /// The last two rows of samples, interpolated across.
    wide: [Ring<2>; 2],
    /// A row of pixels, between those two or with the mask applied.
    pixels: [Ring; 2],
}

impl Scatter {
    /// `band` is the pixels from row `top` on. `change` is asked for one row of samples after another. It
    /// fills two padded lines, and returns the span outside which they are zero.
    pub fn run(
        &mut self,
        level: Level,
        grid: Grid,
        area: &Area,
        top: usize,
        mut band: PlaneMut<'_>,
        change: &mut dyn FnMut(usize, [&mut [f32]; 2]) -> Span,
    ) {
        let ([width, height], step) = (grid.size, grid.step[0]);
        self.samples.iter_mut().for_each(|line| line.reset(width + WIDEST));
        self.wide.iter_mut().for_each(|ring| ring.reset((width + 3 * WIDEST) * step));
        self.pixels.iter_mut().for_each(|line| line.reset(band.width()));
        let (mut next, mut spans) = (0, [Span::default(); 2]);
        for y in 0..band.height() {
            let place = ((top + y) as f32 + 0.5) / grid.step[1] as f32 + 0.5;
            let (above, share) = ((place as usize).saturating_sub(1), place.fract());
            let below = if share == 0.0 { above } else { (place as usize).min(height - 1) };
            for row in next.max(above)..=below {
                let span = change(row, self.samples.each_mut().map(|line| line.line_mut(0)));
                // The row that this one replaces must leave nothing behind.
                let stale = std::mem::replace(&mut spans[row % 2], span);
                for (samples, wide) in self.samples.iter_mut().zip(&mut self.wide) {
                    let (samples, wide) = (samples.line_mut(0), wide.line_mut(row as isize));
                    dispatch!(level, simd => between_columns(simd, grid, span.union(stale), samples, wide));
                }
            }
            next = below + 1;
            let span = spans[above % 2].union(spans[below % 2]);
            if span.len > 0 {
                // A change reaches half a sample beyond its own, and whole vectors are quicker.
                let left = (span.start * step).saturating_sub(step / 2) / WIDEST * WIDEST;
                let right = (span.end() * step + step / 2).next_multiple_of(WIDEST).min(band.width());
                let (rows, mask) = ([above, below], area.mask_row(top + y));
                dispatch!(level, _simd => {
                    let [added, replaced] = self.row(step, left..right, rows, share, mask);
                    band.blend_row(y, left, added, replaced);
                });
            }
        }
    }

    /// The change of the `columns` of a row of pixels that is `share` of the way between two of samples.
    #[inline(always)]
    fn row(
        &mut self,
        step: usize,
        columns: std::ops::Range<usize>,
        rows: [usize; 2],
        share: f32,
        mask: Option<&[u8]>,
    ) -> [&[f32]; 2] {
        let mut lines = [&[][..]; 2];
        for (line, wide, pixels) in izip!(&mut lines, &self.wide, &mut self.pixels) {
            let [above, below] =
                rows.each(|row| &wide.line(row as isize)[step.div_ceil(2)..][columns.clone()]);
            let pixels = &mut pixels.line_mut(0)[columns.clone()];
            let between = pixels.iter_mut().zip(above.iter().zip(below));
            if let Some(mask) = mask {
                for ((pixel, (above, below)), &inside) in between.zip(&mask[columns.clone()]) {
                    *pixel = (above + (below - above) * share) * f32::from(inside);
                }
            } else if rows[0] != rows[1] {
                between.for_each(|(pixel, (above, below))| *pixel = above + (below - above) * share);
            } else {
                *line = above;
                continue;
            }
            *line = pixels;
        }
        lines
    }
}

/// Fills the gaps on either side of each sample of `span` with `step` pixels. The first gap is the one
/// before the row's first sample. `samples` is a padded line.
#[inline(always)]
fn between_columns<S: Simd>(simd: S, grid: Grid, span: Span, samples: &mut [f32], pixels: &mut [f32]) {
    let (step, end) = (grid.step[0], WIDEST + grid.size[0]);
    (samples[WIDEST - 1], samples[end]) = (samples[WIDEST], samples[end - 1]);
    let gaps = Span { len: span.len + WIDEST, ..span };
    let (lefts, rights, pixels) =
        (gaps.cut(samples, -1), gaps.cut(samples, 0), &mut pixels[span.start * step..]);
    // The usual steps are constants, so that they vectorise.
    match step {
        1 => pixels[..gaps.len].copy_from_slice(lefts),
        2 => fill_gaps::<2>(lefts, rights, pixels),
        3 => fill_gaps::<3>(lefts, rights, pixels),
        4 => fill_gaps::<4>(lefts, rights, pixels),
        // The gaps' ends come first, so what a vector writes beyond its own gap is written again.
        _ => {
            for done in (0..step).step_by(S::f32s::LEN).rev() {
                let shares = S::f32s::from_fn(simd, |i| place_in_gap(done + i, step));
                let rests = -shares + 1.0;
                for (gap, (&left, &right)) in lefts.iter().zip(rights).enumerate() {
                    shares
                        .mul_add(right, rests * left)
                        .store_slice(&mut pixels[gap * step + done..][..S::f32s::LEN]);
                }
            }
        }
    }
}

#[inline(always)]
fn fill_gaps<const STEP: usize>(lefts: &[f32], rights: &[f32], pixels: &mut [f32]) {
    for (gap, (left, right)) in pixels.as_chunks_mut::<STEP>().0.iter_mut().zip(lefts.iter().zip(rights)) {
        for (i, pixel) in gap.iter_mut().enumerate() {
            *pixel = left + (right - left) * place_in_gap(i, STEP);
        }
    }
}

/// How far pixel `i` of a gap is from the sample on its left to the next. With an odd step, the first is on it.
#[inline(always)]
fn place_in_gap(i: usize, step: usize) -> f32 {
    (i as f32 + if step.is_multiple_of(2) { 0.5 } else { 0.0 }) / step as f32
}
