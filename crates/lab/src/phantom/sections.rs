//! Three orthogonal sections through the middle, gathered as the layers go by.

use std::ops::Range;

use image::{Rgb, RgbImage};
use itertools::iproduct;

use super::Label;
use super::octree::{Grid, Layer};

const COLOURS: [[u8; 3]; Label::COUNT] = [
    [0, 0, 0],
    [226, 178, 150],
    [84, 76, 66],
    [168, 160, 152],
    [245, 242, 235],
    [214, 84, 70],
    [80, 150, 220],
];
/// The most pixels along a section's side, and those between two sections.
const LONGEST: usize = 720;
const GAP: usize = 12;

/// From the left: axial, sagittal and coronal. The head is up in the last two, and the nipple in the first.
pub struct Sections {
    pub picture: RgbImage,
    slices: Range<usize>,
    middle: [usize; 3],
    /// Voxels to a pixel.
    stride: usize,
    /// In pixels, along each axis of the grid.
    size: [usize; 3],
}

impl Sections {
    pub fn new(grid: &Grid, slices: Range<usize>) -> Self {
        let voxels = [grid.size[0], grid.size[1], slices.len()];
        let stride = voxels.into_iter().fold(1, usize::max).div_ceil(LONGEST);
        let size @ [x, y, z] = voxels.map(|side| side.div_ceil(stride));
        let middle = [voxels[0] / 2, voxels[1] / 2, slices.start + voxels[2] / 2];
        let picture = RgbImage::new((2 * x + y + 2 * GAP) as u32, y.max(z) as u32);
        Self { picture, slices, middle, stride, size }
    }

    pub fn add(&mut self, layer: &Layer) {
        let (stride, [width, depth, height], middle) = (self.stride, self.size, self.middle);
        let above = (depth.max(height) - depth) / 2;
        let mut draw = |column: usize, row: usize, voxel| {
            let colour = COLOURS[usize::from(layer.label_at(voxel))];
            self.picture.put_pixel(column as u32, row as u32, Rgb(colour));
        };
        // As radiologists look: the patient's right is on the left.
        if layer.slices().contains(&middle[2]) {
            for (y, x) in iproduct!(0..depth, 0..width) {
                draw(width - 1 - x, above + depth - 1 - y, [x * stride, y * stride, middle[2]]);
            }
        }
        let slices = self.slices.clone().step_by(stride).zip((0..height).rev());
        for (z, row) in slices.filter(|(z, _)| layer.slices().contains(z)) {
            (0..depth).for_each(|y| draw(width + GAP + y, row, [middle[0], y * stride, z]));
            (0..width).for_each(|x| draw(2 * (width + GAP) + depth - 1 - x, row, [x * stride, middle[1], z]));
        }
    }
}
