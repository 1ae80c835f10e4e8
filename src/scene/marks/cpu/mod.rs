//! Marks on the CPU, where the network costs several times what the stages do.
//!
//! It runs on all of the first frame. After that it runs on the tiles that have something new, on
//! their neighbours for as long as the marks change, and on one row of tiles after another in turn.

mod novelty;
mod samples;

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use itertools::iproduct;
use rayon::prelude::*;

use self::novelty::Novelty;
use self::samples::Samples;
use super::{COLOUR_MARGIN, Grid, MIDDLE, STROKE_MARGIN, Tint, VIVID};
use crate::device::cpu::Cpu;
use crate::device::sheet::{Row, Sheet};
use crate::frame::{Bitmap, Format, Picture};
use crate::network::MARKS;
use crate::network::cpu::Layers;
use crate::scene::Area;

/// Samples on the side of a tile, and those round it that the network is shown with it.
const TILE: usize = 32;
const HALO: usize = 16;
/// Every tile has its turn once in this many frames.
const ROUND: usize = 64;
/// A tile whose strokes differ in this many samples has a mark that came or went.
const CHANGED: u32 = 10;

/// Follows the marks in one area through a video.
pub(crate) struct Finder {
    area: Area,
    inside: Bitmap,
    /// Across and down, and whether each has any of the area.
    tiles: [usize; 2],
    in_use: Vec<bool>,
    samples: Samples,
    /// The last frame's levels.
    before: Vec<u8>,
    novelty: Novelty,
    /// What the network last said of each sample.
    strokes: Bitmap,
    frames: usize,
    features: Sheet,
    layers: Layers,
}

/// Tiles side by side in one row.
struct Run {
    row: usize,
    columns: Range<usize>,
}

impl Finder {
    pub fn new(area: &Area, frame: Format) -> Self {
        let (grid, inside) = (Grid::new(area.rect, frame), area.to_bitmap());
        let (tiles, side) = (grid.size.map(|side| side.div_ceil(TILE)), TILE * grid.scale);
        let mut in_use = vec![false; tiles[0] * tiles[1]];
        for (y, span) in (0..area.rect.height).filter_map(|y| Some((y, inside.span(y)?))) {
            in_use[y / side * tiles[0]..][span.start / side..span.end.div_ceil(side)].fill(true);
        }
        let samples = Samples::new(grid);
        Self {
            area: area.clone(),
            before: samples.levels.clone(),
            novelty: Novelty::default(),
            strokes: Bitmap::new(grid.size),
            frames: 0,
            features: Sheet::default(),
            layers: Layers::default(),
            inside,
            tiles,
            in_use,
            samples,
        }
    }

    /// The pixels of the area that are no mark in the next frame, in a bitmap the size of its rectangle.
    pub fn unmarked(&mut self, cpu: &Cpu, picture: &Picture<'_>, tint: Tint) -> Bitmap {
        let mut due = vec![false; self.in_use.len()];
        std::mem::swap(&mut self.samples.levels, &mut self.before);
        let coloured = dispatch!(cpu.level(), simd => {
            self.samples.read(picture, &self.area, tint);
            if self.frames > 0 {
                self.novelty.find(&self.samples, &self.before, self.tiles[0], &mut due);
            }
            picture.chroma_shift().map(#[inline(always)] |_| self.samples.coloured(simd))
        });
        let [columns, rows] = self.tiles;
        let turn = |frame: usize| frame % ROUND * rows / ROUND * columns;
        let turns = if self.frames == 0 { 0..due.len() } else { turn(self.frames)..turn(self.frames + 1) };
        let end = if turns.end < turns.start { due.len() } else { turns.end };
        due[turns.start..end].fill(true);
        due.iter_mut().zip(&self.in_use).for_each(|(due, in_use)| *due &= in_use);
        if due.contains(&true) {
            cpu.run(|level| self.look(level, due));
        }
        self.frames += 1;

        let marks = self.strokes.dilated(STROKE_MARGIN);
        let marks = coloured.iter().fold(marks, |marks, coloured| marks.or(&coloured.dilated(COLOUR_MARGIN)));
        self.inside.clone().less(&enlarged(marks, self.samples.grid.scale, self.inside.size()))
    }

    fn look(&mut self, level: Level, mut due: Vec<bool>) {
        let ([columns, rows], mut unseen) = (self.tiles, self.in_use.clone());
        while due.contains(&true) {
            let runs = runs(&due, columns);
            let cost: usize = runs.iter().map(|run| run.width() * (TILE + 2 * HALO)).sum();
            if self.frames == 0 || cost >= self.samples.grid.size.iter().product::<usize>() {
                return self.look_at_all(level);
            }
            unseen.iter_mut().zip(&mut due).for_each(|(unseen, due)| *unseen &= !std::mem::take(due));
            for [x, y] in self.look_at(level, &runs) {
                self.novelty.forget(y * columns + x);
                for (x, y) in
                    iproduct!(x.saturating_sub(1)..columns.min(x + 2), y.saturating_sub(1)..rows.min(y + 2))
                {
                    due[y * columns + x] = unseen[y * columns + x];
                }
            }
        }
    }

    fn look_at_all(&mut self, level: Level) {
        let (samples, cells) = (&self.samples, MARKS.cells(self.samples.grid.size));
        self.features.reshape(cells, MARKS.inputs()).par_rows().for_each(|mut row| {
            dispatch!(level, _simd => describe(samples, samples.index(0, 2 * row.y), &mut row, 0..cells[0]));
        });
        let odds = self.layers.run(level, &MARKS, &self.features);
        for (x, y) in iproduct!(0..self.tiles[0], 0..self.tiles[1]) {
            take_tile(&mut self.strokes, [x, y], odds, [x * TILE / 2, y * TILE / 2]);
        }
    }

    /// Shows the network all the runs side by side. Returns the tiles whose marks have changed.
    fn look_at(&mut self, level: Level, runs: &[Run]) -> Vec<[usize; 2]> {
        let (samples, mut width) = (&self.samples, 0);
        let places = Vec::from_iter(runs.iter().map(|run| {
            width += run.width() / 2;
            width - run.width() / 2..width
        }));
        self.features.reshape([width, TILE / 2 + HALO], MARKS.inputs()).par_rows().for_each(|mut row| {
            for (run, cells) in runs.iter().zip(&places) {
                let start = (run.row * TILE + 2 * row.y) * samples.pitch + run.columns.start * TILE;
                dispatch!(level, _simd => describe(samples, start, &mut row, cells.clone()));
            }
        });
        let (odds, mut changed) = (self.layers.run(level, &MARKS, &self.features), Vec::new());
        for (run, cells) in runs.iter().zip(places) {
            for (x, left) in run.columns.clone().zip((cells.start + HALO / 2..).step_by(TILE / 2)) {
                if take_tile(&mut self.strokes, [x, run.row], odds, [left, HALO / 2]) >= CHANGED {
                    changed.push([x, run.row]);
                }
            }
        }
        changed
    }
}

impl Run {
    /// In samples, with the halo.
    fn width(&self) -> usize {
        self.columns.len() * TILE + 2 * HALO
    }
}

fn runs(due: &[bool], columns: usize) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (row, x) in (0..due.len()).filter(|&tile| due[tile]).map(|tile| (tile / columns, tile % columns)) {
        match runs.last_mut() {
            Some(run) if (run.row, run.columns.end) == (row, x) => run.columns.end += 1,
            _ => runs.push(Run { row, columns: x..x + 1 }),
        }
    }
    runs
}

/// Fills some `cells` of a row of features from the samples at `start` and below.
#[inline(always)]
fn describe(samples: &Samples, start: usize, row: &mut Row<'_>, cells: Range<usize>) {
    let [a, b, c, d, colour] = row.lines::<5>(0).map(|line| &mut line[cells.clone()]);
    let feature = |level: u8| f32::from(level) / f32::from(MIDDLE) - 1.0;
    colour.fill(0.0);
    for (start, left, right) in [(start, a, b), (start + samples.pitch, c, d)] {
        let (levels, off_tint) =
            (samples.levels[start..].as_chunks().0, samples.colour[start..].as_chunks().0);
        for (left, right, colour, &[l, r], &[p, q]) in
            itertools::izip!(left, right, &mut *colour, levels, off_tint)
        {
            (*left, *right) = (feature(l), feature(r));
            *colour += f32::from(p.min(VIVID) + q.min(VIVID)) / 64.0;
        }
    }
}

/// Puts the network's answer for one tile, whose first cell is given, into `strokes`. Returns how many
/// samples have changed.
fn take_tile(strokes: &mut Bitmap, tile: [usize; 2], odds: &Sheet, [left, top]: [usize; 2]) -> u32 {
    let ([x, y], [width, height], pitch) = (tile.map(|tile| tile * TILE), strokes.size(), strokes.pitch());
    let (held, mut changed) = (u64::MAX >> (64 - TILE.min(width - x)), 0);
    for down in 0..TILE.min(height - y) {
        let [even, odd] =
            [0, 1].map(|right| &odds.line(top + down / 2, down % 2 * 2 + right)[left..][..TILE / 2]);
        let pairs =
            even.iter().zip(odd).map(|(&even, &odd)| u64::from(even > 0.0) | u64::from(odd > 0.0) << 1);
        let word = &mut strokes.words[(y + down) * pitch + x / 64];
        let flips = (pairs.rfold(0, |bits, pair| bits << 2 | pair) ^ *word >> (x % 64)) & held;
        *word ^= flips << (x % 64);
        changed += flips.count_ones();
    }
    changed
}

/// From samples to pixels.
fn enlarged(marks: Bitmap, scale: usize, size: [usize; 2]) -> Bitmap {
    if scale == 1 {
        return marks;
    }
    let mut pixels = Bitmap::new(size);
    for y in 0..size[1] {
        marks.visit(y / scale, |x| pixels.set_run(x * scale, y, (1 << scale) - 1));
    }
    pixels.trimmed()
}
