//! What the area's network is given: any frame, squeezed to one size.

use std::array::from_fn;

use fearless_simd::dispatch;
use itertools::izip;

use crate::device::simd;
use crate::frame::{NEUTRAL, PictureRef};

/// The network answers for each of this many places, across and down.
pub(super) const SIZE: [usize; 2] = [320, 256];
pub(super) const CELLS: [usize; 2] = [SIZE[0] / 2, SIZE[1] / 2];
/// A cell's four means, its roughness across and down, its colour, and a 1 that tells it from the
/// zeros beyond the frame.
const CHANNELS: usize = 8;

/// All that a detection needs of a frame, copied so that the frame can go on.
pub struct Snapshot {
    pub(super) size: [usize; 2],
    pub(super) levels: Vec<u8>,
    /// For each cell, how far the chroma is from grey.
    colour: Vec<f32>,
}

/// For each new pixel along one side, the first old one that it covers, and the share of each.
struct Coverage(Vec<(usize, Vec<f32>)>);

impl Coverage {
    fn new(old: usize, new: usize) -> Self {
        let covered = |at: usize| {
            let (start, end) = (at * old, (at + 1) * old);
            let share =
                |pixel: usize| (end.min((pixel + 1) * new) - start.max(pixel * new)) as f32 / old as f32;
            (start / new, (start / new..end.div_ceil(new)).map(share).collect())
        };
        Self((0..new).map(covered).collect())
    }

    /// Does `N` lines at once, which are stored by turns.
    #[inline(always)]
    fn resample<const N: usize>(&self, old: &[[f32; N]], new: &mut [[f32; N]]) {
        for (means, (first, shares)) in new.iter_mut().zip(&self.0) {
            let add = |sums: [f32; N], (share, old): (&f32, &[f32; N])| from_fn(|i| sums[i] + share * old[i]);
            *means = shares.iter().zip(&old[*first..]).fold([0.0; N], add);
        }
    }
}

impl Snapshot {
    /// The grid of [`Snapshot::features`].
    pub const CELLS: [usize; 2] = CELLS;

    pub fn of(picture: PictureRef<'_>) -> Self {
        let plane = picture.plane;
        let (width, height) = (plane.width(), plane.height());
        let (mut levels, mut colour) = (vec![0; width * height], vec![0.0; CELLS[0] * CELLS[1]]);
        dispatch!(simd::usual(), _simd => {
            for (y, row) in levels.chunks_mut(width).enumerate() {
                plane.read_levels(y, row);
            }
        });
        if let Some([across, down]) = picture.chroma_shift() {
            let len = width.div_ceil(1 << across);
            let (coverage, mut u, mut v) = (Coverage::new(len, CELLS[0]), vec![0; len], vec![0; len]);
            let mut off_grey = vec![[0.0]; len];
            for (y, row) in colour.chunks_mut(CELLS[0]).enumerate() {
                dispatch!(simd::usual(), _simd => {
                    picture.read_chroma(0, ((2 * y + 1) * height / SIZE[1]) >> down, [&mut u, &mut v]);
                    for (off, u, v) in izip!(&mut off_grey, &u, &v) {
                        *off = [u.abs_diff(NEUTRAL).max(v.abs_diff(NEUTRAL)).into()];
                    }
                });
                coverage.resample(&off_grey, row.as_chunks_mut().0);
            }
        }
        Self { size: [width, height], levels, colour }
    }

    /// The level in the middle of each of the thumbnail's places.
    pub(super) fn levels_at_places(&self) -> Vec<u8> {
        let (columns, mut levels) = (columns_of_places(self.size), Vec::with_capacity(SIZE[0] * SIZE[1]));
        for y in 0..SIZE[1] {
            let row = &self.levels[pixel_at([0, y], self.size)[1] * self.size[0]..];
            levels.extend(columns.iter().map(|&x| row[x]));
        }
        levels
    }

    /// By channel, row and column. `training/screen/examples.py` makes the same.
    pub fn features(&self) -> Vec<f32> {
        let ([width, height], cells) = (self.size, CELLS[0] * CELLS[1]);
        let (across, down) = (Coverage::new(width, 2 * SIZE[0]), Coverage::new(height, 2 * SIZE[1]));
        let mut features = vec![1.0; CHANNELS * cells];
        // A row of cells has four rows of the fine grid, which has four places for each of the thumbnail's.
        let (mut lines, mut columns) = ([(); 4].map(|()| vec![0.0; width]), vec![[0.0; 4]; width]);
        let mut fine = [[0.0; 4]; 2 * SIZE[0]];
        dispatch!(simd::usual(), _simd => for (row, sources) in down.0.chunks(4).enumerate() {
            for (line, (first, shares)) in lines.iter_mut().zip(sources) {
                line.fill(0.0);
                for (share, levels) in shares.iter().zip(self.levels[first * width..].chunks(width)) {
                    for (sum, &level) in line.iter_mut().zip(levels) {
                        *sum += share * f32::from(level);
                    }
                }
            }
            for (column, a, b, c, d) in izip!(&mut columns, &lines[0], &lines[1], &lines[2], &lines[3]) {
                *column = [*a, *b, *c, *d];
            }
            across.resample(&columns, &mut fine);
            let mut measured = [[0.0; CELLS[0]]; CHANNELS - 1];
            for (x, cell) in fine.as_chunks::<4>().0.iter().enumerate() {
                for corner in 0..4 {
                    let (left, top) = (corner % 2 * 2, corner / 2 * 2);
                    let [a, b, c, d] =
                        [cell[left][top], cell[left + 1][top], cell[left][top + 1], cell[left + 1][top + 1]];
                    measured[corner][x] = (a + b + c + d) / 4.0;
                    measured[4][x] += ((a - b).abs() + (c - d).abs()) / 2.0;
                    measured[5][x] += ((a - c).abs() + (b - d).abs()) / 2.0;
                }
                measured[6][x] = 2.0 * self.colour[row * CELLS[0] + x];
            }
            for (channel, values) in measured.iter().enumerate() {
                // The root lets it see a field that is only a few levels above the background.
                for (feature, value) in features[channel * cells + row * CELLS[0]..].iter_mut().zip(values) {
                    *feature = value.min(254.0).sqrt() / 4.0 - 1.0;
                }
            }
        });
        features
    }
}

/// The column of pixels in the middle of each of the thumbnail's, in a frame of `size`.
pub(super) fn columns_of_places(size: [usize; 2]) -> [usize; SIZE[0]] {
    from_fn(|x| pixel_at([x, 0], size)[0])
}

/// The pixel in the middle of one of the thumbnail's places, in a frame of `size`.
pub(super) fn pixel_at(place: [usize; 2], size: [usize; 2]) -> [usize; 2] {
    [0, 1].map(|side| (2 * place[side] + 1) * size[side] / (2 * SIZE[side]))
}
