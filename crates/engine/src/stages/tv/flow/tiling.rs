//! Which of the flow's kernels suits a frame and a card, and how the frame is dealt to its warps.

// These mirror `kernels/tv.cu` and its headers.
pub(super) const TILE_QUADS: usize = 30;
pub(super) const RESIDENT_ROWS: [usize; 4] = [3, 4, 6, 9];
const MOST_WARPS: usize = 16;
const QUAD_BYTES: usize = 16;
/// A quad for each lane of a warp.
pub(super) const ROW_BYTES: usize = 32 * QUAD_BYTES;
/// A streamed tile's neighbours read two rows at either end of it, and a quad on either side.
const STREAMED_RING: usize = 2;
const INNER_ROW_BYTES: usize = (TILE_QUADS - 2) * QUAD_BYTES;
/// Pictures with this many rows of tiles' width, such as 256x256, mostly come in batches. The tallest tiles waste
/// the least on their rings, which takes a third off a batch's time and adds 20 µs to a lone picture's. The tiling
/// decides how λ's sum is rounded, so it cannot differ between the two.
const BATCHED_SIZES: std::ops::RangeInclusive<usize> = 256..=1024;

/// What a card has room for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Card {
    pub multiprocessors: usize,
    /// The shared memory that a block can ask for at its launch, in bytes.
    pub shared: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    /// Which of `RESIDENT_ROWS`, or `None` to stream.
    pub resident: Option<usize>,
    pub tile_rows: usize,
    pub tiles: usize,
    pub blocks: usize,
    /// In each block.
    pub warps: usize,
    pub shared_rows: usize,
    pub shared_bytes: usize,
}

impl Card {
    pub fn tiling(self, columns: usize, height: usize) -> Tiling {
        let deal = |resident, tile_rows: usize| {
            let tiles = columns * height.div_ceil(tile_rows);
            let warps = tiles.div_ceil(self.multiprocessors).min(MOST_WARPS);
            let blocks = tiles.div_ceil(warps).min(self.multiprocessors);
            Tiling { resident, tile_rows, tiles, blocks, warps, shared_rows: 0, shared_bytes: 0 }
        };
        if BATCHED_SIZES.contains(&(columns * height)) {
            let (index, warps) = (RESIDENT_ROWS.len() - 1, 4);
            let tiling = deal(Some(index), RESIDENT_ROWS[index]);
            let (blocks, shared_bytes) =
                (tiling.tiles.div_ceil(warps), warps * (tiling.tile_rows + 2) * ROW_BYTES);
            if blocks <= self.multiprocessors && shared_bytes <= self.shared {
                return Tiling { blocks, warps, shared_bytes, ..tiling };
            }
        }
        // The shortest tiles that fit, which spread a frame over the most warps.
        let within = |share: usize| {
            let mut tilings = RESIDENT_ROWS.into_iter().enumerate().map(|(index, rows)| {
                let tiling = deal(Some(index), rows);
                Tiling { shared_bytes: tiling.warps * (rows + 2) * ROW_BYTES, ..tiling }
            });
            tilings.find(|tiling| {
                tiling.tiles <= MOST_WARPS / share * self.multiprocessors
                    && tiling.shared_bytes <= self.shared / share
            })
        };
        // A small frame mostly waits at its barriers. On half of each multiprocessor it is as quick,
        // and leaves the other half to the next frame.
        within(2).or_else(|| within(1)).unwrap_or_else(|| {
            let down = MOST_WARPS * self.multiprocessors / columns;
            let tiling = deal(None, height.div_ceil(down.max(1)));
            // A warp with several tiles has no shared memory for any.
            let room =
                if down == 0 { 0 } else { (self.shared - QUAD_BYTES) / (tiling.warps * INNER_ROW_BYTES) };
            let shared_rows = room.min(tiling.tile_rows.saturating_sub(2 * STREAMED_RING));
            Tiling {
                shared_rows,
                shared_bytes: QUAD_BYTES + tiling.warps * shared_rows * INNER_ROW_BYTES,
                ..tiling
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn every_tiling_covers_the_frame_and_fits_the_card() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(9);
        for _ in 0..5000 {
            let card = Card {
                multiprocessors: random.random_range(1..200),
                shared: random.random_range(48_000..230_000),
            };
            let (columns, height) =
                (random.random_range(1..100), 1 << random.random_range(0..13) | random.random_range(0..64));
            let tiling = card.tiling(columns, height);
            let has_a_warp_each = tiling.tiles <= tiling.blocks * tiling.warps;
            let holds = tiling.tiles / columns * tiling.tile_rows >= height
                && tiling.blocks <= card.multiprocessors
                && tiling.warps <= MOST_WARPS
                && tiling.shared_bytes <= card.shared
                && (has_a_warp_each || tiling.resident.is_none() && tiling.shared_rows == 0);
            assert!(holds, "{columns} columns of {height} rows on {card:?}: {tiling:?}");
        }
    }
}
