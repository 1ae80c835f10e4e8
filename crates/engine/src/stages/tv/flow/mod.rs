//! The total-variation flow for the noise model f = u + √u·g (Jin and Yang's, as used by Gulo et
//! al., 2016). `reference` defines it; `docs/stages.md` explains it.

mod band;
pub(super) mod cpu;
pub(super) mod cuda;
pub(super) mod reference;
mod rows;
mod tiling;

pub(super) const MAX_ITERATIONS: usize = 1000;

/// The flow works on grey + 1, so that black divides safely.
pub(super) const OFFSET: f32 = 1.0;

/// Both are above zero.
#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub iterations: usize,
    pub sigma: f64,
}

/// One frame's constants. Mirrors `Scheme` in `kernels/tv_scheme.cuh`.
#[derive(Clone, Copy)]
pub(super) struct Scheme {
    pub dt: f64,
    /// Softens |∇u| near zero. Much less, and the explicit step chatters.
    pub delta: f64,
    lambda_per_sum: f64,
    lambda_max: f64,
}

impl Scheme {
    /// `lit` pixels are not black, and their grey levels sum to `total`. Black background holds
    /// no noise, so it is not counted. `None` when there is nothing else.
    pub fn new(sigma: f64, lit: f64, total: f64) -> Option<Self> {
        const STEP: f64 = 0.075;
        const SOFTEN: f64 = 4.0;
        const LAMBDA_MAX: f64 = 8.0;
        let mean = total / lit + f64::from(OFFSET);
        let spread = sigma * mean.sqrt();
        let dt = STEP * spread;
        (lit > 0.0).then_some(Self {
            dt,
            delta: (SOFTEN * dt).powi(2),
            lambda_per_sum: 1.0 / (lit * sigma * sigma),
            lambda_max: LAMBDA_MAX * mean / spread,
        })
    }

    /// The λ at which a steady state has mean((f - u)² / u) = σ², from Σ k (u - f) u / (u + f).
    fn lambda(self, sum: f64) -> f64 {
        (sum * self.lambda_per_sum).clamp(0.0, self.lambda_max)
    }
}
