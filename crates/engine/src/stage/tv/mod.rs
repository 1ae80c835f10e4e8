//! Total-variation smoothing, of the pixels themselves or on a grid of one sample for each grain.

mod cpu;
mod cuda;
mod flow;
mod reference;

use self::flow::MAX_ITERATIONS;
use super::grid::Grid;
use super::local_noise::Prior;
use super::{Call, Kind, Param, Role, Slices, Stage, Value, detail, temporal};

pub(crate) static STAGE: Stage = Stage {
    name: "tv",
    help: "Total-variation smoothing: flattens speckle and keeps edges.",
    params: &[
        Param::number("iterations", 0.0..=MAX_ITERATIONS as f64, 15.0, "More gives a smoother picture, and costs time in proportion.").whole(),
        Param::new("sigma", Kind::Number, 0.0..=50.0, Value::Auto, "The noise's standard deviation over the root of the grey level. More removes more, at no cost in time."),
        Param::number("grain", 1.0..=32.0, 1.0, "The speckle's size in pixels. Above 1, the iterations run on a grid that much coarser, which removes far more and costs less.").or_auto(),
        detail::texture(0.0),
        temporal::PARAM,
        detail::SHARPEN,
    ],
    role: Role::Filter,
    slices: Slices::Apart,
    needs_noise: |values| values.contains(&Value::Auto) || values[4].or(0.0) > 0.0,
    bytes_per_pixel: |values| {
        temporal::bytes_per_pixel(values[4].or(0.0)) + if values[2] == Value::Number(1.0) { 12 } else { 36 }
    },
    reference: reference::new,
    trials: &[
        "",
        "!:grain=auto:texture=0.3:sharpen=0.5",
        ":sigma=2",
        ":iterations=1:sigma=6",
        ":iterations=2:sigma=0.05",
        ":iterations=50:sigma=1",
        ":sigma=2:texture=0.5",
        ":sigma=2:grain=2",
        ":sharpen=1",
        ":sigma=1:grain=5:texture=0.1",
        ":sigma=1:grain=19",
        ":sigma=2:temporal=0.5",
    ],
    cpu: || Box::<cpu::Tv>::default(),
    cuda: |gpu| Ok(Box::new(cuda::Tv::new(gpu)?)),
};

// On a grid, the flow is given each sample's distance from the level around it, scaled so that the noise
// is alike everywhere. These mirror `kernels/tv_scale.cu`.
const MID_GREY: f32 = 128.0;
const EVEN_SPREAD: f32 = 3.0;

fn temporal_settings(call: &Call<'_>) -> temporal::Settings {
    let [_, _, _, _, weight] = call.numbers();
    temporal::Settings::new(weight, call.scene.noise)
}

#[derive(Clone, Copy)]
struct Settings {
    flow: flow::Settings,
    /// `None` for the flow alone, on the pixels.
    grid: Option<(Grid, Prior, detail::Settings)>,
}

impl Settings {
    /// `None` when the stage would change nothing.
    fn of(call: &Call<'_>) -> Option<Self> {
        // Less than this moves no sample even at 16 bits, and its square would underflow.
        const LEAST_SIGMA: f64 = 1e-7;
        // Neighbours on a coarse grid still share some noise, which a longer step makes up for.
        const COARSE_SIGMA: f32 = 1.3;
        // The flow flattens small things more than large ones.
        const RESTORE: f32 = 1.5;
        let ([iterations, _, grain, texture, _, sharpen], noise) = (call.numbers(), call.scene.noise);
        let (iterations, sigma) = (iterations as usize, call.values[1].or(noise.sigma.into()));
        let prior = match call.values[1] {
            Value::Auto => Prior::measured(noise.spread),
            _ => Prior::given(sigma as f32 * MID_GREY.sqrt()),
        };
        let spacing = if call.values[2] == Value::Auto {
            noise.grain.map(|found| Grid::SPACING * found)
        } else {
            [grain; 2]
        };
        let grid = Grid::new(call.area, spacing);
        let is_coarse = spacing.iter().any(|&spacing| spacing > 1.0);
        (iterations > 0 && sigma >= LEAST_SIGMA).then(|| {
            if !is_coarse && texture == 0.0 && sharpen == 0.0 {
                return Self { flow: flow::Settings { iterations, sigma }, grid: None };
            }
            let sigma = EVEN_SPREAD / MID_GREY.sqrt() * if is_coarse { COARSE_SIGMA } else { 1.0 };
            Self {
                flow: flow::Settings { iterations, sigma: sigma.into() },
                grid: Some((grid, prior, detail::Settings::new(texture, sharpen, RESTORE, prior))),
            }
        })
    }
}
