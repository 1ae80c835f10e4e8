//! The triangles for each way in which a surface can cut a cell, worked out from the cell's faces.
//!
//! Corner `c` lies at `(c & 1, c >> 1 & 1, c >> 2)`. Face `2 * axis + side` lies across `axis`. Edge
//! `4 * axis + u + 2 * v` runs along `axis`, at `u` and `v` on the two axes that follow it.
//!
//! The lines that the surface draws on a face depend on that face alone, so the two cells that share
//! it agree, and the mesh is closed. The lines link up into loops, which are filled with triangles.

use std::sync::LazyLock;

/// Vertices are numbered as their edges are. This one lies within the cell.
pub(super) const CENTRE: usize = 12;
pub(super) const MOST_TRIANGLES: usize = 12;
/// A cell owns the vertices on the three edges at its last corner, and its centre. All its other
/// vertices belong to earlier cells.
pub(super) const OWNED: [usize; 4] = [3, 7, 11, CENTRE];

/// The first 256 are numbered by their inside corners, and keep those apart on ambiguous faces.
pub(super) static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let mut cases = Vec::from_iter((0..256).map(|inside| Case::new(inside, 0)));
    for inside in 0..256 {
        cases[inside].variants = cases.len() as u16;
        let count = 1 << cases[inside].ambiguous.count_ones();
        cases.extend((1..count).map(|variant| Case::new(inside, variant)));
    }
    cases
});

/// Mirrors `Case` in `kernels/surface.cu`.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Case {
    /// The number of the case with these corners and variant 1. The other variants follow it.
    pub variants: u16,
    /// A bit for each edge of the loop whose mean is the centre.
    pub around_centre: u16,
    /// A bit for each face whose inside corners are diagonally opposite.
    pub ambiguous: u8,
    /// A bit for each of [`OWNED`] that is there.
    pub owned: u8,
    len: u8,
    unused: u8,
    triangles: [[u8; 3]; MOST_TRIANGLES],
}

impl Case {
    /// `variant` has a bit for each ambiguous face, the first highest, that joins its inside corners.
    fn new(inside: usize, variant: usize) -> Self {
        let is_inside = |corner: usize| inside >> corner & 1 == 1;
        let (mut case, mut next) = (Self::default(), [None; CENTRE]);
        for face in (0..6).rev() {
            let corners = face_corners(face);
            let side = |at: usize| (corners[at % 4], corners[(at + 1) % 4]);
            let crosses = |at: &usize| is_inside(side(*at).0) != is_inside(side(*at).1);
            let is_ambiguous = (0..4).all(|at| crosses(&at));
            let joins = is_ambiguous && variant >> case.ambiguous.count_ones() & 1 == 1;
            case.ambiguous |= u8::from(is_ambiguous) << face;
            // From where a walk round the face goes in to where it comes out, the inside is on the right.
            for entry in (0..4).filter(|at| crosses(at) && is_inside(side(*at).1)) {
                let exit = if joins { Some(entry + 3) } else { (entry + 1..entry + 4).find(crosses) };
                next[edge_between(side(entry))] = exit.map(|exit| edge_between(side(exit)));
            }
        }
        while let Some(mut edge) = next.iter().position(Option::is_some) {
            let mut ring = Vec::new();
            while let Some(following) = next[edge].take() {
                ring.push(edge);
                edge = following;
            }
            case.fill(&ring, inside);
        }
        let uses = |vertex| case.triangles().as_flattened().contains(&(vertex as u8));
        let owned = OWNED.iter().rfold(0, |bits, &vertex| bits << 1 | u8::from(uses(vertex)));
        Self { owned, ..case }
    }

    /// Anticlockwise, seen from outside the surface.
    pub fn triangles(&self) -> &[[u8; 3]] {
        &self.triangles[..self.len.into()]
    }

    fn fill(&mut self, ring: &[usize], inside: usize) {
        let triangles = triangulate(ring, inside).unwrap_or_else(|| {
            assert_eq!(self.around_centre, 0, "a cell has no room for two loops so long");
            self.around_centre = ring.iter().map(|edge| 1 << edge).sum();
            (0..ring.len()).map(|at| [ring[at], ring[(at + 1) % ring.len()], CENTRE]).collect()
        });
        for triangle in triangles {
            self.triangles[usize::from(self.len)] = triangle.map(|vertex| vertex as u8);
            self.len += 1;
        }
    }
}

/// The triangles that fill `ring` at the least cost of their diagonals, if any can.
fn triangulate(ring: &[usize], inside: usize) -> Option<Vec<[usize; 3]>> {
    // For each stretch of the ring, shortest first: its cost, and the apex of the triangle on its ends.
    let (mut best, len) = ([[(0.0, 0); CENTRE]; CENTRE], ring.len());
    for (from, to) in (2..len).flat_map(|span| (0..).zip(span..len)) {
        let ends = if to - from == len - 1 { 0.0 } else { diagonal_cost(ring[from], ring[to], inside) };
        let choices = (from + 1..to).map(|apex| (ends + best[from][apex].0 + best[apex][to].0, apex));
        best[from][to] = choices.min_by(|a, b| a.0.total_cmp(&b.0))?;
    }
    let (mut triangles, mut pending) = (Vec::new(), vec![(0, len - 1)]);
    while let Some((from, to)) = pending.pop() {
        let apex = best[from][to].1;
        triangles.push([from, apex, to].map(|at| ring[at]));
        pending.extend([(from, apex), (apex, to)].into_iter().filter(|(from, to)| to - from > 1));
    }
    best[0][len - 1].0.is_finite().then_some(triangles)
}

/// How far the middle of a diagonal strays from the trilinear surface, with corners of 1 and -1.
/// Infinite if it lies in a face: the next cell might draw it too, and give one edge four triangles.
fn diagonal_cost(from: usize, to: usize, inside: usize) -> f64 {
    let ends = [edge_ends(from), edge_ends(to)];
    let middle = [0, 1, 2]
        .map(|axis| ends.as_flattened().iter().map(|corner| (corner >> axis & 1) as f64).sum::<f64>() / 4.0);
    let term = |corner: usize| {
        let weight = |axis: usize| if corner >> axis & 1 == 1 { middle[axis] } else { 1.0 - middle[axis] };
        (0..3).map(weight).product::<f64>() * if inside >> corner & 1 == 1 { 1.0 } else { -1.0 }
    };
    let is_in_face = middle.iter().any(|&at| at == 0.0 || at == 1.0);
    if is_in_face { f64::INFINITY } else { (0..8).map(term).sum::<f64>().abs() }
}

/// Anticlockwise, seen from outside the cell.
pub(super) fn face_corners(face: usize) -> [usize; 4] {
    let (axis, side) = (face / 2, face % 2);
    let (u, v) = (1 << ((axis + 1) % 3), 1 << ((axis + 2) % 3));
    if side == 1 { [0, u, u | v, v] } else { [0, v, u | v, u] }.map(|corner| corner | side << axis)
}

/// The lower corner first.
pub(super) fn edge_ends(edge: usize) -> [usize; 2] {
    let axis = edge / 4;
    let low = (edge & 1) << ((axis + 1) % 3) | (edge >> 1 & 1) << ((axis + 2) % 3);
    [low, low | 1 << axis]
}

fn edge_between((a, b): (usize, usize)) -> usize {
    let axis = (a ^ b).trailing_zeros() as usize;
    4 * axis + (a >> ((axis + 1) % 3) & 1) + 2 * (a >> ((axis + 2) % 3) & 1)
}
