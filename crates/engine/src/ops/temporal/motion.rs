//! The search for each block's motion, given a way to compare windows. Mirrors `kernels/temporal.cu`.
//!
//! A full search on pictures of a quarter the size finds a vector for each tile of blocks. Each
//! block starts from the best of those around it, and refines that to an eighth of a pixel.

use std::array::from_fn;

/// From a place in this frame to where it was in the past.
pub(super) type Vector = [i32; 2];

/// The side of a block, which moves as one.
pub(super) const BLOCK: usize = 16;
/// Pixels for each one of the coarse picture, across and down.
pub(super) const SHRINK: usize = 4;
/// The blocks in a tile.
pub(super) const TILE: [usize; 2] = [4, 2];
/// The pixels that are compared. They reach well beyond their block or tile, which would hold too
/// few grains of speckle to tell motion from chance.
pub(super) const WINDOW: [usize; 2] = [32, 16];
/// How far the full search goes, in coarse pixels.
const RANGE: Vector = [6, 4];

/// A cost is a mean absolute difference, with this many units to a grey level.
pub(super) const COST_UNITS: u32 = 64;
/// The cost of windows that have too few known pixels in common.
pub(super) const NO_MATCH: u32 = 256 * COST_UNITS;
/// Up to this cost against the last input, a block is a repeat. A codec seldom repeats exactly.
pub(super) const REPEAT: u32 = COST_UNITS / 8;

/// Where a window lies.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub corner: Vector,
    pub row_step: usize,
}

impl Window {
    pub fn of_block(block: [usize; 2]) -> Self {
        Self { corner: block.map(|index| (index * BLOCK) as i32 - BLOCK as i32 / 2), row_step: 2 }
    }

    /// In the coarse picture.
    pub fn of_tile(tile: [usize; 2]) -> Self {
        let side = TILE.map(|blocks| (blocks * BLOCK / SHRINK) as i32);
        Self { corner: from_fn(|i| tile[i] as i32 * side[i] - side[i] / 2), row_step: 1 }
    }
}

/// How a block relates to the past.
#[derive(Clone, Copy, Default)]
pub(super) struct Match {
    /// In eighths of a pixel.
    pub vector: Vector,
    pub cost: u32,
    /// The input is that of the last frame again, so it adds nothing to the mean.
    pub is_repeat: bool,
}

impl Match {
    pub const REPEAT: Self = Self { vector: [0, 0], cost: NO_MATCH, is_repeat: true };
}

/// From the sum of absolute differences over the `common` pixels that both windows know. The
/// present one knows `known`.
#[inline(always)]
pub(super) fn cost(sum: u32, common: u32, known: u32) -> u32 {
    if common == 0 || 4 * common < known { NO_MATCH } else { sum * COST_UNITS / common }
}

/// A tile's vector in pixels. `cost` compares the coarse pictures. Short vectors are favoured.
#[inline(always)]
pub(super) fn search_tile(cost: impl Fn(Vector) -> u32) -> Vector {
    let mut best = (u32::MAX, [0, 0]);
    for y in -RANGE[1]..=RANGE[1] {
        for x in -RANGE[0]..=RANGE[0] {
            let score = (cost([x, y]) + 1) * (64 + x.unsigned_abs() + y.unsigned_abs());
            if score < best.0 {
                best = (score, [x, y]);
            }
        }
    }
    best.1.map(|coarse| coarse * SHRINK as i32)
}

/// The vectors of the four tiles nearest to `block`. `vectors` has `tiles` of them, across and down.
#[inline(always)]
pub(super) fn candidates(block: [usize; 2], tiles: [usize; 2], vectors: &[Vector]) -> [Vector; 4] {
    let nearest = |i: usize, second: usize| {
        ((block[i] + second * TILE[i]).saturating_sub(TILE[i] / 2) / TILE[i]).min(tiles[i] - 1)
    };
    from_fn(|corner| vectors[nearest(1, corner / 2) * tiles[0] + nearest(0, corner % 2)])
}

#[inline(always)]
pub(super) fn search_block(candidates: [Vector; 4], cost: impl Fn(Vector) -> u32) -> Match {
    const RING: [Vector; 8] = [[-1, -1], [0, -1], [1, -1], [-1, 0], [1, 0], [-1, 1], [0, 1], [1, 1]];
    let mut best = improved((cost([0, 0]), [0, 0]), &candidates, &cost);
    for step in [2, 1] {
        let [x, y] = best.1;
        best = improved(best, &RING.map(|[dx, dy]| [x + step * dx, y + step * dy]), &cost);
    }
    let (least, [x, y]) = best;
    let across = vertex([cost([x - 1, y]), least, cost([x + 1, y])]);
    let down = vertex([cost([x, y - 1]), least, cost([x, y + 1])]);
    Match { vector: [8 * x + across, 8 * y + down], cost: least, is_repeat: false }
}

/// The cheapest of `rivals`, if it clearly beats `best`. Among many, one is always a little better by chance.
#[inline(always)]
fn improved(best: (u32, Vector), rivals: &[Vector], cost: &impl Fn(Vector) -> u32) -> (u32, Vector) {
    let mut cheapest = best;
    for &vector in rivals {
        if vector != best.1 && vector != cheapest.1 {
            let cost = cost(vector);
            if cost < cheapest.0 {
                cheapest = (cost, vector);
            }
        }
    }
    if cheapest.0 + cheapest.0 / 20 < best.0 { cheapest } else { best }
}

/// Where the parabola through three costs is lowest, in eighths of a pixel from the middle one.
#[inline(always)]
fn vertex(costs: [u32; 3]) -> i32 {
    let [before, middle, after] = costs.map(|cost| cost as i32);
    let (slope, curvature) = (before - after, before + after - 2 * middle);
    if curvature <= 0 || costs.contains(&NO_MATCH) {
        return 0;
    }
    slope.signum() * ((8 * slope.abs() + curvature) / (2 * curvature)).min(4)
}
