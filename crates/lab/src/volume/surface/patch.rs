//! The pieces in which a mesh is handed on, and what they add up to.

use crate::vector::{Vector, cross, dot, length, minus, unit};

/// Corners in millimetres, anticlockwise when seen from outside.
#[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Triangle(pub [[f32; 3]; 3]);

impl Triangle {
    pub(super) fn corners(self) -> [Vector; 3] {
        self.0.map(|corner| corner.map(f64::from))
    }

    /// Outward, and twice as long as the area.
    fn span(self) -> Vector {
        let [a, b, c] = self.corners();
        cross(minus(b, a), minus(c, a))
    }

    pub fn normal(self) -> Vector {
        unit(self.span())
    }
}

/// The next triangles of a mesh, with every vertex that they use.
#[derive(Clone, Copy)]
pub struct Patch<'a> {
    pub(super) vertices: &'a [[f32; 3]],
    /// How many of `vertices` repeat the last ones of earlier patches.
    pub(super) repeated: usize,
    /// The number of the first of `vertices` in the whole mesh.
    pub(super) first: u64,
    pub(super) faces: &'a [[u32; 3]],
}

impl Patch<'_> {
    /// The vertices that no earlier patch had.
    pub fn new_vertices(&self) -> &[[f32; 3]] {
        &self.vertices[self.repeated..]
    }

    /// Each triangle as the numbers of its vertices in the whole mesh.
    pub fn faces(&self) -> impl ExactSizeIterator<Item = [u64; 3]> {
        self.faces.iter().map(|face| face.map(|index| self.first + u64::from(index)))
    }

    pub fn triangles(&self) -> impl ExactSizeIterator<Item = Triangle> {
        self.faces.iter().map(|face| Triangle(face.map(|index| self.vertices[index as usize])))
    }
}

/// The size of a mesh, in millimetres.
#[derive(Default)]
pub struct MeshStats {
    pub vertices: u64,
    pub triangles: u64,
    pub area: f64,
    pub volume: f64,
    /// The least and the greatest of each coordinate.
    pub bounds: [[f32; 3]; 2],
    /// Where the cones that sum to the volume meet: on the mesh, so that little cancels.
    apex: Vector,
}

impl MeshStats {
    pub fn add(&mut self, patch: Patch<'_>) {
        for &vertex in patch.new_vertices() {
            if self.vertices == 0 {
                (self.apex, self.bounds) = (vertex.map(f64::from), [vertex; 2]);
            }
            let [low, high] = self.bounds;
            self.bounds =
                [[0, 1, 2].map(|at| low[at].min(vertex[at])), [0, 1, 2].map(|at| high[at].max(vertex[at]))];
            self.vertices += 1;
        }
        for triangle in patch.triangles() {
            let span = triangle.span();
            self.area += length(span) / 2.0;
            self.volume += dot(minus(triangle.corners()[0], self.apex), span) / 6.0;
            self.triangles += 1;
        }
    }
}
