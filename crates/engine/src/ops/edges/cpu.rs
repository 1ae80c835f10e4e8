//! The edges on the CPU.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::{ARCTANGENTS, BLUR_UNIT, Crest, Point, Settings, TAN_22, TAN_UNIT};
use crate::device::cpu::band_rows;
use crate::device::simd::{Aligned, Each, WIDEST, load, store};
use crate::frame::{Bitmap, PlaneRef, dilated, link, round};
use crate::ops::window::cpu::{SIDE, weigh};
use crate::scene::Area;

#[derive(Default)]
pub struct Edges {
    /// The crests above the low threshold.
    weak: Bitmap,
    /// Those above the high one, and once they are linked, the edges.
    bitmap: Bitmap,
    /// The blurred levels, with the nearest repeated for one pixel on either side.
    levels: Vec<u8>,
    bands: Vec<Band>,
    pending: Vec<[u16; 2]>,
    points: Vec<Point>,
    /// Whether the bitmap, and the points, are of the present frame.
    found: bool,
    listed: bool,
}

/// The rows that a thread has in hand as it works down its band.
#[derive(Default)]
struct Band {
    /// Whole levels, for the blur's window.
    window: Aligned,
    columns: Aligned,
    /// Three rows each, with room on either side.
    blurred: Aligned,
    squares: Aligned,
    /// Two rows each, across and down.
    slopes: Aligned,
    /// For each column, the last row that a pixel outside the region keeps edges off.
    kept_off: Vec<u16>,
    flags: Vec<u8>,
}

impl Edges {
    /// Before each frame.
    pub fn forget(&mut self) {
        (self.found, self.listed) = (false, false);
    }

    pub fn found(&self) -> Option<&Bitmap> {
        self.found.then_some(&self.bitmap)
    }

    pub fn find(&mut self, level: Level, settings: Settings, plane: PlaneRef<'_>, area: &Area) {
        self.classify(level, settings, plane, area);
        link(&self.weak, &mut self.bitmap, &mut self.pending);
    }

    /// All but the hysteresis, for one strip of a picture.
    pub fn crests(
        &mut self,
        level: Level,
        settings: Settings,
        plane: PlaneRef<'_>,
        area: &Area,
    ) -> Vec<Crest> {
        self.classify(level, settings, plane, area);
        let strong = std::mem::replace(&mut self.bitmap, self.weak.clone());
        self.points(level, plane, area)
            .iter()
            .map(|&point| (point, strong.get(point.place(area.row_step))))
            .collect()
    }

    fn classify(&mut self, level: Level, settings: Settings, plane: PlaneRef<'_>, area: &Area) {
        let (size @ [width, height], rows) =
            ([plane.width(), plane.height()], band_rows(plane.width(), plane.height()));
        let words = rows * self.weak.reset(size).pitch();
        self.levels.resize((width + 2) * height, 0);
        self.bands.resize_with(height.div_ceil(rows), Band::default);
        let outputs =
            (self.weak.words.par_chunks_mut(words), self.bitmap.reset(size).words.par_chunks_mut(words));
        (&mut self.bands, outputs, self.levels.par_chunks_mut(rows * (width + 2)))
            .into_par_iter()
            .enumerate()
            .for_each(|(index, (band, (weak, strong), levels))| {
                let rows = index * rows..height.min((index + 1) * rows);
                dispatch!(level, simd => {
                    band.classify(simd, &settings, plane, rows.clone(), [weak, strong], levels);
                    band.keep_off(simd, settings.keep_off(), area, rows, [weak, strong]);
                });
            });
        (self.found, self.listed) = (true, false);
    }

    /// The edges' pixels, row after row. If no stage has found edges, it does with the usual settings.
    pub fn points(&mut self, level: Level, plane: PlaneRef<'_>, area: &Area) -> &[Point] {
        if !self.found {
            self.find(level, Settings::usual(), plane, area);
        }
        if !std::mem::replace(&mut self.listed, true) {
            let ([width, height], arctangents) = (self.bitmap.size(), &*ARCTANGENTS);
            self.points.clear();
            for y in 0..height {
                let rows = [y.saturating_sub(1), y, (y + 1).min(height - 1)]
                    .map(|y| &self.levels[y * (width + 2)..][..width + 2]);
                self.bitmap.visit(y, |x| {
                    let [a, b, c] = rows.each(|row| [row[x], row[x + 1], row[x + 2]].each(i32::from));
                    let (falling, rising) = (c[2] - a[0], a[2] - c[0]);
                    let gradient =
                        [2 * (b[2] - b[0]) + falling + rising, 2 * (c[1] - a[1]) + falling - rising];
                    self.points.push(Point::new([x, y], gradient, area.row_step, arctangents));
                });
            }
        }
        &self.points
    }
}

impl Band {
    /// Works two rows ahead: a row's crests need the magnitudes around it, and those the levels.
    #[inline(always)]
    fn classify<S: Simd>(
        &mut self,
        simd: S,
        settings: &Settings,
        plane: PlaneRef<'_>,
        rows: Range<usize>,
        [weak, strong]: [&mut [u64]; 2],
        levels: &mut [u8],
    ) {
        let (width, last, reach) = (plane.width(), plane.height() as isize - 1, settings.blur.reach as isize);
        let (len, window) = (width.next_multiple_of(WIDEST), 2 * reach + 1);
        let (pitch, words) = (len + 2 * WIDEST, width.div_ceil(64));
        self.window.reset(window as usize * len, 0.0);
        self.columns.reset(len + 2 * SIDE, 0.0);
        [&mut self.blurred, &mut self.squares].into_iter().for_each(|ring| ring.reset(3 * pitch, 0.0));
        self.slopes.reset(4 * len, 0.0);
        let ring = |y: isize| (y + 3) as usize % 3 * pitch + WIDEST;
        let (top, bottom) = (rows.start as isize, rows.end as isize);
        let mut read = (top - 2 - reach).max(0);

        for y in (top - 2).max(0)..bottom + 2 {
            if y <= last {
                let blurred = &mut self.blurred[ring(y) - 1..][..len + 2];
                while read <= (y + reach).min(last) {
                    let line = if reach == 0 {
                        &mut blurred[1..]
                    } else {
                        &mut self.window[(read % window) as usize * len..]
                    };
                    plane.read_row(read as usize, &mut line[..width], 0.5);
                    line[..len].iter_mut().for_each(|level| *level = level.floor());
                    read += 1;
                }
                if reach > 0 {
                    let start = |dy: isize| ((y + dy).clamp(0, last) % window) as usize * len;
                    weigh(simd, &settings.blur, &self.window[..], start, &mut self.columns[SIDE..][..len]);
                    repeat_sides(&mut self.columns[..width + 2 * SIDE], SIDE);
                    weigh(
                        simd,
                        &settings.blur,
                        &self.columns[..],
                        |dx| SIDE.wrapping_add_signed(dx),
                        &mut blurred[1..=len],
                    );
                    blurred[1..=len]
                        .iter_mut()
                        .for_each(|sum| *sum = (*sum * BLUR_UNIT.powi(-2) + 0.5).floor());
                }
                repeat_sides(&mut blurred[..width + 2], 1);
                if (top..bottom).contains(&y) {
                    for (byte, level) in
                        levels[(y - top) as usize * (width + 2)..][..width + 2].iter_mut().zip(&*blurred)
                    {
                        *byte = round(*level) as u8;
                    }
                }
            }
            let y = y - 1;
            let squares = &mut self.squares[ring(y)..][..len];
            if (0.max(top - 1)..=last).contains(&y) {
                let around =
                    [-1, 0, 1].each(|dy| &self.blurred[ring((y + dy).clamp(0, last)) - 1..][..len + 2]);
                let (across, down) = self.slopes[(y & 1) as usize * 2 * len..][..2 * len].split_at_mut(len);
                gradient(simd, around, [across, down, squares]);
                squares[width..].fill(0.0);
            } else {
                squares.fill(0.0);
            }
            let y = y - 1;
            if y >= top {
                let around = [-1, 0, 1].each(|dy| &self.squares[ring(y + dy) - 1..][..len + 2]);
                let (slopes, row) = (
                    self.slopes[(y & 1) as usize * 2 * len..][..2 * len].split_at(len),
                    (y - top) as usize * words,
                );
                crests(
                    simd,
                    settings.squares,
                    around,
                    slopes,
                    [&mut weak[row..][..words], &mut strong[row..][..words]],
                );
            }
        }
    }

    /// Clears the bits within `reach` of a pixel outside the region.
    #[inline(always)]
    fn keep_off<S: Simd>(
        &mut self,
        simd: S,
        reach: usize,
        area: &Area,
        rows: Range<usize>,
        bitmaps: [&mut [u64]; 2],
    ) {
        if area.mask.is_none() {
            return;
        }
        let ([weak, strong], words) = (bitmaps, area.rect.width.div_ceil(64));
        self.kept_off.clear();
        self.kept_off.resize(64 * words, 0);
        self.flags.resize(64 * words, 0);
        for ahead in rows.start.saturating_sub(reach)..rows.end + reach {
            let mask = (ahead < area.rect.height).then(|| area.mask_row(ahead)).flatten().unwrap_or_default();
            for (until, &inside) in self.kept_off.iter_mut().zip(mask) {
                *until = if inside == 1 { *until } else { (ahead + reach + 1) as u16 };
            }
            let Some(y) = ahead.checked_sub(reach).filter(|y| rows.contains(y)) else { continue };
            self.flags
                .iter_mut()
                .zip(&self.kept_off)
                .for_each(|(flag, &until)| *flag = (until > y as u16).into());
            let mut near = [0; 3];
            for index in 0..=words {
                let flags = self.flags.get(64 * index..64 * (index + 1)).unwrap_or(&[0; 64]);
                near =
                    [near[1], near[2], fearless_simd::u8x64::from_slice(simd, flags).simd_gt(0).to_bitmask()];
                if index > 0 && near != [0; 3] {
                    let (off, at) = (dilated(near, reach), (y - rows.start) * words + index - 1);
                    (weak[at], strong[at]) = (weak[at] & !off, strong[at] & !off);
                }
            }
        }
    }
}

/// Fills `side` floats at either end with the nearest of the others.
#[inline(always)]
fn repeat_sides(line: &mut [f32], side: usize) {
    let end = line.len() - side;
    let (first, last) = (line[side], line[end - 1]);
    line[..side].fill(first);
    line[end..].fill(last);
}

/// Each of three rows, moved to the pixel on the left, to itself, and to the right.
#[inline(always)]
fn neighbours(around: [&[f32]; 3], len: usize) -> [[&[f32]; 3]; 3] {
    around.each(|row| [&row[..len], &row[1..][..len], &row[2..][..len]])
}

#[inline(always)]
fn gradient<S: Simd>(simd: S, around: [&[f32]; 3], [across, down, squares]: [&mut [f32]; 3]) {
    let len = squares.len();
    let ([a, b, c], across, down) = (neighbours(around, len), &mut across[..len], &mut down[..len]);
    for i in 0..len / S::f32s::LEN {
        let (falling, rising) =
            (load(simd, c[2], i) - load(simd, a[0], i), load(simd, a[2], i) - load(simd, c[0], i));
        let run = (load(simd, b[2], i) - load(simd, b[0], i)).mul_add(2.0, falling + rising);
        let rise = (load(simd, c[1], i) - load(simd, a[1], i)).mul_add(2.0, falling - rising);
        store::<S>(run, across, i);
        store::<S>(rise, down, i);
        store::<S>(run.mul_add(run, rise * rise), squares, i);
    }
}

#[inline(always)]
fn crests<S: Simd>(
    simd: S,
    [low, high]: [f32; 2],
    around: [&[f32]; 3],
    slopes: (&[f32], &[f32]),
    [weak, strong]: [&mut [u64]; 2],
) {
    let (len, lanes) = (slopes.0.len(), S::f32s::LEN);
    let ([a, b, c], down) = (neighbours(around, len), &slopes.1[..len]);
    for (word, (weak, strong)) in weak.iter_mut().zip(strong).enumerate() {
        for i in word * 64 / lanes..(len / lanes).min((word + 1) * 64 / lanes) {
            let own = load(simd, b[1], i);
            if own.simd_gt(low).all_false() {
                continue;
            }
            let (across, down) = (load(simd, slopes.0, i), load(simd, down, i));
            let (run, rise) = (across.abs(), down.abs());
            let limit = run * (TAN_22 / TAN_UNIT);
            // Squares are whole, so this half turns "at least" into "more than".
            let level = load(simd, b[0], i).max(load(simd, b[2], i) - 0.5);
            let upright = load(simd, a[1], i).max(load(simd, c[1], i) - 0.5);
            let (rising, falling) =
                (load(simd, a[2], i).max(load(simd, c[0], i)), load(simd, a[0], i).max(load(simd, c[2], i)));
            let slanted = (across * down).simd_lt(0.0).select(rising, falling);
            let rival = rise
                .simd_lt(limit)
                .select(level, run.mul_add(-2.0, rise).simd_gt(limit).select(upright, slanted));
            *weak |= own.simd_gt(rival.max(low)).to_bitmask() << (i * lanes % 64);
            *strong |= own.simd_gt(rival.max(high)).to_bitmask() << (i * lanes % 64);
        }
    }
}
