//! Windows on CUDA.

use super::{MOST_REACH, Taps};
use crate::device::cuda::{DevicePlane, Launch, Swap, TILE};

/// Rows that a thread of a separable filter makes. Mirrors `kernels/window.cuh`.
const ROWS: usize = 4;
/// A thread's last row or column looks this far beyond the taps.
const SPARE: usize = 5;

/// Mirrors `Taps` there.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct DeviceTaps {
    reach: u32,
    weights: [f32; 2 * (MOST_REACH + SPARE) + 1],
}

impl Taps {
    pub(crate) fn for_device(&self) -> DeviceTaps {
        let weights = std::array::from_fn(|at| self.at(at as isize - (MOST_REACH + SPARE) as isize));
        DeviceTaps { reach: self.reach as u32, weights }
    }
}

/// For a kernel whose warps each hold `reach` pixels of their neighbours' on either side.
pub(crate) fn overlapping(plane: DevicePlane, reach: usize) -> Launch {
    let [quads, height] = plane.quads();
    Launch::new([quads.div_ceil(TILE[0] - 2 * reach.div_ceil(4)), height.div_ceil(TILE[1] * ROWS)], TILE)
        .through(plane)
}

/// For a kernel that holds a tile of pixels in shared memory, with `reach` more all round.
pub(crate) fn tiled(plane: DevicePlane, reach: usize) -> Launch {
    let ([width, height], tile) = (plane.size(), [TILE[0], TILE[1] * ROWS]);
    Launch::new([width.div_ceil(tile[0]), height.div_ceil(tile[1])], TILE)
        .through(plane)
        .sharing((tile[0] + 2 * reach) * (tile[1] + 2 * reach) * size_of::<f32>())
}

/// Mirrors `Separable` in `kernels/window.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Separable {
    pub swap: Swap,
    pub taps: DeviceTaps,
    pub sums: u64,
}

/// Mirrors `Likeness` there.
#[repr(C)]
pub(crate) struct Likeness {
    pub swap: Swap,
    pub reach: u32,
    pub reach_squared: u32,
    /// With distance, and with difference.
    pub falloffs: [f32; 2],
    pub step: f32,
}
