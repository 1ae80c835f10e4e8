//! Looks along rows and columns for the place where the echoes end.

use std::ops::Range;

use super::cells::{Cells, Kind};
use crate::frame::PlaneRef;

/// How many cells a walk may cross.
pub(super) const REACH: usize = 4;

pub(super) struct Walker<'a> {
    pub levels: PlaneRef<'a>,
    pub cells: &'a Cells,
}

impl Walker<'_> {
    fn at(&self, [x, y]: [usize; 2], [dx, dy]: [isize; 2], steps: isize) -> Option<u8> {
        let (x, y) = (x.wrapping_add_signed(dx * steps), y.wrapping_add_signed(dy * steps));
        (x < self.levels.width() && y < self.levels.height()).then(|| self.levels.row(y)[x])
    }

    /// The mean distance from the background of some pixels on a line.
    pub fn strength(&self, from: [usize; 2], direction: [isize; 2], steps: Range<isize>) -> u8 {
        let (count, background) = (steps.len().max(1), self.cells.background.level);
        let levels = steps.filter_map(|step| self.at(from, direction, step));
        (levels.map(|level| usize::from(level.abs_diff(background))).sum::<usize>() / count) as u8
    }

    /// How many pixels beyond `from` are still echoes.
    pub fn walk(&self, from: [usize; 2], direction: [isize; 2]) -> usize {
        let background = self.cells.background;
        // Compression rings beyond an edge, in proportion to its height.
        let faint = background.tolerance.max(self.strength(from, direction, -7..1) / 3);
        let at = |step| self.at(from, direction, step);
        let is_lit = |step| at(step).is_some_and(|level| level.abs_diff(background.level) > faint);
        let is_panel = |step| (1..5).all(|further| at(step + further) == at(step)) && at(step) != Some(255);
        let mut reached = 0;
        for step in 1..=(REACH * self.cells.side) as isize {
            // Speckle has dark pixels of its own, but seldom two in a row.
            if step > reached + 2 || is_panel(step) {
                break;
            }
            if is_lit(step) && (step == reached + 1 || is_lit(step + 1)) {
                reached = step;
            }
        }
        reached as usize
    }

    /// By how many pixels an end of a column overshoots echoes that are close by.
    pub fn excess(&self, point: [usize; 2], inward: isize) -> isize {
        let (strength, side) = (|steps| self.strength(point, [0, inward], steps), self.cells.side as isize);
        let faint = strength(0..3 * side) / 3;
        let excess = (0..2 * side).take_while(|&step| strength(step..step + 1) < faint).count() as isize;
        // Where there is ringing, the last pixel is in doubt.
        excess + isize::from((excess - 3..excess).any(|step| strength(step..step + 1) > 0))
    }

    /// Whether bright echoes stop dead at the background here. The frame's edge does not count.
    pub fn is_crisp(&self, point: [usize; 2], outward: isize) -> bool {
        let strength = |steps| self.strength(point, [0, outward], steps);
        let inner = strength(-1..1).min(strength(-5..1));
        inner > 16 && strength(2..8) < inner / 7 && self.at(point, [0, outward], 2).is_some()
    }

    /// Whether there is lettering in a column between two rows, clear of the second.
    pub fn is_lettered(&self, x: usize, far: usize, shore: usize) -> bool {
        let cells = self.cells;
        let (column, far, shore) =
            ((x / cells.side).min(cells.columns - 1), far / cells.side, shore / cells.side);
        (far.min(shore)..cells.rows.min(far.max(shore) + 1))
            .any(|row| row.abs_diff(shore) > 1 && cells.at(column, row).kind == Kind::Lettering)
    }
}
