//! What the area's network is given: any frame, squeezed to one size.

use fearless_simd::{Level, dispatch};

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

    #[inline(always)]
    fn resample(&self, old: &[f32], new: &mut [f32]) {
        for (mean, (first, shares)) in new.iter_mut().zip(&self.0) {
            *mean = shares.iter().zip(&old[*first..]).map(|(share, old)| share * old).sum();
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
        dispatch!(Level::new(), _simd => {
            for (y, row) in levels.chunks_mut(width).enumerate() {
                plane.read_levels(y, row);
            }
        });
        if let Some([across, down]) = picture.chroma_shift() {
            let len = width.div_ceil(1 << across);
            let (coverage, mut u, mut v) = (Coverage::new(len, CELLS[0]), vec![0; len], vec![0; len]);
            for (y, row) in colour.chunks_mut(CELLS[0]).enumerate() {
                picture.read_chroma(0, ((2 * y + 1) * height / SIZE[1]) >> down, [&mut u, &mut v]);
                let off_grey =
                    u.iter().zip(&v).map(|(u, v)| u.abs_diff(NEUTRAL).max(v.abs_diff(NEUTRAL)).into());
                coverage.resample(&off_grey.collect::<Vec<_>>(), row);
            }
        }
        Self { size: [width, height], levels, colour }
    }

    /// The level in the middle of one of the thumbnail's places.
    pub(super) fn level_at(&self, place: [usize; 2]) -> u8 {
        let [x, y] = pixel_at(place, self.size);
        self.levels[y * self.size[0] + x]
    }

    /// By channel, row and column. `training/screen/examples.py` makes the same.
    pub fn features(&self) -> Vec<f32> {
        let ([width, height], cells) = (self.size, CELLS[0] * CELLS[1]);
        let (across, down) = (Coverage::new(width, 2 * SIZE[0]), Coverage::new(height, 2 * SIZE[1]));
        let (mut features, mut line) = (vec![0.0; CHANNELS * cells], vec![0.0; width]);
        let mut fine = [[0.0; 2 * SIZE[0]]; 4];
        for (row, sources) in down.0.chunks(4).enumerate() {
            for (fine, (first, shares)) in fine.iter_mut().zip(sources) {
                line.fill(0.0);
                for (share, levels) in shares.iter().zip(self.levels[first * width..].chunks(width)) {
                    line.iter_mut().zip(levels).for_each(|(sum, &level)| *sum += share * f32::from(level));
                }
                across.resample(&line, fine);
            }
            for (x, at) in (row * CELLS[0]..).take(CELLS[0]).enumerate() {
                for corner in 0..4 {
                    let (left, top) = (4 * x + corner % 2 * 2, corner / 2 * 2);
                    let [a, b, c, d] =
                        [fine[top][left], fine[top][left + 1], fine[top + 1][left], fine[top + 1][left + 1]];
                    features[corner * cells + at] = (a + b + c + d) / 4.0;
                    features[4 * cells + at] += ((a - b).abs() + (c - d).abs()) / 2.0;
                    features[5 * cells + at] += ((a - c).abs() + (b - d).abs()) / 2.0;
                }
                features[6 * cells + at] = 2.0 * self.colour[at];
            }
        }
        // The root lets it see a field that is only a few levels above the background.
        let (measured, ones) = features.split_at_mut(7 * cells);
        measured.iter_mut().for_each(|value| *value = value.min(254.0).sqrt() / 4.0 - 1.0);
        ones.fill(1.0);
        features
    }
}

/// The pixel in the middle of one of the thumbnail's places, in a frame of `size`.
pub(super) fn pixel_at(place: [usize; 2], size: [usize; 2]) -> [usize; 2] {
    [0, 1].map(|side| (2 * place[side] + 1) * size[side] / (2 * SIZE[side]))
}
