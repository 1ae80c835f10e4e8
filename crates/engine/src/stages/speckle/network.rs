//! What the network is given. Its four outputs are what to add to each of a cell's samples.

use super::Grid;
use crate::network::SPECKLE;
use crate::ops::local_noise::BLOCK;

/// Four samples, as standard deviations above their surroundings; the cell's brightness; and its noise.
pub(super) const INPUTS: usize = 6;
// These mirror `kernels/speckle.cu` and `training/speckle/fit.py`.
/// Cells on the side of a block of the local noise.
pub(super) const STEP: usize = BLOCK / 2;
/// The most that a sample can be from its surroundings. A GPU's layers overflow at 65,504.
pub(super) const FURTHEST: f32 = 64.0;
/// Beyond this many standard deviations above black, brightness tells nothing more about the noise.
pub(super) const BRIGHT: f32 = 5.0;

/// The network errs a little differently at each corner of a cell, which shows as stripes in a very smooth
/// picture. These weights of the neighbours one and two away cancel what alternates, and little else.
pub(super) const NOTCH: [f32; 2] = [0.25, -0.0625];

pub(super) fn cells(grid: Grid) -> [usize; 2] {
    SPECKLE.cells(grid.size)
}
