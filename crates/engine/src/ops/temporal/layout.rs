//! How the tuned paths lay out their pictures: in whole blocks, inside a margin of unknown pixels,
//! so that no window, vector or tap needs a check.

use super::motion::{BLOCK, SHRINK, TILE, Vector};

/// More than the longest vector and a window's reach together. Mirrors `kernels/temporal.cu`.
pub(super) const MARGIN: usize = 48;

#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    /// Without the margin.
    pub size: [usize; 2],
}

impl Layout {
    pub fn new(size: [usize; 2]) -> Self {
        Self { size: size.map(|side| side.next_multiple_of(BLOCK)) }
    }

    pub fn coarse(self) -> Self {
        Self::new(self.size.map(|side| side / SHRINK))
    }

    pub fn blocks(self) -> [usize; 2] {
        self.size.map(|side| side / BLOCK)
    }

    pub fn tiles(self) -> [usize; 2] {
        [0, 1].map(|i| self.blocks()[i].div_ceil(TILE[i]))
    }

    #[inline(always)]
    pub fn pitch(self) -> usize {
        self.size[0] + 2 * MARGIN
    }

    /// With the margin.
    pub fn pixels(self) -> usize {
        self.pitch() * (self.size[1] + 2 * MARGIN)
    }

    #[inline(always)]
    pub fn index(self, [x, y]: Vector) -> usize {
        (y + MARGIN as i32) as usize * self.pitch() + (x + MARGIN as i32) as usize
    }
}
