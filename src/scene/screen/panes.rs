//! Decides which patches of tissue-like cells are the B-mode picture.
//!
//! A spectral Doppler strip has speckle too, and a black vessel can cut one picture in two. So
//! the choice goes by where the patches lie.

use std::ops::Range;

use itertools::iproduct;

use super::cells::{Cells, Kind};

/// A patch grows from cells that have tissue nearly all round them, to this distance. That cuts
/// off text and bars, which are thinner.
const RADIUS: usize = 2;
const LEAST_OF_25: u8 = 21;
/// The least share of the frame that the chief patch has.
const LEAST_SHARE: f32 = 0.004;

/// The cells of the scan area's tissue.
pub(super) struct Panes {
    pub chosen: Vec<bool>,
    /// The rows of cells between two panes that are one above the other.
    pub gap: Range<usize>,
}

/// Connected cells.
struct Patch {
    cells: Vec<usize>,
    columns: Range<usize>,
    rows: Range<usize>,
}

/// `None` when nothing looks like a scan.
pub(super) fn choose(cells: &Cells) -> Option<Panes> {
    let mut patches = patches(cells);
    let largest = patches.iter().map(|patch| patch.cells.len()).max()?;
    if (largest as f32) < LEAST_SHARE * cells.cells.len() as f32 {
        return None;
    }
    // A spectrum may be the larger, but it is never above the picture.
    let chief = patches.iter().position(|patch| 6 * patch.cells.len() >= largest)?;
    let (mut scan, mut gap) = (patches.remove(chief), 0..0);
    loop {
        if let Some(next) = patches.iter().position(|patch| scan.goes_on_in(patch, cells)) {
            scan.absorb(patches.remove(next));
        } else if let Some(next) = patches.iter().position(|patch| scan.is_twin_of(patch)) {
            let twin = patches.remove(next);
            if twin.rows.start > scan.rows.end {
                gap = scan.rows.end..twin.rows.start;
            }
            scan.absorb(twin);
        } else {
            break;
        }
    }
    let mut chosen = vec![false; cells.cells.len()];
    scan.cells.iter().for_each(|&at| chosen[at] = true);
    let lines = || scan.rows.clone().map(|row| row * cells.columns..(row + 1) * cells.columns);
    rule_off(&mut chosen, lines(), scan.columns.len());
    rule_off(&mut chosen, lines().rev(), scan.columns.len());
    Some(Panes { chosen, gap })
}

/// If the picture starts at its full `width` all at once, drops the scraps in the lines before,
/// which are bits of a banner that touches it.
fn rule_off(chosen: &mut [bool], lines: impl Iterator<Item = Range<usize>> + Clone, width: usize) {
    let percent = |line: Range<usize>| 100 * chosen[line].iter().filter(|&&chosen| chosen).count() / width;
    let scraps = lines.clone().take_while(|line| percent(line.clone()) < 45).count();
    if lines.clone().skip(scraps).take(2).any(|line| percent(line) >= 85) {
        lines.take(scraps).for_each(|line| chosen[line].fill(false));
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> usize {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}

impl Patch {
    fn absorb(&mut self, other: Self) {
        let cover = |a: &Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        (self.columns, self.rows) = (cover(&self.columns, other.columns), cover(&self.rows, other.rows));
        self.cells.extend(other.cells);
    }

    /// Whether `other` is more of the same picture, beyond something that gives no echo.
    fn goes_on_in(&self, other: &Self, cells: &Cells) -> bool {
        let (across, down) = (overlap(&self.columns, &other.columns), overlap(&self.rows, &other.rows));
        let among = 3 * across >= 2 * other.columns.len() && 3 * down >= other.rows.len();
        // The sides of a linear array's picture line up.
        let slack = 2 + self.columns.len() / 25;
        let in_line = self.columns.start.abs_diff(other.columns.start) <= slack
            && self.columns.end.abs_diff(other.columns.end) <= slack;
        let (upper, lower) = if self.rows.start < other.rows.start { (self, other) } else { (other, self) };
        among || in_line && !upper.ends_level(cells) && lower.rows.len() > 2 * RADIUS + 1
    }

    /// Whether `other` is a second pane: of much the same size, and beside or below this one.
    fn is_twin_of(&self, other: &Self) -> bool {
        let alike = |a: usize, b: usize, percent: usize| 100 * a.min(b) >= percent * a.max(b);
        let beside = self.rows.start.abs_diff(other.rows.start) <= 2 + self.rows.len() / 8
            && alike(self.rows.len(), other.rows.len(), 50)
            && alike(self.columns.len(), other.columns.len(), 60);
        let below = alike(overlap(&self.columns, &other.columns), self.columns.len(), 90)
            && alike(self.columns.len(), other.columns.len(), 90)
            && alike(self.rows.len(), other.rows.len(), 85)
            && alike(self.cells.len(), other.cells.len(), 80);
        beside || below
    }

    /// Whether the bottom is ruled straight, which anatomy is not.
    fn ends_level(&self, cells: &Cells) -> bool {
        let last_but_one = self.cells.iter().filter(|&&at| at / cells.columns + 2 == self.rows.end).count();
        4 * last_but_one >= 3 * self.columns.len()
    }
}

/// The patches, in the order of their tops.
fn patches(cells: &Cells) -> Vec<Patch> {
    let (columns, rows) = (cells.columns, cells.rows);
    let tissue: Vec<u8> = cells.cells.iter().map(|cell| (cell.kind == Kind::Tissue).into()).collect();
    let mut core: Vec<bool> = sums_around(&tissue, columns).iter().map(|&sum| sum >= LEAST_OF_25).collect();
    let mut taken = core.clone();
    let around = |at: usize| {
        let near = |n: usize, len: usize| n.saturating_sub(1)..len.min(n + 2);
        iproduct!(near(at / columns, rows), near(at % columns, columns)).map(|(y, x)| y * columns + x)
    };
    let mut patches = Vec::new();
    for seed in 0..core.len() {
        if !std::mem::take(&mut core[seed]) {
            continue;
        }
        let (mut found, mut done, mut rim) = (vec![seed], 0, Vec::new());
        while let Some(&at) = found.get(done) {
            // The core keeps clear of the frame's edges, so these exist.
            for next in [at - columns, at - 1, at + 1, at + columns] {
                if std::mem::take(&mut core[next]) {
                    found.push(next);
                } else if !taken[next] && rim.last() != Some(&at) {
                    rim.push(at);
                }
            }
            done += 1;
        }
        for _ in 0..RADIUS {
            let fresh = |&at: &usize| tissue[at] == 1 && !std::mem::replace(&mut taken[at], true);
            rim = rim.into_iter().flat_map(around).filter(fresh).collect();
            found.extend(&rim);
        }
        let extent = |place: &dyn Fn(usize) -> usize| {
            let (low, high) = (found.iter().map(|&at| place(at)))
                .fold((usize::MAX, 0), |(low, high), n| (low.min(n), high.max(n)));
            low..high + 1
        };
        let (columns, rows) = (extent(&|at| at % columns), extent(&|at| at / columns));
        patches.push(Patch { cells: found, columns, rows });
    }
    patches
}

/// The sum over the square of [`RADIUS`] round each cell, or 0 where that leaves the frame.
fn sums_around(values: &[u8], columns: usize) -> Vec<u8> {
    const SIDE: usize = 2 * RADIUS + 1;
    let (mut sums, mut stacked) = (vec![0; values.len()], vec![0; columns]);
    for top in 0..(values.len() / columns + 1).saturating_sub(SIDE) {
        stacked.fill(0);
        for row in values[top * columns..].chunks(columns).take(SIDE) {
            stacked.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
        }
        let centres = sums[(top + RADIUS) * columns..].iter_mut().skip(RADIUS);
        centres.zip(stacked.windows(SIDE)).for_each(|(sum, window)| *sum = window.iter().sum());
    }
    sums
}
