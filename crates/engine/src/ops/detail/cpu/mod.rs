//! Keeps and sharpens detail on the CPU.
//!
//! Each thread takes a band of pixels through every step, a row at a time, so that nothing between the
//! smoothed samples and the pixels leaves the cache. Bands repeat the few rows that they share.

mod change;
mod tensor;

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use self::change::{Around, Weights};
use self::tensor::Tensor;
use super::{FAR, Settings, WINDOW};
use crate::device::cpu::band_rows;
use crate::device::padded::PaddedPlane;
use crate::device::ring::{Ring, Span};
use crate::device::simd::{Each, Place};
use crate::frame::PlaneMut;
use crate::ops::grid::Grid;
use crate::ops::grid::cpu::{GREY, INSIDE, Scatter};
use crate::ops::local_noise::BLOCK;
use crate::ops::local_noise::cpu::{Map, SPREAD};
use crate::scene::Area;

const WINDOW_REACH: isize = WINDOW.len() as isize / 2;

/// The smoothed samples that a row of the tensor needs, and the change of a row further up.
///
/// They are NaN outside the region. A stencil's result then shows whether it reached that far, and only
/// such vectors are worked out again with care.
type Smooth = Ring<8>;

/// What a stage made of a grid.
#[derive(Clone, Copy)]
pub(crate) struct Smoothed<'a> {
    pub grid: Grid,
    pub samples: &'a PaddedPlane,
    pub noise: &'a Map<BLOCK>,
}

/// Fills a line with a span of a row of smoothed samples. They must be finite, outside the region too.
///
/// Each band asks for its rows from the top down, and has an `R` of its own.
pub(crate) type ReadRow<'a, R> = dyn Fn(&mut R, usize, Span, &mut [f32]) + Sync + 'a;
/// A [`ReadRow`] for one band.
type Read<'a> = dyn FnMut(usize, Span, &mut [f32]) + 'a;

/// What a [`ReadRow`] keeps from one row of a band to the next.
pub(crate) trait BandState: Default + Send {
    /// The next row is a band's first.
    fn restart(&mut self) {}
}

impl BandState for () {}

#[derive(Default)]
pub(crate) struct Detail<R = ()> {
    bands: Vec<(Band, Scatter, R)>,
}

#[derive(Default)]
struct Band {
    /// The last row of `smooth` that was read.
    newest: Option<isize>,
    is_masked: bool,
    smooth: Smooth,
    /// What the smoothing took away, and 0 outside the region.
    removed: Ring<8>,
    spans: [Span; 8],
    tensor: Tensor,
    weights: Weights,
}

impl<R: BandState> Detail<R> {
    /// Finds the change, and scatters it to `plane`.
    pub fn run(
        &mut self,
        level: Level,
        settings: Settings,
        smoothed: Smoothed<'_>,
        read: &ReadRow<'_, R>,
        area: &Area,
        mut plane: PlaneMut<'_>,
    ) {
        let (rows, grid) = (band_rows(plane.width(), plane.height()), smoothed.grid);
        self.bands.resize_with(plane.height().div_ceil(rows), Default::default);
        let bands = self.bands.par_iter_mut().zip(plane.par_bands(rows));
        bands.enumerate().for_each(|(index, ((band, scatter, reader), pixels))| {
            band.reset(grid.size[0], area.mask.is_some());
            reader.restart();
            let mut read = |y, span, line: &mut [f32]| read(reader, y, span, line);
            let mut change =
                |y, lines: [&mut [f32]; 2]| band.change(level, settings, smoothed, &mut read, y, lines);
            scatter.run(level, grid, area, index * rows, pixels, &mut change);
        });
    }
}

impl Band {
    fn reset(&mut self, width: usize, is_masked: bool) {
        (self.newest, self.is_masked) = (None, is_masked);
        self.smooth.reset_to(width, f32::NAN);
        self.removed.reset(width);
        self.tensor.reset(width);
        self.weights.reset(width);
    }

    fn span(&self, y: isize) -> Span {
        self.spans[y as usize % self.spans.len()]
    }

    /// Fills the padded `lines` for row `y`, which follows the row of the last call.
    fn change(
        &mut self,
        level: Level,
        settings: Settings,
        smoothed: Smoothed<'_>,
        read: &mut Read<'_>,
        y: usize,
        lines: [&mut [f32]; 2],
    ) -> Span {
        let (Smoothed { samples, noise, .. }, row) = (smoothed, y as isize);
        let finds_detail = settings.extra > 0.0 || settings.restore > 0.0 || settings.sharpen > 0.0;
        let reach = WINDOW_REACH + FAR;
        for newest in self.newest.replace(row + reach).map_or(row - reach, |last| last + 1)..=row + reach {
            dispatch!(level, simd => self.read(simd, smoothed, read, newest));
            let (centre, span) = (newest - FAR, self.span(newest - FAR));
            if finds_detail && centre >= row - WINDOW_REACH {
                dispatch!(level, simd => self.tensor.add_row(simd, &self.smooth, centre, span));
            }
        }

        let span = self.span(row);
        let smooth = [-1, 0, 1].each(|down| self.smooth.line(row + down));
        let around = Around { span, smooth, removed: [-1, 0, 1].each(|down| self.removed.line(row + down)) };
        let wide = span.widened(samples.size()[0]);
        if finds_detail {
            let spread = noise.line(y, SPREAD).within(span);
            dispatch!(level, simd => self.weights.find(simd, settings, span, self.tensor.down(simd, row, wide), spread));
        }
        dispatch!(level, simd => self.weights.change(simd, settings, around, wide, lines));
        span
    }

    #[inline(always)]
    fn read<S: Simd>(
        &mut self,
        simd: S,
        Smoothed { grid, samples, .. }: Smoothed<'_>,
        read: &mut Read<'_>,
        y: isize,
    ) {
        let exists = (0..grid.size[1] as isize).contains(&y);
        // Without a mask, one row of flags serves for all and stays in the cache.
        let flags = if self.is_masked && exists { y as usize } else { 0 };
        let span = if exists { Span::of(samples.line(flags, INSIDE)) } else { Span::default() };
        self.spans[y as usize % self.spans.len()] = span;
        let smooth = span.cut_amid(f32::NAN, self.smooth.line_mut(y));
        let removed = span.cut_amid(0.0, self.removed.line_mut(y));
        if span.len == 0 {
            return;
        }
        read(y as usize, span, smooth);
        let (grey, inside) =
            (span.cut(samples.padded(y as usize, GREY, 0), 0), span.cut(samples.padded(flags, INSIDE, 0), 0));
        for at in Place::all(simd, span.len) {
            let (value, inside) = (at.load(smooth), at.load(inside));
            at.store((at.load(grey) - value) * inside, removed);
            at.store(inside.simd_gt(0.0).select(value, S::f32s::splat(simd, f32::NAN)), smooth);
        }
    }
}

/// `value` if it is of a sample inside the region, and else `other`.
#[inline(always)]
fn inside_or<S: Simd>(value: S::f32s, other: S::f32s) -> S::f32s {
    value.is_nan().select(other, value)
}
