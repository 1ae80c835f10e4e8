//! An area's samples, with a border all round so that patches can be cut anywhere.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, u8x64};

use super::{HALO, TILE};
use crate::frame::{Bitmap, Picture};
use crate::scene::Area;
use crate::scene::marks::{Grid, MIDDLE, SLACK, Tint};

#[derive(Default)]
pub(super) struct Samples {
    pub grid: Grid,
    pub pitch: usize,
    pub levels: Vec<u8>,
    /// How far each is off the tint.
    pub colour: Vec<u8>,
}

impl Samples {
    pub fn new(grid: Grid) -> Self {
        let pitch = grid.size[0].next_multiple_of(64) + 2 * HALO;
        let len = pitch * (grid.size[1].next_multiple_of(TILE) + 2 * HALO);
        Self { grid, pitch, levels: vec![MIDDLE; len], colour: vec![0; len] }
    }

    /// Where a sample is stored.
    #[inline(always)]
    pub fn index(&self, x: usize, y: usize) -> usize {
        (y + HALO) * self.pitch + x + HALO
    }

    #[inline(always)]
    pub fn read(&mut self, picture: &Picture<'_>, area: &Area, tint: Tint) {
        self.read_levels(picture, area);
        if let Some(shift) = picture.chroma_shift() {
            self.read_colour(picture, area, tint, shift);
        }
    }

    #[inline(always)]
    fn read_levels(&mut self, picture: &Picture<'_>, area: &Area) {
        let (Grid { scale, size: [width, height] }, input) = (self.grid, picture.input());
        let (plane, pixels) = (input.part(area.rect, area.row_step), area.rect.width);
        let (mut line, mut sums, mut spare) = (vec![0; width * scale], Vec::new(), Vec::new());
        for y in 0..height {
            let start = self.index(0, y);
            let levels = &mut self.levels[start..][..width];
            if scale == 1 {
                plane.read_levels(y, levels);
                continue;
            }
            sums.clear();
            sums.resize(line.len(), 0_u16);
            for row in y * scale..(y + 1) * scale {
                plane.read_levels(row.min(plane.height() - 1), &mut line);
                repeat_last(&mut line, pixels);
                sums.iter_mut().zip(&line).for_each(|(sum, &level)| *sum += u16::from(level));
            }
            shrink(&mut sums, &mut spare, width, |a, b| a + b);
            let (half, shift) = ((scale * scale / 2) as u16, 2 * scale.ilog2());
            levels.iter_mut().zip(&sums).for_each(|(level, sum)| *level = ((sum + half) >> shift) as u8);
        }
    }

    #[inline(always)]
    fn read_colour(&mut self, picture: &Picture<'_>, area: &Area, tint: Tint, [across, down]: [u32; 2]) {
        let (Grid { scale, size: [width, height] }, rect) = (self.grid, area.rect);
        let (first, skipped) = (rect.x >> across, rect.x % (1 << across));
        let len = (skipped + rect.width).div_ceil(1 << across);
        let (mut u, mut v, mut most) = (vec![0; len], vec![0; len], vec![0_u8; len]);
        let (mut line, mut spare, mut last_rows) = (Vec::new(), Vec::new(), None);
        for y in 0..height {
            let chroma_row = |row: usize| (rect.y + row.min(rect.height - 1) * area.row_step) >> down;
            let rows = [chroma_row(y * scale), chroma_row((y + 1) * scale - 1)];
            if last_rows.replace(rows) != Some(rows) {
                most.fill(0);
                for row in (rows[0]..=rows[1]).step_by((area.row_step >> down).max(1)) {
                    picture.read_chroma(first, row, [&mut u, &mut v]);
                    for (most, &u, &v) in itertools::izip!(&mut most, &u, &v) {
                        *most = tint.distance(u, v).max(*most);
                    }
                }
                line.resize((len << across).max(skipped + width * scale), 0);
                match across {
                    0 => stretch::<1>(&most, &mut line),
                    1 => stretch::<2>(&most, &mut line),
                    _ => stretch::<4>(&most, &mut line),
                }
                line.drain(..skipped);
                line.truncate(width * scale);
                repeat_last(&mut line, rect.width);
                shrink(&mut line, &mut spare, width, u8::max);
            }
            let start = self.index(0, y);
            self.colour[start..][..width].copy_from_slice(&line);
        }
    }

    /// The samples whose colour makes them marks.
    #[inline(always)]
    pub fn coloured<S: Simd>(&self, simd: S) -> Bitmap {
        let mut bitmap = Bitmap::new(self.grid.size);
        let pitch = bitmap.pitch();
        for (y, words) in bitmap.words.chunks_mut(pitch).enumerate() {
            for (word, colour) in words.iter_mut().zip(self.colour[self.index(0, y)..].chunks_exact(64)) {
                *word = u8x64::from_slice(simd, colour).simd_gt(SLACK).to_bitmask();
            }
        }
        bitmap
    }
}

#[inline(always)]
fn repeat_last(line: &mut [u8], len: usize) {
    let last = line[len - 1];
    line[len..].fill(last);
}

#[inline(always)]
fn stretch<const TIMES: usize>(values: &[u8], line: &mut [u8]) {
    line.as_chunks_mut::<TIMES>().0.iter_mut().zip(values).for_each(|(run, &value)| *run = [value; TIMES]);
}

/// Joins neighbours until `len` are left.
#[inline(always)]
fn shrink<T: Copy + Default>(line: &mut Vec<T>, spare: &mut Vec<T>, len: usize, join: impl Fn(T, T) -> T) {
    while line.len() > len {
        spare.resize(line.len() / 2, T::default());
        spare.iter_mut().zip(line.as_chunks::<2>().0).for_each(|(joined, &[a, b])| *joined = join(a, b));
        std::mem::swap(line, spare);
    }
}
