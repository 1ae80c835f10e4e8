//! How a layer is cut into tiles. Every tiling gives the same sums.

use itertools::iproduct;

use super::weights;
use crate::network::{Layer, Source};

// These mirror `kernels/network_layer.cuh` and `kernels/network_sums.cuh`.
pub(super) const TILE_X: usize = 32;
/// Channels that are multiplied at once. A layer's inputs and outputs are padded with zeros to whole groups.
pub(super) const GROUP: usize = 8;
/// Those that work. One more leads them.
const WARPS: usize = 7;
pub(super) const THREADS: usize = 32 * (WARPS + 1);
const STAGE_X: usize = TILE_X + 4;

/// Every card can give a block this much, beside the little that the kernel declares.
pub(super) const SHARED_BYTES: usize = (64 << 10) - 512;
const MOST_ROWS: usize = 32;

/// A small grid's time goes on waiting for the layer before. A second block on each multiprocessor would
/// only wait too, and keep out the kernels of other frames.
pub(super) fn blocks([width, height]: [usize; 2], multiprocessors: usize) -> usize {
    const CELLS_FOR_TWO: usize = 2000;
    multiprocessors * if width * height < CELLS_FOR_TWO * multiprocessors { 1 } else { 2 }
}

#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub rows: usize,
    /// Of outputs.
    pub groups: usize,
    /// The rows that a warp makes at a time.
    pub warp_rows: usize,
}

impl Tiling {
    /// The one that these blocks should finish first.
    pub fn best(layer: &Layer, cells: [usize; 2], blocks: usize) -> Self {
        let all = layer.outputs.div_ceil(GROUP);
        iproduct!(1..=MOST_ROWS, 1..=all, [2, 4])
            .filter(|&(rows, groups, warp_rows)| rows.is_multiple_of(warp_rows) && all.is_multiple_of(groups))
            .map(|(rows, groups, warp_rows)| Self { rows, groups, warp_rows })
            .filter(|tiling| tiling.shared_bytes(layer) <= SHARED_BYTES)
            .min_by_key(|tiling| tiling.cost(layer, cells, blocks))
            .expect("the tests tile every layer")
    }

    pub fn tiles(self, layer: &Layer, [width, height]: [usize; 2]) -> usize {
        width.div_ceil(TILE_X) * height.div_ceil(self.rows) * layer.outputs.div_ceil(GROUP) / self.groups
    }

    /// For the weights, the input, and the last layer's sums on their way out.
    pub fn shared_bytes(self, layer: &Layer) -> usize {
        let input = (TILE_X + 2) * (self.rows + 2) * (layer.inputs.next_multiple_of(GROUP) + GROUP / 2);
        let sums = if layer.floor < 0.0 { WARPS * GROUP * STAGE_X } else { 0 };
        self.groups * weights::group_bytes(layer) + (input + sums) * size_of::<f32>()
    }

    /// Roughly in cycles of an H100.
    fn cost(self, layer: &Layer, cells: [usize; 2], blocks: usize) -> usize {
        const HANDOVER: usize = 500;
        let (inputs, tiles) = (layer.inputs.div_ceil(GROUP), self.tiles(layer, cells));
        let squares = inputs * (self.rows / 2 + 1) * (TILE_X + 2);
        let loading = squares * if matches!(layer.source, Source::Same) { 3 } else { 5 };
        let turns = (self.rows / self.warp_rows * self.groups).div_ceil(WARPS);
        let adding = turns * (300 + inputs * 150 * self.warp_rows) + self.groups * inputs * self.rows * 25;
        // Blocks that a layer leaves over start on the next, so rounds need not be whole. The last term is
        // for what other frames could have used.
        (HANDOVER + loading + adding) * (4 * tiles.max(blocks) + tiles)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::{AREA, MARKS, SPECKLE};

    #[test]
    fn every_layer_has_a_tiling_with_room_for_its_weights() {
        for layer in [&AREA, &MARKS, &SPECKLE].into_iter().flat_map(|network| &network.layers) {
            let tiling = Tiling::best(layer, [1, 1], 1);
            assert_eq!(tiling.tiles(layer, [1, 1]) * tiling.groups, layer.outputs.div_ceil(GROUP));
            let groups = layer.outputs.div_ceil(GROUP);
            assert_eq!(weights::packed(layer).len(), groups * weights::group_bytes(layer));
        }
    }
}
