//! A blind estimate of the noise in one frame.
//!
//! The mixed difference a - b - c + d over the corners of a box cancels flat areas, ramps and
//! straight edges, so its median measures noise. Speckle is correlated over its grain, so the box
//! grows until the measure levels off.

pub(crate) mod cuda;

use std::convert::Infallible;
use std::ops::Range;

use super::{Area, even_place};
use crate::frame::{Layout, PlaneRef, Rect, round, with_codec};

/// Boxes that touch background or burnt-in text are skipped.
const BLACK: i32 = 4;
const WHITE: i32 = 250;
const LAGS: [usize; 6] = [1, 2, 4, 8, 16, 32];
/// With fewer usable boxes than either of these, the frame counts as free of noise.
const LEAST_SHARE: f64 = 0.02;
pub(super) const LEAST_BOXES: u32 = 64;
/// Spreads below this are mostly 8-bit rounding.
const ROUNDING: f64 = 2.0;
/// Doubling the lag adds less than this factor once the noise has decorrelated.
const PLATEAU: f64 = 1.15;

/// How strong the noise is, and how coarse.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Noise {
    /// The σ of the model f = u + √u·g.
    pub sigma: f32,
    /// The standard deviation, in grey levels.
    pub spread: f32,
    /// The distance in pixels over which it is correlated, across and down. 1 for white noise.
    pub grain: [f32; 2],
}

/// A box's size in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Lags {
    pub down: usize,
    pub across: usize,
}

impl Lags {
    /// The box whose corners hold independent noise of this grain.
    pub fn beyond(grain: [f32; 2]) -> Self {
        let white = grain.iter().all(|&grain| grain < 1.1);
        let [across, down] = grain.map(|grain| if white { 1 } else { (2.0 * grain + 0.5) as usize });
        Self { down, across }
    }
}

/// Which boxes to look at.
#[derive(Clone, Copy)]
pub(super) enum Sampling {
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
pub(super) struct Tally {
    /// How often each magnitude of the mixed difference was seen.
    differences: [u32; 512],
    /// How often each level was seen at the first corner.
    levels: [u32; 256],
}

impl Default for Tally {
    fn default() -> Self {
        Self { differences: [0; 512], levels: [0; 256] }
    }
}

impl Tally {
    pub fn add(&mut self, plane: PlaneRef<'_>, area: &Area, lags: Lags, sampling: Sampling) {
        let format = plane.format();
        if format.layout == Layout::GRAY8 {
            let scale = format.scale();
            let levels: [u8; 256] = std::array::from_fn(|sample| round(scale.grey(sample as f32)) as u8);
            return self.add_with(plane, area, lags, sampling, |row, x| levels[usize::from(row[x])]);
        }
        with_codec!(format, codec => self.add_with(plane, area, lags, sampling, |row, x| round(codec.grey(row, x)) as u8));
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
                    self.add_box(corners.map(i32::from));
                }
            }
        });
    }

    #[inline(always)]
    fn add_box(&mut self, [a, b, c, d]: [i32; 4]) {
        let lit = (a.min(b).min(c.min(d)) > BLACK) & (a.max(b).max(c.max(d)) < WHITE);
        let drawn = (a == b) & (c == d) | (a == c) & (b == d); // flat panels, rules, grey bars
        self.differences[(a - b - c + d).unsigned_abs() as usize & 511] += u32::from(lit & !drawn);
        self.levels[a as usize & 255] += 1;
    }

    pub fn usable(&self) -> u32 {
        self.differences.iter().sum()
    }

    /// The noise's standard deviation in grey levels, from the median difference.
    fn spread(&self) -> f64 {
        let usable = f64::from(self.usable());
        if usable < f64::from(LEAST_BOXES).max(LEAST_SHARE * f64::from(self.levels.iter().sum::<u32>())) {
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

    fn reading(&self) -> Reading {
        let lit =
            || (BLACK + 1..WHITE).map(|level| (f64::from(level), f64::from(self.levels[level as usize])));
        let roots: f64 = lit().map(|(level, count)| count * level.sqrt()).sum();
        let spread = self.spread();
        let sigma =
            if roots == 0.0 { 0.0 } else { spread * lit().map(|(_, count)| count).sum::<f64>() / roots };
        Reading { spread, sigma }
    }
}

/// What boxes of one size show. Mirrors `Reading` in `kernels/noise.cu`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Reading {
    spread: f64,
    sigma: f64,
}

impl Reading {
    fn noise(self, grain: [f32; 2]) -> Noise {
        Noise { sigma: self.sigma as f32, spread: self.spread as f32, grain }
    }
}

/// The lag at which the spread first reaches 3/4 of its first plateau.
fn grain(spreads: [f64; LAGS.len()]) -> f64 {
    let flat = (1..LAGS.len()).find(|&i| ROUNDING < spreads[i] && spreads[i] < PLATEAU * spreads[i - 1]);
    let target = 0.75 * spreads[..=flat.unwrap_or(LAGS.len() - 1)].iter().copied().fold(0.0, f64::max);
    match spreads.iter().position(|&spread| spread >= target) {
        None | Some(0) => 1.0,
        Some(k) => LAGS[k - 1] as f64 * ((target - spreads[k - 1]) / (spreads[k] - spreads[k - 1])).exp2(),
    }
}

/// Finds the grain, and then the noise's strength.
pub(super) fn estimate(plane: PlaneRef<'_>, area: &Area, sampling: Sampling) -> Noise {
    let measure = |&lags: &Lags| {
        let mut tally = Tally::default();
        tally.add(plane, area, lags, sampling);
        tally.reading()
    };
    let Ok(noise) = estimate_each(1, [plane.width(), plane.height()], |boxes| {
        Ok::<_, Infallible>(boxes.iter().map(measure).collect())
    });
    noise[0]
}

/// As [`estimate`], for `count` pictures of one size. `measure` is given equally many boxes for each
/// picture, one picture after another.
fn estimate_each<E>(
    count: usize,
    size: [usize; 2],
    mut measure: impl FnMut(&[Lags]) -> Result<Vec<Reading>, E>,
) -> Result<Vec<Noise>, E> {
    let boxes = |first: Reading| {
        // Enlarged pictures need a wider box.
        let other = if first.spread > ROUNDING { 2 } else { 8 };
        [LAGS.map(|down| Lags { down, across: other }), LAGS.map(|across| Lags { down: other, across })]
            .into_iter()
            .flatten()
    };
    // A picture that is already smooth has no plateau; uncapped, anatomy would pass for noise.
    let largest = (size[0].max(size[1]) as f64 / 120.0).max(4.5);
    let grains = |readings: &[Reading]| {
        let [tall, wide] =
            [0, LAGS.len()].map(|first| grain(std::array::from_fn(|lag| readings[first + lag].spread)));
        [wide.min(largest) as f32, tall.min(largest / 2.0) as f32]
    };
    let first = measure(&vec![Lags { down: 2, across: 2 }; count])?;
    let grains = Vec::from_iter(
        measure(&Vec::from_iter(first.into_iter().flat_map(boxes)))?.chunks(2 * LAGS.len()).map(grains),
    );
    let last = measure(&Vec::from_iter(grains.iter().copied().map(Lags::beyond)))?;
    Ok(last.into_iter().zip(grains).map(|(reading, grain)| reading.noise(grain)).collect())
}

/// Dense enough to be within about 1% of looking at every box. Mirrored in `kernels/noise.cu`.
pub(super) const THOROUGH: Sampling = Sampling::Rows(160_000);
