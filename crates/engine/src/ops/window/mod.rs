//! What the filters over a window of neighbours share.
//!
//! Pixels beyond the frame are treated as those outside the region are: they have no weight, and
//! the rest of the window makes up for it. So nothing is mirrored in, and no black bleeds in.

pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod reference;

/// The furthest that separable taps reach. Mirrors `kernels/window.cuh`.
pub(crate) const MOST_REACH: usize = 30;

/// Weights along one axis, the same on either side.
#[derive(Clone, Copy)]
pub(crate) struct Taps {
    pub reach: usize,
    /// From the middle outwards.
    weights: [f32; MOST_REACH + 1],
}

impl Taps {
    pub fn new(reach: usize, weight: impl Fn(usize) -> f32) -> Self {
        Self { reach, weights: std::array::from_fn(|at| if at <= reach { weight(at) } else { 0.0 }) }
    }

    /// A bell that sums to 1, cut off at 3σ as OpenCV's is.
    pub fn gaussian(sigma: f32) -> Self {
        let bell = |at: usize| if at == 0 { 1.0 } else { (-0.5 * (at as f32 / sigma).powi(2)).exp() };
        let reach = (6.0 * sigma + 1.5) as usize / 2;
        let sum = 2.0 * (0..=reach).map(bell).sum::<f32>() - 1.0;
        Self::new(reach, |at| bell(at) / sum)
    }

    /// 0 beyond the reach.
    pub fn at(&self, offset: isize) -> f32 {
        self.weights.get(offset.unsigned_abs()).copied().unwrap_or(0.0)
    }
}
