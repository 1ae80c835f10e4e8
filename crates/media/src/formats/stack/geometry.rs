//! Where a volume's voxels are.

/// Where the voxels are, in millimetres towards the patient's left, back and head.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Geometry {
    /// The centre of the first voxel.
    pub origin: [f64; 3],
    /// From one voxel to the next, along each axis.
    pub steps: [[f64; 3]; 3],
    /// Along a fourth axis, in its own unit.
    pub period: f64,
}

impl Default for Geometry {
    fn default() -> Self {
        Self { origin: [0.0; 3], steps: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]], period: 1.0 }
    }
}

impl Geometry {
    pub fn spacing(&self) -> [f64; 3] {
        self.steps.map(|[x, y, z]| x.hypot(y).hypot(z))
    }

    /// The step along `axis`, in a space of as many dimensions as there are `axes`.
    pub(super) fn step(&self, axis: usize, axes: usize) -> Vec<f64> {
        let part = |at: usize| match (axis, at) {
            (..3, ..3) => self.steps[axis][at],
            (3, 3) => self.period,
            _ => f64::from(axis == at),
        };
        (0..axes).map(part).collect()
    }

    /// The inverse of [`Geometry::step`].
    pub(super) fn set_step(&mut self, axis: usize, step: &[f64]) {
        match self.steps.get_mut(axis) {
            Some(ours) => *ours = padded(step),
            None if axis == 3 => self.period = step.get(3).copied().unwrap_or(1.0),
            None => {}
        }
    }

    pub(super) fn origin_in(&self, axes: usize) -> Vec<f64> {
        (0..axes).map(|at| self.origin.get(at).copied().unwrap_or(0.0)).collect()
    }
}

pub(super) fn padded(vector: &[f64]) -> [f64; 3] {
    std::array::from_fn(|at| vector.get(at).copied().unwrap_or(0.0))
}
