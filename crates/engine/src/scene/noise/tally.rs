//! Counts the mixed differences of a frame's boxes.

use std::ops::Range;

use fearless_simd::dispatch;
use itertools::izip;

use super::{BLACK, LEAST_BOXES, LEAST_SHARE, Lags, Noise, Reading, WHITE};
use crate::device::simd;
use crate::frame::{Layout, PlaneRef, Rect, round, with_codec};
use crate::scene::{Area, even_place};

/// Stands for the difference of a box that tells nothing of the noise.
const UNUSABLE: u16 = 511;

/// Which boxes to look at.
#[derive(Clone, Copy)]
pub(in crate::scene) enum Sampling {
    /// Every second row, or fewer rows where that would be more than this many boxes.
    Rows(usize),
    /// This many short runs, spread evenly. Each `round` has its own.
    Runs { count: usize, round: u64 },
}

impl Sampling {
    /// Visits the top left corners among `width` by `height` places: a row, its columns, and
    /// the step between them.
    #[inline(always)]
    fn visit(self, (width, height): (usize, usize), mut visit: impl FnMut(usize, Range<usize>, usize)) {
        // A run fits one cache line of 8-bit pixels, and its boxes are about a grain apart.
        const RUN: usize = 48;
        const RUN_STEP: usize = 4;
        match self {
            Self::Rows(most) => {
                let step = (width * height).div_ceil(most).max(2);
                (0..height).step_by(step).for_each(|y| visit(y, 0..width, 1));
            }
            Self::Runs { count, round } => {
                for n in (0..count as u64).map(|n| round.wrapping_mul(count as u64).wrapping_add(n)) {
                    let [last, y] = even_place(n, [width + RUN - 1, height]);
                    visit(y, (last + 1).saturating_sub(RUN)..(last + 1).min(width), RUN_STEP);
                }
            }
        }
    }

    /// The pixels of the frame that [`Tally::add`] reads.
    pub fn runs(self, area: &Area, Lags { down, across }: Lags) -> Vec<Rect> {
        let (rect, row_step, mut runs) = (area.rect, area.row_step, Vec::new());
        if rect.width > across && rect.height > down {
            self.visit((rect.width - across, rect.height - down), |y, columns, _| {
                let (x, width) = (rect.x + columns.start, columns.len() + across);
                runs.extend([y, y + down].map(|y| Rect { x, y: rect.y + y * row_step, width, height: 1 }));
            });
        }
        runs
    }
}

/// What a number of boxes showed.
#[derive(Clone)]
pub(in crate::scene) struct Tally {
    /// How often each magnitude of the mixed difference was seen, and last, how often [`UNUSABLE`] was.
    differences: [u32; 512],
    /// How often each level was seen at the first corner.
    levels: [u32; 256],
}

impl Default for Tally {
    fn default() -> Self {
        Self { differences: [0; 512], levels: [0; 256] }
    }
}

/// The magnitude of a box's mixed difference, or [`UNUSABLE`].
#[inline(always)]
fn difference([a, b, c, d]: [u8; 4]) -> u16 {
    let lit = (a.min(b).min(c.min(d)) > BLACK) & (a.max(b).max(c.max(d)) < WHITE);
    let drawn = (a == b) & (c == d) | (a == c) & (b == d); // flat panels, rules, grey bars
    let size = (u16::from(a) + u16::from(d)).abs_diff(u16::from(b) + u16::from(c));
    if lit & !drawn { size } else { UNUSABLE }
}

impl Tally {
    /// Enough for the spread, but not for σ.
    pub fn of_differences(plane: PlaneRef<'_>, area: &Area, lags: Lags, sampling: Sampling) -> Self {
        let mut tally = Self::default();
        match sampling {
            Sampling::Rows(_) => tally.add_rows(plane, area, lags, sampling, false),
            Sampling::Runs { .. } => tally.add(plane, area, lags, sampling),
        }
        tally
    }

    pub fn add(&mut self, plane: PlaneRef<'_>, area: &Area, lags: Lags, sampling: Sampling) {
        let format = plane.format();
        if let Sampling::Rows(_) = sampling {
            return self.add_rows(plane, area, lags, sampling, true);
        }
        if format.layout == Layout::GRAY8 {
            let scale = format.scale();
            let levels: [u8; 256] = std::array::from_fn(|sample| round(scale.grey(sample as f32)) as u8);
            return self.add_with(plane, area, lags, sampling, |row, x| levels[usize::from(row[x])]);
        }
        with_codec!(format, codec => self.add_with(plane, area, lags, sampling, |row, x| round(codec.grey(row, x)) as u8));
    }

    /// Whole rows are vectorised, up to the counting.
    fn add_rows(
        &mut self,
        plane: PlaneRef<'_>,
        area: &Area,
        lags: Lags,
        sampling: Sampling,
        with_levels: bool,
    ) {
        /// Neighbours often fall in one bin, and each would wait for the last. So they take copies by turns.
        const COPIES: usize = 4;
        const OUTSIDE: u16 = 512;
        let (Lags { down, across }, width) = (lags, plane.width());
        if width <= across || plane.height() <= down {
            return;
        }
        let (mut top, mut bottom, everywhere) = (vec![0; width], vec![0; width], vec![1; width]);
        let (mut bins, mut counts) = (vec![0; width - across], [0_u32; 1024 * COPIES]);
        let copies = Vec::from_iter((0..width).map(|x| (x % COPIES) as u16));
        sampling.visit((width - across, plane.height() - down), |y, _, _| {
            let [above, below] = [y, y + down].map(|y| area.mask_row(y).unwrap_or(&everywhere));
            dispatch!(simd::usual(), _simd => {
                plane.read_levels(y, &mut top);
                plane.read_levels(y + down, &mut bottom);
                let corners = izip!(&top, &top[across..], &bottom, &bottom[across..]);
                let flags = izip!(above, &above[across..], below, &below[across..]);
                for (bin, copy, (&a, &b, &c, &d), (e, f, g, h)) in izip!(&mut bins, &copies, corners, flags) {
                    *bin = if e & f & g & h == 1 { difference([a, b, c, d]) } else { OUTSIDE } * COPIES as u16 + copy;
                }
            });
            bins.iter().for_each(|&bin| counts[usize::from(bin) % counts.len()] += 1);
            for (&bin, &level) in bins.iter().zip(&top).take_while(|_| with_levels) {
                self.levels[usize::from(level)] += u32::from(bin < OUTSIDE * COPIES as u16);
            }
        });
        izip!(&mut self.differences, counts.chunks(COPIES))
            .for_each(|(all, some)| *all += some.iter().sum::<u32>());
    }

    fn add_with(
        &mut self,
        plane: PlaneRef<'_>,
        area: &Area,
        Lags { down, across }: Lags,
        sampling: Sampling,
        level: impl Fn(&[u8], usize) -> u8,
    ) {
        if plane.width() <= across || plane.height() <= down {
            return;
        }
        let places = (plane.width() - across, plane.height() - down);
        // A fresh frame is in no cache. Touching every run first lets the misses overlap.
        let mut touched = 0;
        sampling.visit(places, |y, columns, _| {
            for row in [plane.row(y), plane.row(y + down)] {
                touched ^= level(row, columns.start) ^ level(row, columns.end - 1 + across);
            }
        });
        std::hint::black_box(touched);

        sampling.visit(places, |y, columns, step| {
            let (top, bottom) = (plane.row(y), plane.row(y + down));
            let masks = area.mask_row(y).zip(area.mask_row(y + down));
            for left in columns.step_by(step) {
                let right = left + across;
                if masks
                    .is_none_or(|(top, bottom)| top[left] & top[right] & bottom[left] & bottom[right] == 1)
                {
                    let corners =
                        [level(top, left), level(top, right), level(bottom, left), level(bottom, right)];
                    self.differences[usize::from(difference(corners))] += 1;
                    self.levels[usize::from(corners[0])] += 1;
                }
            }
        });
    }

    pub fn usable(&self) -> u32 {
        self.differences[..UNUSABLE.into()].iter().sum()
    }

    /// The noise's standard deviation in grey levels, from the median difference.
    fn spread(&self) -> f64 {
        let usable = f64::from(self.usable());
        if usable < f64::from(LEAST_BOXES).max(LEAST_SHARE * f64::from(self.differences.iter().sum::<u32>()))
        {
            return 0.0;
        }
        let mut below = 0.0;
        for (bin, count) in self.differences.iter().copied().map(f64::from).enumerate() {
            below += count;
            if below >= usable / 2.0 {
                let median = bin as f64 + 0.5 - (below - usable / 2.0) / count;
                return median.max(0.0) / (2.0 * 0.6745);
            }
        }
        0.0
    }

    /// The noise that the boxes showed, if they were made for this grain.
    pub fn noise(&self, grain: [f32; 2]) -> Noise {
        self.reading().noise(grain)
    }

    pub(super) fn reading(&self) -> Reading {
        let lit =
            || (BLACK + 1..WHITE).map(|level| (f64::from(level), f64::from(self.levels[usize::from(level)])));
        let roots: f64 = lit().map(|(level, count)| count * level.sqrt()).sum();
        let spread = self.spread();
        let sigma =
            if roots == 0.0 { 0.0 } else { spread * lit().map(|(_, count)| count).sum::<f64>() / roots };
        Reading { spread, sigma }
    }
}
