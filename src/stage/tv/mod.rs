//! Total-variation smoothing for the noise model f = u + √u·g (Jin and Yang's flow, as used by
//! Gulo et al., 2016). `reference` defines it; `docs/stages.md` explains it.

mod cpu;
mod cuda;
mod reference;
mod rows;

use super::{Call, Param, Stage, Value};

const MAX_ITERATIONS: usize = 1000;

pub(crate) static STAGE: Stage = Stage {
    name: "tv",
    help: "Total-variation smoothing: flattens speckle and keeps edges.",
    params: &[
        Param {
            name: "iterations",
            help: "More gives a smoother picture, and costs time in proportion.",
            range: 0.0..=MAX_ITERATIONS as f64,
            whole: true,
            allows_auto: false,
            default: Value::Number(15.0),
        },
        Param {
            name: "sigma",
            help: "The noise's standard deviation over the root of the grey level. More removes more, at no cost in time.",
            range: 0.0..=50.0,
            whole: false,
            allows_auto: true,
            default: Value::Auto,
        },
    ],
    needs_noise: |values| values[1] == Value::Auto,
    reference: reference::run,
    trials: &["", ":sigma=2", ":iterations=1:sigma=6", ":iterations=2:sigma=0.05", ":iterations=50:sigma=1"],
    cpu: || Box::<cpu::Tv>::default(),
    cuda: |gpu| Ok(Box::new(cuda::Tv::new(gpu)?)),
};

/// The flow works on grey + 1, so that black divides safely.
const OFFSET: f32 = 1.0;

#[derive(Clone, Copy)]
struct Settings {
    iterations: usize,
    sigma: f64,
}

impl Settings {
    /// `None` when the stage would change nothing.
    fn of(call: &Call<'_>) -> Option<Self> {
        // Less than this moves no sample even at 16 bits, and its square would underflow.
        const LEAST_SIGMA: f64 = 1e-7;
        let iterations = call.values[0].or(0.0) as usize;
        let sigma = call.values[1].or(call.scene.noise.sigma.into());
        (iterations > 0 && sigma >= LEAST_SIGMA).then_some(Self { iterations, sigma })
    }
}

/// One frame's constants. Mirrors `Scheme` in `kernels/tv_scheme.cuh`.
#[derive(Clone, Copy)]
struct Scheme {
    dt: f64,
    /// Softens |∇u| near zero. Much less, and the explicit step chatters.
    delta: f64,
    lambda_per_sum: f64,
    lambda_max: f64,
}

impl Scheme {
    /// `lit` pixels are not black, and their grey levels sum to `total`. Black background holds
    /// no noise, so it is not counted. `None` when there is nothing else.
    fn new(sigma: f64, lit: f64, total: f64) -> Option<Self> {
        const STEP: f64 = 0.075;
        const SOFTEN: f64 = 4.0;
        const LAMBDA_MAX: f64 = 8.0;
        let mean = total / lit + f64::from(OFFSET);
        let spread = sigma * mean.sqrt();
        let dt = STEP * spread;
        (lit > 0.0).then(|| Self {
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
