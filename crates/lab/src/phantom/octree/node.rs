//! What a cube of voxels holds. `kernels/phantom.cu` follows this file step for step.
//!
//! The tests are conservative: a cube gets a label only if the centre of each of its voxels has
//! that label. So the octree's voxels equal those of the definition.

use super::Grid;
use crate::phantom::shape::Expansion;
use crate::phantom::{Anatomy, Label};

/// In place of a label, for a node that has children.
pub(super) const SPLIT: u32 = 15;
/// As many as leave a node 32 bytes long.
const ROOM: usize = 12;
/// The count of a list that overflowed, and so stands for every shape.
const ALL: u16 = u16::MAX;

/// A node that is to be split, with the shapes that may matter in it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Node {
    corner: [u16; 3],
    count: u16,
    shapes: [u16; ROOM],
}

/// The nodes of one level.
#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    pub anatomy: &'a Anatomy,
    pub grid: &'a Grid,
    pub side: usize,
}

/// The box around the centres of a node's voxels.
#[derive(Clone, Copy)]
struct Cube {
    corner: [u16; 3],
    centre: [i32; 3],
    reach: i32,
}

impl Level<'_> {
    /// A root of layer `layer`, when this is the first level.
    pub fn root(self, layer: usize, index: usize) -> Node {
        let across = self.grid.roots()[0];
        let corner = [index % across, index / across, layer].map(|at| (at * self.side) as u16);
        self.narrow(self.cube(corner, self.side), &Node { count: ALL, ..Node::default() })
    }

    /// The labels of a node's children, four bits each, with x the fastest.
    pub fn classify(self, parent: &Node) -> u32 {
        (0..8).fold(0, |word, octant| {
            let cube = self.octant(parent, octant);
            let code = match self.side {
                2 => self.anatomy.label_among(cube.centre, self.candidates(parent)),
                _ => self.code(cube, parent),
            };
            word | code << (4 * octant)
        })
    }

    pub fn child(self, parent: &Node, octant: usize) -> Node {
        self.narrow(self.octant(parent, octant), parent)
    }

    #[inline(always)]
    fn cube(self, corner: [u16; 3], side: usize) -> Cube {
        let (half, side) = (self.grid.voxel.half(), side as i32);
        Cube { corner, centre: corner.map(|at| (2 * i32::from(at) + side) * half), reach: (side - 1) * half }
    }

    #[inline(always)]
    fn octant(self, parent: &Node, octant: usize) -> Cube {
        let side = self.side / 2;
        self.cube([0, 1, 2].map(|axis| parent.corner[axis] + ((octant >> axis & 1) * side) as u16), side)
    }

    #[inline(always)]
    fn candidates(self, node: &Node) -> impl Iterator<Item = usize> {
        let is_all = node.count == ALL;
        let count = if is_all { self.anatomy.shapes.len() } else { node.count.into() };
        (0..count).map(move |at| if is_all { at } else { node.shapes[at].into() })
    }

    #[inline(always)]
    fn expand(self, index: usize, cube: Cube) -> Expansion {
        self.anatomy.shapes[index].at(cube.centre)
    }

    /// The compartment that is least at the centre, and the bounds of each one's excess over it.
    #[inline(always)]
    fn contest(self, cube: Cube, parent: &Node) -> (usize, impl Iterator<Item = (usize, (i64, i64))>) {
        let compartments = || self.candidates(parent).filter(move |&index| index >= self.anatomy.solids);
        let nearest = compartments().min_by_key(|&index| self.expand(index, cube).value).unwrap_or(0);
        let least = self.expand(nearest, cube);
        let excess = move |index| (index, self.expand(index, cube).less(&least).bounds(cube.reach));
        (nearest, compartments().map(excess))
    }

    fn code(self, cube: Cube, parent: &Node) -> u32 {
        let Anatomy { shapes, solids, ligament, .. } = self.anatomy;
        for index in self.candidates(parent).take_while(|index| index < solids) {
            match self.expand(index, cube).bounds(cube.reach) {
                (_, ..=0) => return shapes[index].label,
                (..=0, _) => return SPLIT,
                _ => {}
            }
        }
        let (nearest, excesses) = self.contest(cube, parent);
        let rivals = excesses.filter(|rival| rival.0 != nearest).map(|rival| rival.1);
        let (low, high) = rivals.fold((i64::MAX, i64::MAX), |a, b| (a.0.min(b.0), a.1.min(b.1)));
        if low > *ligament {
            shapes[nearest].label
        } else if low >= -ligament && high <= *ligament {
            // No rival gets clear of the nearest, and the nearest never gets clear of some rival.
            Label::Ligament as u32
        } else {
            SPLIT
        }
    }

    fn narrow(self, cube: Cube, parent: &Node) -> Node {
        let mut node = Node { corner: cube.corner, ..Node::default() };
        for index in self.candidates(parent).take_while(|&index| index < self.anatomy.solids) {
            let (low, high) = self.expand(index, cube).bounds(cube.reach);
            if low <= 0 {
                node.keep(index);
            }
            if high <= 0 {
                // It hides all that come after it.
                return node;
            }
        }
        let close = self.contest(cube, parent).1.filter(|(_, (low, _))| *low <= self.anatomy.ligament);
        close.for_each(|(index, _)| node.keep(index));
        node
    }
}

impl Node {
    fn keep(&mut self, shape: usize) {
        match self.shapes.get_mut(usize::from(self.count)) {
            Some(place) => (*place, self.count) = (shape as u16, self.count + 1),
            None => self.count = ALL,
        }
    }
}

/// The code of one of a word's eight nodes.
pub(super) fn code_in(word: u32, octant: usize) -> u32 {
    word >> (4 * octant) & 15
}

/// How many of a word's nodes are split. No label has the top bit.
pub(super) fn splits(word: u32) -> u32 {
    (word & 0x8888_8888).count_ones()
}
