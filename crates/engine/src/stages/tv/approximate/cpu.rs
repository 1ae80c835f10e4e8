//! The approximation on the CPU. Each thread takes its rows through all steps in one pass.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch, f32x8, i16x16, i32x8};
use itertools::izip;

use super::{Flux, MID_GREY, ONE, Steps};
use crate::device::padded::with_scratch;
use crate::device::ring::Span;
use crate::device::simd::{Aligned, Each, ROUND, WIDEST, fraction_of};
use crate::ops::detail::cpu::BandState;
use crate::stages::tv::flow::OFFSET;

/// Sixteen samples.
type Run = [i16; WIDEST];

/// What the flow starts from.
pub(in crate::stages::tv) struct Input<'a> {
    pub steps: Steps,
    pub size: [usize; 2],
    /// Gives a row's flags, 1 or 0, in whole vectors.
    pub inside: &'a (dyn Fn(usize) -> &'a [f32] + Sync),
    /// Fills a line with a span of a row's grey levels plus [`OFFSET`].
    pub read: &'a (dyn Fn(usize, Span, &mut [f32]) + Sync),
}

impl Flux {
    #[inline(always)]
    fn of<S: Simd>(self, simd: S, along: i16x16<S>, across: Option<i16x16<S>>) -> i16x16<S> {
        let mut slope = i16x16::splat(simd, self.slope);
        if let Some(across) = across {
            slope -= across.abs().min(self.most_across) * self.loss;
        }
        fraction_of(simd, along, slope).max(-self.limit).min(self.limit)
    }
}

/// One thread's pass down a band of rows. Each step works one row above the step before it.
#[derive(Default)]
pub(in crate::stages::tv) struct ApproximateFlow {
    /// The next row to load. `None` until the pass has begun.
    next: Option<usize>,
    /// From the row above the finished one down to the newest.
    rows: Vec<Row>,
    /// The finished row, and then two rows for each step, from the last step to the first. A step writes its
    /// row over the one above, which it has just read for the last time.
    u: Vec<Line>,
    steps: Vec<Step>,
}

#[derive(Default)]
struct Step {
    flux: Flux,
    /// The flux down from the row that it did last.
    from_above: Line,
}

#[derive(Default)]
struct Row {
    span: Span,
    f: Line,
    /// All bits set for a sample in the region.
    inside: Line,
}

impl BandState for ApproximateFlow {
    fn restart(&mut self) {
        self.next = None;
    }
}

impl ApproximateFlow {
    /// Fills `line` with how far the flow raises a span of row `y`, which lies below that of the last call.
    pub fn change(&mut self, level: Level, input: &Input<'_>, y: usize, span: Span, line: &mut [f32]) {
        let next = self.next.unwrap_or_else(|| self.begin(input, y));
        let (last, [width, height]) = (y + self.steps.len(), input.size);
        for newest in next..=last {
            with_scratch(width, |[levels]| {
                let flags = if newest < height { (input.inside)(newest) } else { &[] };
                let span = dispatch!(level, _simd => Span::of(flags));
                if span.len > 0 {
                    (input.read)(newest, span, &mut levels[..span.len]);
                }
                dispatch!(level, simd => self.load(simd, span, levels, &flags[span.start..]));
            });
            dispatch!(level, simd => self.step(simd));
        }
        self.next = Some(last + 1);
        let (u, f) = (self.u[0].cut(span, 0).as_flattened(), self.rows[1].f.cut(span, 0).as_flattened());
        dispatch!(level, _simd => for (change, u, f) in izip!(line, u, f) {
            *change = f32::from(u - f) / ONE;
        });
    }

    /// Returns the row to start from. The rows above it count as outside the region, and a step carries that
    /// error one row down, so it never reaches row `y`.
    fn begin(&mut self, input: &Input<'_>, y: usize) -> usize {
        let steps = input.steps.len();
        self.rows.resize_with(steps + 2, Row::default);
        self.u.resize_with(2 * steps + 1, Line::default);
        self.steps.resize_with(steps, Step::default);
        izip!(&mut self.steps, input.steps.iter()).for_each(|(step, flux)| step.flux = flux);
        self.rows.iter_mut().for_each(|row| row.span = Span::default());
        let of_rows = self.rows.iter_mut().flat_map(|row| [&mut row.f, &mut row.inside]);
        let of_steps = self.steps.iter_mut().map(|step| &mut step.from_above);
        of_rows.chain(&mut self.u).chain(of_steps).for_each(|line| line.reset(input.size[0]));
        y.saturating_sub(steps)
    }

    #[inline(always)]
    fn load<S: Simd>(&mut self, simd: S, span: Span, levels: &[f32], flags: &[f32]) {
        self.rows.rotate_left(1);
        self.u.rotate_left(1);
        let (Some(row), Some(u)) = (self.rows.last_mut(), self.u.last_mut()) else { return };
        row.span = span;
        let (f, inside, u) = (row.f.cut_mut(span), row.inside.cut_amid_zeros(span), u.cut_amid_zeros(span));
        for (f, inside, u, levels, flags) in izip!(f, inside, u, levels.as_chunks().0, flags.as_chunks().0) {
            let is_inside = whole(simd, flags, -1.0, 0.0);
            let fixed = whole(simd, levels, ONE, -(MID_GREY + OFFSET) * ONE) & is_inside;
            (*f, *u, *inside) = (fixed.into(), fixed.into(), is_inside.into());
        }
    }

    /// Takes each step one row further.
    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S) {
        for (index, step) in (0..self.steps.len()).rev().zip(&mut self.steps) {
            let (Some(rows), Some(u)) =
                (self.rows[index..].first_chunk(), self.u[2 * index..].first_chunk_mut())
            else {
                return;
            };
            if step.flux.loss > 0 {
                step.run::<S, true>(simd, rows, u);
            } else {
                step.run::<S, false>(simd, rows, u);
            }
        }
    }
}

impl Step {
    #[inline(always)]
    fn run<S: Simd, const LOOKS_ACROSS: bool>(
        &mut self,
        simd: S,
        [upper, row, lower]: &[Row; 3],
        [above, own, below]: &mut [Line; 3],
    ) {
        let (flux, span) = (self.flux, row.span.union(upper.span));
        let (left, right, own, below) =
            (own.cut(span, -1), own.cut(span, 1), own.cut(span, 0), below.cut(span, 0));
        let (has_own, has_right, has_below) =
            (row.inside.cut(span, 0), row.inside.cut(span, 1), lower.inside.cut(span, 0));
        let (above, from_above) = (above.cut_mut(span), self.from_above.cut_mut(span));
        let mut before = i16x16::splat(simd, 0);
        for i in 0..span.len / WIDEST {
            let (own, right, below) = (load(simd, own, i), load(simd, right, i), load(simd, below, i));
            let (down, across) = (below - load(simd, above, i), right - load(simd, left, i));
            let has_own = load(simd, has_own, i);
            let rightward =
                flux.of(simd, right - own, LOOKS_ACROSS.then_some(down)) & has_own & load(simd, has_right, i);
            let downward = flux.of(simd, below - own, LOOKS_ACROSS.then_some(across))
                & has_own
                & load(simd, has_below, i);
            let gained = rightward - before.slide::<15>(rightward) + downward - load(simd, from_above, i);
            (above[i], from_above[i], before) = ((own + gained).into(), downward.into(), rightward);
        }
    }
}

/// A row of samples with a [`Run`] of zeros before and after. A sample is 0 outside the region.
#[derive(Default)]
struct Line(Aligned);

impl Line {
    fn reset(&mut self, width: usize) {
        self.0.reset((width.next_multiple_of(WIDEST) + 2 * WIDEST) / 2, 0.0);
    }

    /// The runs of `span`, moved `shift` to the right.
    #[inline(always)]
    fn cut(&self, span: Span, shift: isize) -> &[Run] {
        let samples = &bytemuck::cast_slice(&self.0)[span.start..][WIDEST.wrapping_add_signed(shift)..];
        &samples.as_chunks().0[..span.len / WIDEST]
    }

    #[inline(always)]
    fn cut_mut(&mut self, span: Span) -> &mut [Run] {
        &mut self.runs()[1 + span.start / WIDEST..][..span.len / WIDEST]
    }

    /// As [`Line::cut_mut`], and clears the rest.
    #[inline(always)]
    fn cut_amid_zeros(&mut self, span: Span) -> &mut [Run] {
        let runs = self.runs();
        runs[..1 + span.start / WIDEST].fill(Run::default());
        runs[1 + span.end() / WIDEST..].fill(Run::default());
        self.cut_mut(span)
    }

    #[inline(always)]
    fn runs(&mut self) -> &mut [Run] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, runs: &[Run], index: usize) -> i16x16<S> {
    i16x16::from_slice(simd, &runs[index])
}

/// The integers nearest to `floats` times `gain` plus `offset`.
#[inline(always)]
fn whole<S: Simd>(simd: S, floats: &[f32; WIDEST], gain: f32, offset: f32) -> i16x16<S> {
    let [low, high] = [&floats[..8], &floats[8..]].each(
        #[inline(always)]
        |half| f32x8::from_slice(simd, half).mul_add(gain, ROUND + offset).bitcast::<i32x8<S>>(),
    );
    low.narrow(high)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::simd;
    use crate::ops::window::reference::Samples;
    use crate::stages::tv::approximate::reference;
    use crate::stages::tv::flow::Settings;

    #[test]
    fn every_instruction_set_and_height_of_band_gives_the_plain_steps() {
        let (mut state, mut flow) = (7_u32, ApproximateFlow::default());
        let mut random = |below: usize| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 8) as usize % below
        };
        for (case, [width, height]) in
            [[1, 1], [1, 40], [33, 1], [16, 3], [47, 29], [400, 70], [257, 101], [600, 60]]
                .into_iter()
                .enumerate()
        {
            let steps =
                Steps::standing_for(Settings { iterations: [15, 1, 2, 30][case % 4], sigma: 0.34 }).unwrap();
            let levels = Vec::from_iter((0..width * height).map(|at: usize| {
                // A slanting band with holes, so that the rows' spans differ, and some are empty.
                let (x, y) = (at % width, at / width);
                let is_inside = case < 5 || x.abs_diff(7 * y) < 150 && y % 23 != 9 && random(30) > 0;
                let level =
                    [1.0, 255.0].get(random(60)).copied().unwrap_or(120.0 + random(1200) as f32 / 64.0);
                is_inside.then_some(level)
            }));
            let padded = |value: fn(&Option<f32>) -> f32| {
                let row = |row: &[Option<f32>]| {
                    Vec::from_iter((0..Span::whole(width).len).map(|x| value(row.get(x).unwrap_or(&None))))
                };
                Vec::from_iter(levels.chunks(width).map(row))
            };
            let (flags, grey) =
                (padded(|level| level.is_some().into()), padded(|level| level.unwrap_or(77.0) + OFFSET));
            let expected =
                reference::change(steps, &Samples { size: [width, height], values: levels.clone() }).values;
            assert!(levels.len() == 1 || expected.iter().flatten().any(|&change| change != 0.0));
            let read = |y: usize, span: Span, line: &mut [f32]| {
                line.copy_from_slice(&grey[y][span.start..span.end()])
            };
            let input = Input { steps, size: [width, height], inside: &|y| &flags[y], read: &read };
            for (level, band) in itertools::iproduct!(simd::available(), [height, 17]) {
                for (y, expected) in expected.chunks(width).enumerate() {
                    let (span, mut line) = (Span::of(&flags[y]), vec![0.0; flags[y].len()]);
                    if y % band == 0 {
                        flow.restart();
                    }
                    if span.len > 0 {
                        flow.change(level, &input, y, span, &mut line[span.start..]);
                    }
                    let found = Vec::from_iter((0..width).map(|x| (flags[y][x] > 0.0).then_some(line[x])));
                    assert_eq!(found, expected, "case {case}, row {y}, {}", simd::name(level));
                }
            }
        }
    }
}
