//! Building and voxelising on the CPU's threads.

use despeckle_engine::Result;
use despeckle_engine::device::cpu::Cpu;
use rayon::prelude::*;

use super::layer::Child;
use super::node::{Level, Node, SPLIT, code_in, splits};
use super::{Backend, Grid, Layer};
use crate::phantom::Anatomy;

/// Nodes to a task.
const GROUP: usize = 128;

pub(super) struct CpuBackend<'a> {
    cpu: &'a Cpu,
    parents: Vec<Node>,
    children: Vec<Node>,
}

impl<'a> CpuBackend<'a> {
    pub fn new(cpu: &'a Cpu) -> Self {
        Self { cpu, parents: Vec::new(), children: Vec::new() }
    }
}

impl Backend for CpuBackend<'_> {
    fn build(&mut self, anatomy: &Anatomy, grid: &Grid, index: usize, words: &mut Vec<u32>) -> Result<()> {
        let Self { cpu, parents, children } = self;
        words.clear();
        cpu.run(|_| {
            let top = Level { anatomy, grid, side: grid.side() };
            (0..grid.root_count())
                .into_par_iter()
                .map(|root| top.root(index, root))
                .collect_into_vec(parents);
            for side in grid.levels() {
                let (level, start) = (Level { side, ..top }, words.len());
                words.par_extend(parents.par_iter().map(|parent| level.classify(parent)));
                if side > 2 {
                    split(level, parents, &words[start..], children);
                    std::mem::swap(parents, children);
                }
            }
        });
        Ok(())
    }

    fn voxelise(&mut self, layer: &Layer, first: usize, voxels: &mut [u8]) -> Result<()> {
        let (grid, width) = (&layer.grid, layer.grid.size[0]);
        let (side, across) = (grid.side(), grid.roots()[0]);
        self.cpu.run(|_| {
            voxels.par_chunks_mut(grid.slice_len()).enumerate().for_each(|(z, slice)| {
                slice.par_chunks_mut(side * width).enumerate().for_each(|(row, rows)| {
                    let mut band = Band { layer, rows, width, z: first + z };
                    (0..across).for_each(|root| band.paint(row * across + root, [root * side, 0], side));
                });
            });
        });
        Ok(())
    }
}

/// Each group of parents writes its children where the counts of those before it end.
fn split(level: Level<'_>, parents: &[Node], words: &[u32], children: &mut Vec<Node>) {
    let count = |words: &[u32]| words.iter().map(|&word| splits(word) as usize).sum::<usize>();
    let counts: Vec<usize> = words.par_chunks(GROUP).map(count).collect();
    children.resize(counts.iter().sum(), Node::default());
    let mut rest = children.as_mut_slice();
    let shares: Vec<_> = counts.iter().filter_map(|&count| rest.split_off_mut(..count)).collect();
    (shares, parents.par_chunks(GROUP), words.par_chunks(GROUP)).into_par_iter().for_each(
        |(share, parents, words)| {
            let made = parents.iter().zip(words).flat_map(|(parent, &word)| {
                let octants = (0..8).filter(move |&octant| code_in(word, octant) == SPLIT);
                octants.map(move |octant| level.child(parent, octant))
            });
            share.iter_mut().zip(made).for_each(|(place, child)| *place = child);
        },
    );
}

/// The part of one slice that a row of roots covers.
struct Band<'a> {
    layer: &'a Layer,
    rows: &'a mut [u8],
    width: usize,
    z: usize,
}

impl Band<'_> {
    /// Paints the four children of a node that the slice goes through.
    fn paint(&mut self, word: usize, [left, top]: [usize; 2], side: usize) {
        let side = side / 2;
        for quadrant in 0..4 {
            let (x, y) = (left + quadrant % 2 * side, top + quadrant / 2 * side);
            if x >= self.width || y * self.width >= self.rows.len() {
                continue;
            }
            match self.layer.child(word, quadrant + 4 * usize::from(self.z & side != 0)) {
                Child::Split(word) => self.paint(word, [x, y], side),
                Child::Leaf(label) if side == 1 => self.rows[y * self.width + x] = label,
                Child::Leaf(label) => {
                    let rows = self.rows[y * self.width..].chunks_mut(self.width).take(side);
                    rows.for_each(|row| row[x..self.width.min(x + side)].fill(label));
                }
            }
        }
    }
}
