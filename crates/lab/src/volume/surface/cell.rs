//! One cell between eight voxels: its case, and where its vertices lie.

use anyhow::{Result, ensure};

use super::cases::{CASES, CENTRE, Case, edge_ends, face_corners};
use crate::vector::{Vector, cross, determinant, length};

/// How far `value` is above `level`: positive inside the surface, and never zero. NaN stays, and is
/// outside. The limits keep the sign, and keep out the denormal numbers that a GPU takes for zero.
pub(super) fn height(value: f64, level: f64) -> f32 {
    let size = ((value - level) as f32).abs().clamp(f32::MIN_POSITIVE, f32::MAX);
    if value > level { size } else { -size }
}

/// The [`height`] of each corner.
pub(super) struct Corners(pub [f32; 8]);

impl Corners {
    /// The number of the cell's case.
    pub fn classify(&self) -> usize {
        let inside = self.0.iter().rfold(0, |bits, &height| bits << 1 | usize::from(height > 0.0));
        let plain = &CASES[inside];
        let ambiguous = (0..6).filter(|face| plain.ambiguous >> face & 1 == 1);
        match ambiguous.fold(0, |bits, face| bits << 1 | usize::from(self.joins(face))) {
            0 => inside,
            variant => usize::from(plain.variants) + variant - 1,
        }
    }

    /// Whether the saddle of an ambiguous face is inside (the asymptotic decider). The products are
    /// exact, so both cells of the face decide alike.
    fn joins(&self, face: usize) -> bool {
        let [a, b, c, d] = face_corners(face).map(|corner| f64::from(self.0[corner]));
        if a > 0.0 { a * c >= b * d } else { b * d >= a * c }
    }

    /// Where the surface crosses `edge`, within the cell.
    fn crossing(&self, edge: usize, margin: f64) -> Vector {
        let ends = edge_ends(edge);
        let [a, b] = ends.map(|corner| f64::from(self.0[corner]));
        let share = a / (a - b);
        let mut point = [0, 1, 2].map(|axis| (ends[0] >> axis & 1) as f64);
        // Half way to NaN is the side of the voxel, and so the volume's own border.
        point[edge / 4] = if share.is_nan() { 0.5 } else { share.clamp(margin, 1.0 - margin) };
        point
    }

    /// A vertex in millimetres, if the first corner is the voxel `cell`.
    pub fn vertex(&self, case: &Case, vertex: usize, cell: [i32; 3], placement: &Placement) -> [f32; 3] {
        let within = if vertex == CENTRE {
            let edges = (0..CENTRE).filter(|edge| case.around_centre >> edge & 1 == 1);
            let crossings = edges.map(|edge| self.crossing(edge, placement.margin));
            let sum = crossings.fold([0.0; 3], |sum, point| [0, 1, 2].map(|axis| sum[axis] + point[axis]));
            sum.map(|sum| sum / f64::from(case.around_centre.count_ones()))
        } else {
            self.crossing(vertex, placement.margin)
        };
        let [x, y, z] = [0, 1, 2].map(|axis| f64::from(cell[axis]) + within[axis]);
        let Placement { origin, steps, .. } = placement;
        [0, 1, 2].map(|at| (origin[at] + x * steps[0][at] + y * steps[1][at] + z * steps[2][at]) as f32)
    }
}

/// Where the voxels are in the world. Mirrors `Placement` in `kernels/surface.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Placement {
    origin: Vector,
    steps: [Vector; 3],
    /// The share of an edge that vertices keep from its ends. Without it, those round a voxel that
    /// equals the level would coincide, and a reader that welds them would pinch the mesh.
    margin: f64,
    /// 1 if the axes are left-handed.
    mirrored: u32,
    unused: u32,
}

impl Placement {
    /// From the first voxel's centre, the step along each axis, and the number of voxels.
    pub fn new(origin: Vector, steps: [Vector; 3], size: [usize; 3]) -> Result<Self> {
        const LEAST_MARGIN: f64 = 1.0 / 1024.0;
        let faces = [0, 1, 2].map(|axis| cross(steps[(axis + 1) % 3], steps[(axis + 2) % 3]));
        let volume = determinant(steps);
        ensure!(volume.is_normal(), "its voxels have no volume: a spacing is zero, or two axes are parallel");
        let thinnest = volume.abs() / faces.map(length).into_iter().fold(0.0, f64::max);
        let reach = length(origin) + (0..3).map(|axis| length(steps[axis]) * size[axis] as f64).sum::<f64>();
        // Vertices must still differ once they are rounded to single precision.
        let margin = LEAST_MARGIN.max(4.0 * f64::from(f32::EPSILON) * reach / thinnest);
        ensure!(
            margin < 0.25 && (reach as f32).is_normal(),
            "a mesh's 32-bit coordinates cannot tell its voxels apart: they are {thinnest:.1e} mm thick, \
             and up to {reach:.1e} mm from the origin"
        );
        Ok(Self { origin, steps, margin, mirrored: u32::from(volume < 0.0), unused: 0 })
    }

    /// A triangle of a case, turned so that it faces outward in the world.
    pub(super) fn outward(&self, [a, b, c]: [u8; 3]) -> [usize; 3] {
        if self.mirrored == 1 { [c, b, a] } else { [a, b, c] }.map(usize::from)
    }
}
