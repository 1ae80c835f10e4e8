//! One layer of octrees, ready to be read.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::Grid;
use super::node::{SPLIT, code_in, splits};
use crate::phantom::Label;

/// Each split node has a word with its children's codes. The roots, which are always split, come
/// first, row by row. The others follow in the order in which their codes occur, so no links are stored.
pub struct Layer {
    pub(super) grid: Grid,
    index: usize,
    pub(super) words: Vec<u32>,
    /// For each word, where that of its first split child is.
    pub(super) links: Vec<u32>,
}

impl Layer {
    /// Refuses words that are not a layer of `grid`. Whatever it accepts can be walked without checks.
    pub fn new(grid: Grid, index: usize, words: Vec<u32>) -> Result<Self> {
        let (mut links, mut end) = (Vec::with_capacity(words.len()), grid.root_count());
        ensure!(u32::try_from(words.len()).is_ok(), "it has too many nodes");
        for side in grid.levels() {
            let level = words.get(links.len()..end).context("it has too few nodes")?;
            let is_known = |code| code < Label::COUNT as u32 || code == SPLIT && side > 2;
            let are_known =
                |&word: &u32| (0..8).fold(true, |all, octant| all & is_known(code_in(word, octant)));
            ensure!(level.iter().all(are_known), "it has a node that is no tissue");
            for &word in level {
                links.push(end as u32);
                end += splits(word) as usize;
            }
        }
        ensure!(end == words.len(), "it has too many nodes");
        Ok(Self { grid, index, words, links })
    }

    /// Gives back the memory, for the next layer.
    pub fn into_words(self) -> Vec<u32> {
        self.words
    }

    pub fn slices(&self) -> Range<usize> {
        self.index * self.grid.side()..self.grid.size[2].min((self.index + 1) * self.grid.side())
    }

    /// Those of `slices` that are in this layer.
    pub fn share_of(&self, slices: &Range<usize>) -> Range<usize> {
        self.slices().start.max(slices.start)..self.slices().end.min(slices.end)
    }

    /// How many voxels have each label. Air counts beyond the grid's edges too.
    pub fn label_counts(&self) -> [u64; Label::COUNT] {
        let (mut voxels, mut level) = ([0; Label::COUNT], 0..self.grid.root_count());
        for side in self.grid.levels() {
            // Counting bytes takes half the steps of counting codes.
            let (mut pairs, mut nodes) = ([0_u64; 256], [0; 16]);
            let bytes: &[u8] = bytemuck::cast_slice(&self.words[level.clone()]);
            bytes.iter().for_each(|&pair| pairs[usize::from(pair)] += 1);
            for (pair, count) in pairs.into_iter().enumerate() {
                nodes[pair & 15] += count;
                nodes[pair >> 4] += count;
            }
            voxels.iter_mut().zip(nodes).for_each(|(sum, count)| *sum += count * (side as u64 / 2).pow(3));
            level = level.end..level.end + nodes[SPLIT as usize] as usize;
        }
        voxels
    }

    /// The label of one of this layer's voxels.
    pub fn label_at(&self, [x, y, z]: [usize; 3]) -> u8 {
        let mut side = self.grid.side();
        let mut word = y / side * self.grid.roots()[0] + x / side;
        loop {
            side /= 2;
            let bit = |at: usize| usize::from(at & side != 0);
            match self.child(word, bit(x) + 2 * bit(y) + 4 * bit(z)) {
                Child::Leaf(label) => return label,
                Child::Split(next) => word = next,
            }
        }
    }

    #[inline(always)]
    pub(super) fn child(&self, word: usize, octant: usize) -> Child {
        let codes = self.words[word];
        match code_in(codes, octant) {
            SPLIT => Child::Split((self.links[word] + splits(codes & ((1 << (4 * octant)) - 1))) as usize),
            label => Child::Leaf(label as u8),
        }
    }
}

pub(super) enum Child {
    Leaf(u8),
    /// The index of its word.
    Split(usize),
}
