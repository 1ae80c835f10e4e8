//! A coarse map of a frame: its flat background, what is drawn on it, and what looks like tissue.

use itertools::iproduct;

use crate::frame::PlaneRef;

/// A cell is judged by this many samples a side.
const SAMPLES: usize = 4;
/// Frames are cut into about this many cells a side, so that the rules hold at any resolution.
const CELLS_A_SIDE: f64 = 130.0;
/// No scanner has a background lighter than this.
pub(super) const LIGHTEST_BACKGROUND: u8 = 72;
/// Compression and analogue grabbers disturb a flat background by up to this much.
const FLAT: u8 = 6;
/// A cell that spans this many levels holds an edge or a stroke.
const STARK: u8 = 56;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Background,
    /// Sharp strokes on a flat ground.
    Lettering,
    /// Too stark for echoes, as blurred text is.
    Drawn,
    /// Part of a long flat stretch, as in a banner or a grey bar.
    Panel,
    Tissue,
}

impl Kind {
    fn may_be_text(self) -> bool {
        matches!(self, Self::Lettering | Self::Drawn)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub kind: Kind,
    pub mean: u8,
}

/// The flat level that a screen is cleared to.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Background {
    pub level: u8,
    pub tolerance: u8,
}

impl Background {
    pub fn holds(self, level: u8) -> bool {
        level.abs_diff(self.level) <= self.tolerance
    }

    /// Whether this level is well clear of the background, so that noise cannot bring it there.
    pub fn is_outshone_by(self, level: u8) -> bool {
        level > self.level + 24
    }
}

pub(super) struct Cells {
    /// A cell's side in pixels.
    pub side: usize,
    pub columns: usize,
    pub rows: usize,
    pub background: Background,
    /// The share of the cells that are background and nothing else.
    pub cleared: f32,
    pub cells: Vec<Cell>,
}

/// What a cell's samples show.
struct Patch {
    samples: [u8; SAMPLES * SAMPLES],
    span: u8,
    mean: u8,
    /// Of the 12 pairs of neighbours in a row: how many are equal, the largest step, and the sum
    /// of the steps.
    even: u8,
    steepest: u8,
    roughness: u16,
}

impl Patch {
    #[inline(always)]
    fn new(samples: [u8; SAMPLES * SAMPLES]) -> Self {
        let (low, high) = samples.iter().fold((u8::MAX, 0), |(low, high), &v| (low.min(v), high.max(v)));
        let mut patch = Self { samples, span: high - low, mean: low, even: 12, steepest: 0, roughness: 0 };
        if low < high {
            patch.mean = ((samples.iter().map(|&v| u16::from(v)).sum::<u16>() + 8) / 16) as u8;
            for &[a, b, c, d] in samples.as_chunks::<SAMPLES>().0 {
                for step in [a.abs_diff(b), b.abs_diff(c), c.abs_diff(d)] {
                    patch.even -= u8::from(step > 0);
                    patch.steepest = patch.steepest.max(step);
                    patch.roughness += u16::from(step);
                }
            }
        }
        patch
    }

    /// As far as the cell alone can tell.
    fn kind(&self, background: Background) -> Kind {
        let Self { span, even, steepest, .. } = *self;
        let near = |slack: u8| -> u8 {
            self.samples.iter().map(|v| u8::from(v.abs_diff(background.level) <= slack)).sum()
        };
        match span {
            ..STARK if near(background.tolerance) > 10 => Kind::Background,
            ..STARK => Kind::Tissue,
            _ if even >= 4 && steepest >= STARK.max(span - span / 4) => Kind::Lettering,
            _ if even >= 9 => Kind::Drawn,
            _ if steepest >= span / 2 && (even >= 5 || near(background.tolerance + 6) >= 4) => Kind::Drawn,
            _ => Kind::Tissue,
        }
    }
}

impl Cells {
    /// `levels` has a byte a pixel. What is left over at its right and bottom is in no cell.
    pub fn new(levels: PlaneRef<'_>) -> Self {
        let mean_side = ((levels.width() * levels.height()) as f64).sqrt();
        let step = (mean_side / CELLS_A_SIDE / SAMPLES as f64).round().max(1.0) as usize;
        let side = SAMPLES * step;
        let (columns, rows) = (levels.width() / side, levels.height() / side);
        let mut patches = Vec::with_capacity(columns * rows);
        for row in 0..rows {
            let lines: [&[u8]; SAMPLES] = std::array::from_fn(|i| levels.row(row * side + i * step));
            for column in 0..columns {
                let mut samples = [0; SAMPLES * SAMPLES];
                for (samples, line) in samples.as_chunks_mut::<SAMPLES>().0.iter_mut().zip(lines) {
                    let line = &line[column * side..][..side];
                    *samples = [line[0], line[step], line[2 * step], line[3 * step]];
                }
                patches.push(Patch::new(samples));
            }
        }
        let (background, cleared) = find_background(&patches);
        let cells = patches.iter().map(|patch| Cell { kind: patch.kind(background), mean: patch.mean });
        let mut cells = Self { side, columns, rows, background, cleared, cells: cells.collect() };
        cells.find_panels(&patches);
        cells.find_blurred_text(&patches);
        cells
    }

    /// Hard compression flattens tissue too, but only a block or two at a time.
    fn find_panels(&mut self, patches: &[Patch]) {
        for (cells, patches) in self.cells.chunks_mut(self.columns).zip(patches.chunks(self.columns)) {
            let mut cells = cells.iter_mut();
            for run in patches.chunk_by(|a, b| a.even == 12 && b.even == 12 && a.mean == b.mean) {
                for cell in cells.by_ref().take(run.len()).filter(|cell| cell.kind == Kind::Tissue) {
                    cell.kind = if run.len() > 4 { Kind::Panel } else { Kind::Tissue };
                }
            }
        }
    }

    /// Text that went through a scaler has neither flat ground nor sharp steps left. It is still
    /// far rougher from side to side than the tissue, and the dim haze round it is no tissue either.
    fn find_blurred_text(&mut self, patches: &[Patch]) {
        let background = self.background;
        let is_echo = |cell: &Cell| cell.kind == Kind::Tissue && background.is_outshone_by(cell.mean);
        let echoes = self.cells.iter().zip(patches).step_by(3).filter(|(cell, _)| is_echo(cell));
        let mut roughness: Vec<u16> = echoes.map(|(_, patch)| patch.roughness).collect();
        let middle = roughness.len() / 2;
        let usual = if roughness.is_empty() { 0 } else { *roughness.select_nth_unstable(middle).1 };
        for (cell, patch) in self.cells.iter_mut().zip(patches) {
            if cell.kind == Kind::Tissue
                && patch.roughness > 3 * usual + 48
                && patch.roughness > 2 * u16::from(cell.mean)
            {
                cell.kind = Kind::Drawn;
            }
        }
        let is_text = |at: usize, cells: &[Cell]| {
            cells.get(at).is_some_and(|cell| cell.kind.may_be_text() && patches[at].span >= STARK)
        };
        for at in 0..self.cells.len() {
            let Cell { kind, mean } = self.cells[at];
            let around = [at.wrapping_sub(self.columns), at.wrapping_sub(1), at + 1, at + self.columns];
            if kind == Kind::Tissue
                && mean.abs_diff(background.level) < 12
                && around.iter().any(|&at| is_text(at, &self.cells))
            {
                self.cells[at].kind = Kind::Background;
            }
        }
    }

    pub fn at(&self, column: usize, row: usize) -> Cell {
        self.cells[row * self.columns + column]
    }

    /// Each cell, with the pixel at its centre.
    pub fn centres(&self) -> impl Iterator<Item = ([usize; 2], Cell)> + Clone {
        iproduct!(0..self.rows, 0..self.columns)
            .map(|(row, column)| ([column, row].map(|n| n * self.side + self.side / 2), self.at(column, row)))
    }

    /// Strokes come close together in text, as they do not along the outline of a shape.
    pub fn has_text(&self) -> bool {
        let crowded = iproduct!(2..self.rows, 2..self.columns).filter(|&(row, column)| {
            let around = iproduct!(column - 2..=column, row - 2..=row);
            self.at(column - 1, row - 1).kind.may_be_text()
                && around.filter(|&(column, row)| self.at(column, row).kind.may_be_text()).count() > 6
        });
        crowded.count() * 1000 > self.cells.len()
    }

    /// The share of the cells along the frame's edges that are background.
    pub fn cleared_rim(&self) -> f32 {
        let sides = iproduct!([0, self.columns - 1], 0..self.rows);
        let rim = sides.chain(iproduct!(0..self.columns, [0, self.rows - 1]));
        let cleared = rim.filter(|&(column, row)| self.at(column, row).kind == Kind::Background).count();
        cleared as f32 / (2 * (self.columns + self.rows)) as f32
    }
}

/// The commonest dark level among flat cells, and the share of all cells that are flat at it.
fn find_background(patches: &[Patch]) -> (Background, f32) {
    let flat = || patches.iter().filter(|patch| patch.span <= FLAT && patch.mean <= LIGHTEST_BACKGROUND);
    let mut counts = [0_usize; LIGHTEST_BACKGROUND as usize + 1];
    flat().for_each(|patch| counts[usize::from(patch.mean)] += 1);
    let level = (0..=LIGHTEST_BACKGROUND).rev().max_by_key(|&level| counts[usize::from(level)]).unwrap_or(0);
    let cleared = flat().filter(|patch| patch.mean.abs_diff(level) <= 1);
    let (count, spans) =
        cleared.fold((0, 0), |(count, sum), patch| (count + 1, sum + usize::from(patch.span)));
    let tolerance = 2 + (spans / count.max(1) / 2) as u8;
    (Background { level, tolerance }, count as f32 / patches.len().max(1) as f32)
}
