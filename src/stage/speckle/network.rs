//! What the network is given. Its four outputs are what to add to each of a cell's samples.

use super::Grid;
use crate::network::SPECKLE;

/// Four samples, as standard deviations above their surroundings, and the cell's brightness.
pub(super) const INPUTS: usize = 5;
/// Cells on the side of a block. The surroundings are interpolated between the blocks' means.
pub(super) const BLOCK: usize = 16;
/// Beyond this many standard deviations above black, brightness tells nothing more about the noise.
pub(super) const BRIGHT: f32 = 5.0;

pub(super) fn cells(grid: Grid) -> [usize; 2] {
    SPECKLE.cells(grid.size)
}

pub(super) fn blocks(grid: Grid) -> [usize; 2] {
    grid.size.map(|samples| samples.div_ceil(2 * BLOCK))
}
