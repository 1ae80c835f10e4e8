//! A cheap test for tiles in which a mark may have come or gone since the last frame.
//!
//! Marks stand still, and come all at once with sharp edges. Moving tissue makes sharp changes too, so
//! each tile learns how large its own are, and only a larger one is news.

use itertools::izip;

use super::TILE;
use super::samples::Samples;
use crate::scene::marks::SLACK;

/// A smaller change is never news.
const LEAST: f32 = 24.0;
/// The share of what was learnt that lasts to the next frame.
const MEMORY: f32 = 0.993;
/// A ridge is brighter than the samples this far to either side, and counts by how far it is above `DIM`.
const FLANK: usize = 3;
const DIM: u8 = 96;

pub(super) struct Novelty {
    /// For each tile, the largest of late of each kind of change.
    usual: Vec<[f32; 2]>,
    /// The same before this frame.
    earlier: Vec<[f32; 2]>,
}

impl Novelty {
    pub fn new(tiles: usize) -> Self {
        Self { usual: vec![[0.0; 2]; tiles], earlier: vec![[0.0; 2]; tiles] }
    }

    /// Sets `news` for each tile, of `columns` to a row, that has any. `before` has the last frame's levels.
    #[inline(always)]
    pub fn find(&mut self, samples: &Samples, before: &[u8], columns: usize, news: &mut [bool]) {
        self.earlier.clone_from(&self.usual);
        let len = columns * TILE;
        let (mut edges, mut ridges) = (vec![0_u8; len], vec![0_u8; len]);
        for (row, (usual, news)) in self.usual.chunks_mut(columns).zip(news.chunks_mut(columns)).enumerate() {
            edges.fill(0);
            ridges.fill(0);
            for y in row * TILE..samples.grid.size[1].min((row + 1) * TILE) {
                let at = samples.index(0, y);
                let [now, next, left, right] =
                    [at, at + 1, at - FLANK, at + FLANK].map(|at| &samples.levels[at..][..len]);
                let (was, was_next, colour) =
                    (&before[at..][..len], &before[at + 1..][..len], &samples.colour[at..][..len]);
                let (edges, ridges) = (&mut edges[..len], &mut ridges[..len]);
                for x in 0..len {
                    // Colour is a mark in any case.
                    let counts = if colour[x] > SLACK { 0 } else { u8::MAX };
                    let edge = now[x].abs_diff(next[x]).max(was[x].abs_diff(was_next[x]));
                    edges[x] = edges[x].max(edge.min(now[x].abs_diff(was[x])) & counts);
                    ridges[x] = ridges[x]
                        .max(now[x].saturating_sub(left[x].max(right[x]).max(was[x]).max(DIM)) & counts);
                }
            }
            for (usual, news, edges, ridges) in izip!(usual, news, edges.chunks(TILE), ridges.chunks(TILE)) {
                for (usual, changes) in usual.iter_mut().zip([edges, ridges]) {
                    let largest = f32::from(changes.iter().copied().fold(0, u8::max));
                    *news |= largest > LEAST.max(1.2 * *usual + 5.0);
                    *usual = largest.max(MEMORY * *usual).max(1.0);
                }
            }
        }
    }

    /// A change of marks says nothing of the tissue, and must not hide the next one.
    pub fn forget(&mut self, tile: usize) {
        self.usual[tile] = self.earlier[tile];
    }
}
