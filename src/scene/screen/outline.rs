//! The scan area to the pixel.
//!
//! Every probe's picture, either way up, meets each column of the screen in one stretch. Holding
//! the area as those stretches takes in the cysts and vessels that are as black as the background.

use std::ops::Range;

use itertools::Itertools;

use super::cells::Cells;
use super::panes::Panes;
use super::walker::{REACH, Walker};
use crate::frame::{PlaneRef, Rect};

const TOP: usize = 0;
const BOTTOM: usize = 1;

#[derive(Clone, Debug, Default)]
pub(super) struct Outline {
    /// For each column, the first row inside and the first row below.
    ends: Vec<[u16; 2]>,
    /// Rows that are outside in every column.
    gap: Range<usize>,
}

const NO_ROWS: [u16; 2] = [u16::MAX, 0];

impl Outline {
    pub fn trace(levels: PlaneRef<'_>, cells: &Cells, panes: &Panes) -> Self {
        let side = cells.side;
        let gap = if panes.gap.is_empty() { 0..0 } else { panes.gap.start * side..panes.gap.end * side };
        let mut outline = Self { ends: vec![NO_ROWS; levels.width()], gap };
        let walker = Walker { levels, cells };
        // A cell at the edge may be part background, so start from those within, and walk out.
        let chosen = |column: usize, row: usize| {
            column < cells.columns && row < cells.rows && panes.chosen[row * cells.columns + column]
        };
        let within = |column: usize, row: usize| {
            [(0, 1), (2, 1), (1, 0), (1, 2), (1, 1)]
                .iter()
                .all(|(x, y)| chosen((column + x).wrapping_sub(1), (row + y).wrapping_sub(1)))
        };
        for row in 0..cells.rows {
            let (rows, mut start) = (row * side..(row + 1) * side, 0);
            for (inside, run) in &(0..cells.columns).chunk_by(|&column| within(column, row)) {
                let end = start + run.count() * side;
                if inside {
                    outline.include(start..end, rows.clone());
                    for y in rows.clone() {
                        outline.include(start - walker.walk([start, y], [-1, 0])..start, y..y + 1);
                        outline.include(end..end + walker.walk([end - 1, y], [1, 0]), y..y + 1);
                    }
                }
                start = end;
            }
        }
        for (x, [top, bottom]) in outline.ends.iter_mut().enumerate().filter(|(_, ends)| **ends != NO_ROWS) {
            *top -= walker.walk([x, usize::from(*top)], [0, -1]) as u16;
            *bottom += walker.walk([x, usize::from(*bottom) - 1], [0, 1]) as u16;
        }
        outline.trim_sides(&walker);
        for end in [TOP, BOTTOM] {
            outline.trim(end, &walker);
            outline.bridge(end, &walker);
        }
        outline
    }

    fn include(&mut self, columns: Range<usize>, rows: Range<usize>) {
        for [top, bottom] in &mut self.ends[columns] {
            (*top, *bottom) = ((*top).min(rows.start as u16), (*bottom).max(rows.end as u16));
        }
    }

    /// The columns that have any rows, with the outermost row at one end.
    fn edge(&self, end: usize) -> impl Iterator<Item = [usize; 2]> {
        let used = self.ends.iter().enumerate().filter(|(_, ends)| **ends != NO_ROWS);
        used.map(move |(x, ends)| [x, usize::from(ends[end]) - end])
    }

    /// Drops the outermost columns that a few ticks or specks brought in beside an upright side.
    fn trim_sides(&mut self, walker: &Walker<'_>) {
        let (columns, reach) =
            (self.edge(TOP).map(|[x, _]| x).collect_vec(), (REACH + 1) * walker.cells.side);
        if columns.len() <= 2 * reach {
            return;
        }
        for inward in [columns.clone(), columns.into_iter().rev().collect()] {
            let strength = |x: usize, rows_of: usize| {
                let [top, bottom] = self.ends[rows_of].map(|y| y as isize);
                walker.strength([x, 0], [0, 1], top..bottom)
            };
            let pairs = inward[..reach].iter().zip(&inward[reach..]);
            let faint = pairs.take_while(|&(&x, &inner)| strength(x, x) < strength(inner, x) / 3).count();
            // Echoes that fade out sideways are not to be dropped.
            let (outer, inner) = (inward[faint.saturating_sub(2)], inward[faint + 2]);
            if strength(outer, inner) < strength(inner, inner) / 3 {
                inward[..faint].iter().for_each(|&x| self.ends[x] = NO_ROWS);
            }
        }
    }

    /// Drops the ringing that compression leaves beyond one end, where it passed for echoes.
    fn trim(&mut self, end: usize, walker: &Walker<'_>) {
        let inward = if end == TOP { 1 } else { -1 };
        for point @ [x, _] in self.edge(end).collect_vec() {
            let excess = walker.excess(point, inward) as i16;
            let ends = &mut self.ends[x];
            ends[end] = ends[end].saturating_add_signed(inward as i16 * excess);
            if ends[TOP] >= ends[BOTTOM] {
                *ends = NO_ROWS;
            }
        }
    }

    /// Fills the bays in one end where the echoes only fade, as in a shadow, since they may come
    /// back in any frame. A bay with a crisp shore is the probe's face or lies between two panes.
    fn bridge(&mut self, end: usize, walker: &Walker<'_>) {
        let outward = if end == TOP { -1 } else { 1 };
        let mut hull: Vec<[isize; 2]> = Vec::new();
        for point in self.edge(end).map(|point| point.map(|n| n as isize)) {
            while let [.., a, b] = hull[..]
                && outward * ((b[0] - a[0]) * (point[1] - a[1]) - (b[1] - a[1]) * (point[0] - a[0])) >= 0
            {
                hull.pop();
            }
            hull.push(point);
        }
        for ([x0, y0], [x1, y1]) in hull.into_iter().tuple_windows() {
            // Set back a little, so that neither rounding nor a stray pixel can take it outside.
            let chord =
                |x: usize| (y0 + (y1 - y0) * (x as isize - x0) / (x1 - x0) - 3 * outward).max(0) as usize;
            let bay = (x0 as usize + 1..x1 as usize).filter(|&x| self.ends[x] != NO_ROWS);
            let shore = bay.map(|x| [x, usize::from(self.ends[x][end]) - end]).collect_vec();
            let side = walker.cells.side;
            // So steep a chord runs along a side, from something that sticks out of it.
            if (y1 - y0).abs() > 4 * (x1 - x0)
                || shore.iter().all(|&[x, y]| chord(x).abs_diff(y) <= side)
                || shore.iter().step_by(side).any(|&[x, y]| walker.is_lettered(x, chord(x), y))
            {
                continue;
            }
            let crisp = shore.iter().map(|&point| walker.is_crisp(point, outward)).collect_vec();
            let fades = |crisp: &[bool]| 2 * crisp.iter().filter(|&&crisp| crisp).count() < crisp.len();
            for (index, &[x, y]) in shore.iter().enumerate().take(if fades(&crisp) { shore.len() } else { 0 })
            {
                let reached =
                    chord(x).saturating_add_signed(-outward * walker.excess([x, chord(x)], -outward));
                let is_beyond = (reached as isize - y as isize) * outward > 0;
                if is_beyond
                    && fades(&crisp[index.saturating_sub(4 * side)..crisp.len().min(index + 4 * side)])
                {
                    self.include(x..x + 1, reached..reached + 1);
                }
            }
        }
    }

    pub fn holds(&self, [x, y]: [usize; 2]) -> bool {
        let within = |&[top, bottom]: &[u16; 2]| (usize::from(top)..usize::from(bottom)).contains(&y);
        self.ends.get(x).is_some_and(within) && !self.gap.contains(&y)
    }

    /// How many of the four pixels at `distance` to the left, right, top and bottom are inside.
    pub fn count_around(&self, [x, y]: [usize; 2], distance: usize) -> usize {
        let around = [
            [x.wrapping_sub(distance), y],
            [x + distance, y],
            [x, y.wrapping_sub(distance)],
            [x, y + distance],
        ];
        around.into_iter().filter(|&point| self.holds(point)).count()
    }

    pub fn pixels(&self) -> usize {
        self.ends.iter().map(|&[top, bottom]| usize::from(bottom.saturating_sub(top))).sum()
    }

    /// The points of the outline where bright echoes stop dead at the background, along a smooth
    /// line. The edge of a black cyst may be crisp too, but it is ragged.
    pub fn crisp_points(&self, levels: PlaneRef<'_>, cells: &Cells) -> Vec<[usize; 2]> {
        let walker = Walker { levels, cells };
        let is_smooth = |x: usize, end: usize| {
            let at = |x: usize| self.ends.get(x).map_or(0, |ends| i32::from(ends[end]));
            [1, 3]
                .iter()
                .all(|n| (at(x.wrapping_sub(n * cells.side)) + at(x + n * cells.side) - 2 * at(x)).abs() <= 3)
        };
        let points = |(end, outward)| {
            let (walker, is_smooth) = (&walker, &is_smooth);
            self.edge(end).filter(move |&point| is_smooth(point[0], end) && walker.is_crisp(point, outward))
        };
        [(TOP, -1), (BOTTOM, 1)].into_iter().flat_map(points).collect()
    }

    /// The middle pixel of each column that lies just beyond an upright side of bright echoes.
    pub fn beyond_walls(&self, levels: PlaneRef<'_>, cells: &Cells) -> Vec<[usize; 2]> {
        let walker = Walker { levels, cells };
        let ends = |x: usize| self.ends.get(x).copied().unwrap_or(NO_ROWS);
        let beyond = |(x, outward): (usize, isize)| {
            let inner = x.wrapping_add_signed(-2 * outward);
            let [top, bottom] = ends(inner).map(usize::from);
            let is_wall = ends(x.wrapping_add_signed(outward)) == NO_ROWS
                && bottom > top + 8 * cells.side
                && walker.strength([inner, 0], [0, 1], top as isize..bottom as isize) > 24;
            is_wall.then(|| [x.wrapping_add_signed(3 * outward), top.midpoint(bottom)])
        };
        self.edge(TOP).flat_map(|[x, _]| [(x, -1), (x, 1)]).filter_map(beyond).collect()
    }

    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        let ends = self.ends.iter().zip(&other.ends).map(|(a, b)| [a[0].min(b[0]), a[1].max(b[1])]);
        Self { ends: ends.collect(), gap: other.gap.clone() }
    }

    /// `None` when the area is empty.
    pub fn bounds(&self) -> Option<Rect> {
        let (x, right) = self.edge(TOP).map(|[x, _]| x).minmax().into_option()?;
        let (y, bottom) = (self.edge(TOP).map(|[_, y]| y).min()?, self.edge(BOTTOM).map(|[_, y]| y).max()?);
        Some(Rect { x, y, width: right + 1 - x, height: bottom + 1 - y })
    }

    /// Sets `flags` to 1 inside and 0 outside, from column `x` of row `y` on.
    pub fn fill_row(&self, x: usize, y: usize, flags: &mut [u8]) {
        let (open, y) = (!self.gap.contains(&y), y as u16);
        for (flag, &[top, bottom]) in flags.iter_mut().zip(&self.ends[x..]) {
            *flag = (open & (top <= y) & (y < bottom)).into();
        }
    }
}
