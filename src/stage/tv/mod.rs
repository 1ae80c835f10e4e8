//! Total-variation smoothing, of the pixels themselves or on a grid of one sample for each grain.

mod cpu;
mod cuda;
mod flow;
mod reference;

use self::flow::MAX_ITERATIONS;
use super::grid::{self, Blend, Grid};
use super::{Call, Kind, Param, Role, Slices, Stage, Value, temporal};

pub(crate) static STAGE: Stage = Stage {
    name: "tv",
    help: "Total-variation smoothing: flattens speckle and keeps edges.",
    params: &[
        Param::number("iterations", 0.0..=MAX_ITERATIONS as f64, 15.0, "More gives a smoother picture, and costs time in proportion.").whole(),
        Param::new("sigma", Kind::Number, 0.0..=50.0, Value::Auto, "The noise's standard deviation over the root of the grey level. More removes more, at no cost in time."),
        Param::number("grain", 1.0..=32.0, 1.0, "The speckle's size in pixels. Above 1, the iterations run on a grid that much coarser, which removes far more and costs less.").or_auto(),
        grid::texture(0.0),
        temporal::PARAM,
    ],
    role: Role::Filter,
    slices: Slices::Apart,
    needs_noise: |values| values.contains(&Value::Auto) || values[4].or(0.0) > 0.0,
    bytes_per_pixel: |values| {
        temporal::bytes_per_pixel(values[4].or(0.0)) + if values[2] == Value::Number(1.0) { 12 } else { 23 }
    },
    reference: reference::new,
    trials: &[
        "",
        "!:grain=auto:texture=0.3",
        ":sigma=2",
        ":iterations=1:sigma=6",
        ":iterations=2:sigma=0.05",
        ":iterations=50:sigma=1",
        ":sigma=2:texture=0.5",
        ":sigma=2:grain=2",
        ":sigma=1:grain=5:texture=0.1",
        ":sigma=1:grain=19",
        ":sigma=2:temporal=0.5",
    ],
    cpu: || Box::<cpu::Tv>::default(),
    cuda: |gpu| Ok(Box::new(cuda::Tv::new(gpu)?)),
};

// The flow flattens small things more than large ones, and leaves low steps. So on a coarse grid
// one more pass restores what stands out from the ring of samples around it, and evens out the
// rest. These mirror `kernels/tv_restore.cu`.
const RING: [[isize; 2]; 4] = [[-3, 0], [3, 0], [0, -3], [0, 3]];
/// What stands this many standard deviations out from its ring is restored in full.
const STANDS_OUT: f32 = 2.0;
/// The gains on the local mean of what the flow removed, and on the ring's small differences.
const RESTORE: f32 = 1.75;
const EVEN_OUT: f32 = 1.5;

fn temporal_settings(call: &Call<'_>) -> temporal::Settings {
    let [_, _, _, _, weight] = call.numbers();
    temporal::Settings::new(weight, call.scene.noise)
}

#[derive(Clone, Copy)]
struct Settings {
    flow: flow::Settings,
    /// `None` for the flow alone, on the pixels.
    grid: Option<(Grid, Blend)>,
    /// The noise's standard deviation in grey levels.
    spread: f32,
}

impl Settings {
    /// `None` when the stage would change nothing.
    fn of(call: &Call<'_>) -> Option<Self> {
        // Less than this moves no sample even at 16 bits, and its square would underflow.
        const LEAST_SIGMA: f64 = 1e-7;
        // Neighbours on the grid still share some noise, which a longer step makes up for.
        const COARSE_SIGMA: f64 = 1.2;
        const MID_GREY: f64 = 128.0;
        let (&[iterations, sigma, grain, texture, _], noise) = (call.values, call.scene.noise) else {
            return None;
        };
        let spread = match sigma {
            Value::Number(sigma) => (sigma * MID_GREY.sqrt()) as f32,
            _ => noise.spread,
        };
        let (iterations, sigma) = (iterations.or(0.0) as usize, sigma.or(noise.sigma.into()));
        let grid = Grid::new(call.area, noise.grain.map(|found| grain.or(found.into()) as f32));
        let texture = texture.or(0.0) as f32;
        (iterations > 0 && sigma >= LEAST_SIGMA).then(|| Self {
            flow: flow::Settings {
                iterations,
                sigma: if grid.is_coarse() { COARSE_SIGMA * sigma } else { sigma },
            },
            grid: (grid.is_coarse() || texture > 0.0).then(|| (grid, grid.blend(texture, spread))),
            spread,
        })
    }
}
