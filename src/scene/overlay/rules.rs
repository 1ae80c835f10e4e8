//! Finds faint ruled lines, such as the sides of a colour box after scaling and compression.
//!
//! No pixel of such a line stands out from the tissue, but nothing in tissue runs so straight for
//! so long. The search is too slow for every frame, so the lines are remembered between searches.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use itertools::{iproduct, izip};

use crate::frame::{PlaneRef, Rect};
use crate::scene::ScanArea;

/// At most this many rows are looked at, at least this far apart.
const ROWS: usize = 64;
const LEAST_STEP: usize = 6;
/// Slopes from the upright are counted in 48ths, up to about 30 degrees.
const SLOPE_UNIT: isize = 48;
const STEEPEST: isize = 28;
/// A ridge is higher than the pixels at this distance either side, by at least this on average.
const FLANK: usize = 4;
const HEIGHT: u8 = 4;
/// A line gains 2 for each row that has a ridge on it, and loses 1 for any other.
const LEAST_SCORE: u8 = 30;
/// A line is forgotten after this many searches without it.
const PATIENCE: u8 = 4;
/// Half the width of a line.
const RADIUS: isize = 2;

/// A line between two pixels, either level or running down.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Rule([[isize; 2]; 2]);

impl Rule {
    fn column_at(self, y: isize) -> isize {
        let [[x0, y0], [x1, y1]] = self.0;
        x0 + (x1 - x0) * (y - y0) / (y1 - y0).max(1)
    }

    /// Each row that it touches, with the columns that it covers there.
    fn rows(self) -> impl Iterator<Item = (isize, Range<isize>)> {
        let [[x0, y0], [x1, y1]] = self.0;
        (y0 - RADIUS..=y1 + RADIUS).map(move |y| {
            let (left, right) = if y0 == y1 { (x0, x1) } else { (self.column_at(y), self.column_at(y)) };
            (y, left - RADIUS..right + RADIUS + 1)
        })
    }

    fn covers(self, other: Self) -> bool {
        other.0.iter().all(|&[x, y]| self.rows().any(|(row, columns)| row == y && columns.contains(&x)))
    }
}

/// The lines in force, each with the number of searches that it may still be missing from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rules([Option<(Rule, u8)>; 24]);

impl Rules {
    /// The pixels of the lines that are within `rect`, counted from its corner.
    pub(super) fn pixels(&self, rect: Rect) -> impl Iterator<Item = [usize; 2]> {
        let rows = self.0.iter().flatten().flat_map(|(rule, _)| rule.rows());
        rows.flat_map(|(y, columns)| columns.map(move |x| [x, y]))
            .map(move |[x, y]| [(x as usize).wrapping_sub(rect.x), (y as usize).wrapping_sub(rect.y)])
            .filter(move |&[x, y]| x < rect.width && y < rect.height)
    }

    fn confirm(&mut self, rule: Rule) {
        if let Some((_, patience)) = self.0.iter_mut().flatten().find(|(known, _)| known.covers(rule)) {
            *patience = PATIENCE;
        } else if let Some(free) = self.0.iter_mut().find(|place| place.is_none()) {
            *free = Some((rule, PATIENCE));
        }
    }
}

/// The memory that searches share.
#[derive(Default)]
pub(crate) struct RuleFinder {
    levels: Vec<u8>,
    /// 3 for each pixel of the sampled rows that is on a ridge. Rows have `margin` zeros either
    /// side, for lines that leave the rectangle.
    ridges: Vec<u8>,
    pitch: usize,
    margin: usize,
    step: usize,
    scores: [Vec<u8>; 2],
    /// Score, slope, and column in the middle row.
    candidates: Vec<(u8, isize, usize)>,
    found: Vec<Rule>,
}

impl RuleFinder {
    pub fn update(&mut self, rules: &mut Rules, plane: PlaneRef<'_>, scan: &ScanArea) {
        for place in &mut rules.0 {
            *place = place.and_then(|(rule, patience)| Some((rule, patience.checked_sub(1)?)));
        }
        self.candidates.clear();
        dispatch!(Level::new(), _simd => {
            // Rough tissue is full of low ridges.
            let heights = [HEIGHT, 2 * HEIGHT, 4 * HEIGHT];
            if heights.into_iter().any(#[inline(always)] |least| self.find_ridges(plane, scan, least)) {
                (-STEEPEST..=STEEPEST).for_each(#[inline(always)] |slope| self.score(slope));
            }
        });
        self.candidates.sort_unstable_by(|a, b| b.cmp(a));
        self.found.clear();
        for index in 0..self.candidates.len() {
            let (_, slope, column) = self.candidates[index];
            let rule = self.claim(slope, column, scan.rect);
            self.found.extend(rule);
        }
        for (index, &rule) in self.found.iter().enumerate() {
            // Chance ridges lengthen a line. In a box, its ends are known better.
            let others = self.found.iter().enumerate().filter(|(other, _)| *other != index);
            let mut boxes =
                others.filter_map(|(_, &other)| close_box([rule, other], plane, 4 * self.step as isize));
            boxes.next().unwrap_or([rule; 4]).into_iter().for_each(|side| rules.confirm(side));
        }
    }

    /// Returns whether ridges are rare enough for a row of them to mean anything.
    #[inline(always)]
    fn find_ridges(&mut self, plane: PlaneRef<'_>, scan: &ScanArea, height: u8) -> bool {
        let rect = scan.rect;
        self.step = rect.height.div_ceil(ROWS).max(LEAST_STEP);
        self.margin = rect.height / 2 + FLANK;
        self.pitch = rect.width + 2 * self.margin;
        let rows = plane.part(Rect { height: rect.height.div_ceil(self.step), ..rect }, self.step);
        let rows = rows.levels(rows.format().bounds(), &mut self.levels);
        self.ridges.clear();
        self.ridges.resize(self.pitch * rows.height(), 0);
        let (mut count, mut pixels) = (0, 0);
        for (ridges, row, span) in
            izip!(self.ridges.chunks_mut(self.pitch), rows.rows(), scan.spans.iter().step_by(self.step))
        {
            // The scan area's own edge is straight too.
            if span.len() > 4 * FLANK {
                let (start, end) = (span.start - rect.x + FLANK, span.end - rect.x - FLANK);
                let (row, ridges) =
                    (&row[start..end], &mut ridges[self.margin + start + FLANK..][..end - start - 2 * FLANK]);
                for (ridge, &left, &level, &right) in
                    izip!(&mut *ridges, row, &row[FLANK..], &row[2 * FLANK..])
                {
                    let [a, b] = [left, right].map(|flank| level.saturating_sub(flank));
                    *ridge = 3 * u8::from((a.min(b) > 0) & (a.saturating_add(b) >= 2 * height));
                }
                count += ridges.iter().map(|&ridge| u32::from(ridge)).sum::<u32>() as usize / 3;
                pixels += ridges.len();
            }
        }
        7 * count < pixels
    }

    /// Where in `ridges` a line of this slope crosses each row, if it is at column 0 in the middle.
    #[inline(always)]
    fn crossings(&self, slope: isize) -> impl Iterator<Item = usize> + use<> {
        let (rows, Self { pitch, margin, step, .. }) = (self.ridges.len() / self.pitch, self);
        let (pitch, margin, step) = (*pitch, *margin, *step as isize);
        let shift = move |row: usize| (row as isize - rows as isize / 2) * step * slope / SLOPE_UNIT;
        (0..rows).map(move |row| (row * pitch + margin).wrapping_add_signed(shift(row)))
    }

    #[inline(always)]
    fn score(&mut self, slope: isize) {
        let (crossings, width) = (self.crossings(slope), self.pitch - 2 * self.margin);
        for scores in &mut self.scores {
            scores.clear();
            scores.resize(width, 0);
        }
        let [running, best] = &mut self.scores;
        for start in crossings {
            for (running, best, ridge) in izip!(&mut *running, &mut *best, &self.ridges[start..]) {
                *running = running.saturating_add(*ridge).saturating_sub(1);
                *best = (*best).max(*running);
            }
        }
        if best.iter().fold(0, |most, &score| score.max(most)) >= LEAST_SCORE {
            let good = best.iter().enumerate().filter(|(_, score)| **score >= LEAST_SCORE);
            self.candidates.extend(good.map(|(column, &score)| (score, slope, column)));
        }
    }

    /// The best stretch of a line, if it is still good. Its ridges are then used up.
    fn claim(&mut self, slope: isize, column: usize, rect: Rect) -> Option<Rule> {
        let (mut running, mut first, mut best) = (0_u8, 0, (0, 0, 0));
        for at in self.crossings(slope).map(|start| start + column) {
            first = if running == 0 { at } else { first };
            running = running.saturating_add(self.ridges[at]).saturating_sub(1);
            best = best.max((running, first, at));
        }
        let (LEAST_SCORE.., first, last) = best else { return None };
        for at in self.crossings(slope).map(|start| start + column).filter(|at| (first..=last).contains(at)) {
            self.ridges[at - FLANK..=at + FLANK].fill(0);
        }
        let place = |at: usize| {
            [
                (rect.x + at % self.pitch) as isize - self.margin as isize,
                (rect.y + at / self.pitch * self.step) as isize,
            ]
        };
        Some(Rule([place(first), place(last)]))
    }
}

/// The four sides of a box, if these are two of them and level lines join their ends.
fn close_box(sides: [Rule; 2], plane: PlaneRef<'_>, reach: isize) -> Option<[Rule; 4]> {
    const SAMPLES: isize = 32;
    let level = |x: isize, y: isize| {
        let within = (x as usize) < plane.width() && (y as usize) < plane.height();
        if within { plane.level(x as usize, y as usize) } else { u8::MAX }
    };
    let across = |y: isize| {
        let [a, b] = sides.map(|side| side.column_at(y));
        Rule([[a.min(b), y], [a.max(b), y]])
    };
    let support = |y: isize| {
        let Rule([[left, _], [right, _]]) = across(y);
        let columns = (0..SAMPLES).map(|n| left + (right - left) * n / SAMPLES);
        let ridges = iproduct!(columns, [-3, 3])
            .filter(|&(x, dy)| level(x, y).saturating_sub(level(x, y + dy)) >= HEIGHT);
        ridges.count() as isize
    };
    let end = |a: isize, b: isize| {
        let (count, y) = (a.min(b) - reach..=a.max(b) + reach).map(|y| (support(y), y)).max()?;
        (4 * count >= 3 * 2 * SAMPLES).then_some(y)
    };
    let [Rule([[_, top_a], [_, bottom_a]]), Rule([[_, top_b], [_, bottom_b]])] = sides;
    let width = |Rule([[left, _], [right, _]])| right - left;
    let (high, low) = (top_a.max(top_b), bottom_a.min(bottom_b));
    if high >= low || (width(across(high)) - width(across(low))).abs() > 4 * RADIUS {
        return None;
    }
    let (top, bottom) = (end(top_a, top_b)?, end(bottom_a, bottom_b)?);
    let [upper, lower] = [across(top), across(bottom)];
    let [a, b] = sides.map(|side| Rule([[side.column_at(top), top], [side.column_at(bottom), bottom]]));
    (top < bottom).then_some([upper, lower, a, b])
}
