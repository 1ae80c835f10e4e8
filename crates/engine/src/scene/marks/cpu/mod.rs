//! Marks on the CPU, where the network costs several times what the stages do.
//!
//! It runs on all of the first frame. After that it runs on the tiles that have something new, on
//! their neighbours for as long as the marks change, and on one band of tiles after another in turn.

mod novelty;
mod samples;
mod strokes;

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use self::novelty::Novelty;
use self::samples::Samples;
use self::strokes::{Answer, Strokes};
use super::{COLOUR_MARGIN, Grid, HALO, MIDDLE, Tint, VIVID};
use crate::device::cpu::Cpu;
use crate::device::padded::{PaddedPlane, Row};
use crate::frame::{Bitmap, Format, Picture};
use crate::network::MARKS;
use crate::network::cpu::Layers;
use crate::scene::Area;

/// Samples on the side of a tile.
const TILE: usize = 32;
/// Rows of tiles that the network is shown at once, when it looks at all. More would outgrow the cache.
const BAND: usize = 4;
/// Every band has its turn once in this many frames.
const ROUND: usize = 100;
/// A mark has come or gone where the network changes its mind about this many samples, whose levels
/// have jumped by this much.
const CHANGED: usize = 4;
const JUMP: u8 = 40;

/// Follows the marks in one area through a video.
pub(crate) struct Finder {
    area: Area,
    inside: Bitmap,
    /// Across and down, and whether each has any of the area.
    tiles: [usize; 2],
    in_use: Vec<bool>,
    /// Together they hold all the tiles that are in use.
    bands: Vec<Patch>,
    samples: Samples,
    /// The last frame's levels.
    before: Vec<u8>,
    novelty: Novelty,
    strokes: Strokes,
    frames: usize,
    features: PaddedPlane,
    layers: Layers,
}

/// A rectangle of tiles.
#[derive(Clone)]
struct Patch {
    rows: Range<usize>,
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
            bands: bands(&in_use, tiles[0]),
            before: samples.levels.clone(),
            novelty: Novelty::new(in_use.len()),
            strokes: Strokes::new(grid.size),
            frames: 0,
            features: PaddedPlane::default(),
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
        self.find_vanished(&mut due);
        due.iter_mut().zip(&self.in_use).for_each(|(due, in_use)| *due &= in_use);
        let (count, phase) = (self.bands.len(), self.frames % ROUND);
        let turns =
            if self.frames == 0 { 0..count } else { phase * count / ROUND..(phase + 1) * count / ROUND };
        if due.contains(&true) || !turns.is_empty() {
            cpu.run(|level| self.look(level, due, turns));
        }
        self.frames += 1;

        let mut marks = self.strokes.with_margin().clone();
        if let Some(coloured) = coloured.filter(|coloured| coloured.words.iter().any(|&word| word != 0)) {
            marks = marks.or(&coloured.dilated(COLOUR_MARGIN));
        }
        self.inside.clone().less(&enlarged(marks, self.samples.grid.scale, self.inside.size()))
    }

    /// Adds to `due` the tiles in which a stroke has gone dark. The network takes some tissue for the
    /// continuation of a stroke, so what it once saw near one is let go with it.
    fn find_vanished(&mut self, due: &mut [bool]) {
        let mut fallen = vec![0; due.len()];
        for y in 0..self.samples.grid.size[1] {
            self.strokes.likely().visit(y, |x| {
                let at = self.samples.index(x, y);
                let fall = self.before[at].saturating_sub(self.samples.levels[at]);
                fallen[y / TILE * self.tiles[0] + x / TILE] += usize::from(fall >= 2 * JUMP);
            });
        }
        for tile in fallen.into_iter().positions(|fallen| fallen >= CHANGED) {
            for (x, y) in self.around([tile % self.tiles[0], tile / self.tiles[0]]) {
                due[y * self.tiles[0] + x] = true;
                self.strokes.forget([x, y]);
            }
        }
    }

    /// A tile and its neighbours.
    fn around(&self, [x, y]: [usize; 2]) -> impl Iterator<Item = (usize, usize)> + use<> {
        let [columns, rows] = self.tiles;
        iproduct!(x.saturating_sub(1)..columns.min(x + 2), y.saturating_sub(1)..rows.min(y + 2))
    }

    /// Looks at the tiles that are `due`, and at the bands whose `turns` it is.
    fn look(&mut self, level: Level, mut due: Vec<bool>, mut turns: Range<usize>) {
        let (columns, mut unseen) = (self.tiles[0], self.in_use.clone());
        let cost = |patches: &[Patch]| patches.iter().map(Patch::samples).sum::<usize>();
        while due.contains(&true) || !turns.is_empty() {
            if cost(&runs(&due, columns)) >= cost(&self.bands) {
                turns = 0..self.bands.len();
            }
            let mut changed = Vec::new();
            for turn in std::mem::take(&mut turns) {
                let band = self.bands[turn].clone();
                iproduct!(band.rows.clone(), band.columns.clone())
                    .for_each(|(y, x)| unseen[y * columns + x] = false);
                changed.extend(self.look_at(level, &[band], &due));
            }
            for (due, unseen) in due.iter_mut().zip(&mut unseen) {
                (*due, *unseen) = (*due && *unseen, *unseen && !*due);
            }
            if due.contains(&true) {
                changed.extend(self.look_at(level, &runs(&due, columns), &due));
                due.fill(false);
            }
            for [x, y] in changed {
                self.novelty.forget(y * columns + x);
                for (x, y) in self.around([x, y]) {
                    due[y * columns + x] = unseen[y * columns + x];
                }
            }
        }
    }

    /// Shows the network patches of one height side by side. Returns the tiles whose marks have changed.
    fn look_at(&mut self, level: Level, patches: &[Patch], due: &[bool]) -> Vec<[usize; 2]> {
        // A band ends where the reference's cells do, since the network can see that far.
        let (samples, all) = (&self.samples, self.samples.grid.cells());
        let size = |patch: &Patch| match patches {
            [_] => patch.cells_within(all),
            _ => patch.cells(),
        };
        let (mut width, height) = (0, size(&patches[0])[1]);
        let places = Vec::from_iter(patches.iter().map(|patch| {
            width += size(patch)[0];
            width - size(patch)[0]..width
        }));
        self.features.recast([width, height], MARKS.inputs()).par_rows().for_each(|mut row| {
            for (patch, cells) in patches.iter().zip(&places) {
                let start =
                    (patch.rows.start * TILE + 2 * row.y) * samples.pitch + patch.columns.start * TILE;
                dispatch!(level, _simd => describe(samples, start, &mut row, cells.clone()));
            }
        });
        let (odds, mut changed) = (self.layers.run(level, &MARKS, &self.features), Vec::new());
        for (patch, cells) in patches.iter().zip(places) {
            let lefts = patch.columns.clone().zip((cells.start + HALO / 2..).step_by(TILE / 2));
            for ((x, left), (y, top)) in
                iproduct!(lefts, patch.rows.clone().zip((HALO / 2..).step_by(TILE / 2)))
            {
                let mut answer = dispatch!(level, _simd => Answer::read(odds, [left, top]));
                if self.frames > 0 {
                    let is_its_turn = !due[y * self.tiles[0] + x];
                    self.strokes.doubt([x, y], &mut answer, is_its_turn);
                    // About a faint mark the network wavers, and the tissue beside it would flicker.
                    if is_its_turn && self.strokes.agrees_with([x, y], &answer) {
                        continue;
                    }
                }
                let mut jumps = 0;
                self.strokes.take([x, y], &answer, |x, y| {
                    let at = samples.index(x, y);
                    jumps += usize::from(samples.levels[at].abs_diff(self.before[at]) >= JUMP);
                });
                changed.extend((jumps >= CHANGED).then_some([x, y]));
            }
        }
        changed
    }
}

impl Patch {
    /// Across and down, with the halo.
    fn cells(&self) -> [usize; 2] {
        [&self.columns, &self.rows].map(|tiles| tiles.len() * TILE / 2 + HALO)
    }

    /// The same, less those beyond the cells of the whole area.
    fn cells_within(&self, all: [usize; 2]) -> [usize; 2] {
        let (own, starts) = (self.cells(), [self.columns.start, self.rows.start]);
        [0, 1].map(|side| own[side].min(all[side] - starts[side] * TILE / 2))
    }

    fn samples(&self) -> usize {
        4 * self.cells().iter().product::<usize>()
    }
}

/// Each run of chosen tiles in a row, of `columns` tiles.
fn runs(chosen: &[bool], columns: usize) -> Vec<Patch> {
    let mut runs: Vec<Patch> = Vec::new();
    for (y, x) in chosen.iter().positions(|&chosen| chosen).map(|tile| (tile / columns, tile % columns)) {
        match runs.last_mut() {
            Some(run) if (run.rows.start, run.columns.end) == (y, x) => run.columns.end += 1,
            _ => runs.push(Patch { rows: y..y + 1, columns: x..x + 1 }),
        }
    }
    runs
}

/// Bands that hold all the chosen tiles.
fn bands(chosen: &[bool], columns: usize) -> Vec<Patch> {
    let mut bands: Vec<Patch> = Vec::new();
    for run in runs(chosen, columns) {
        match bands.last_mut() {
            Some(Patch { rows, columns }) if run.rows.end <= rows.start + BAND => {
                *columns = columns.start.min(run.columns.start)..columns.end.max(run.columns.end);
                rows.end = run.rows.end;
            }
            _ => bands.push(run),
        }
    }
    bands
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
