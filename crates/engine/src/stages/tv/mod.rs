//! Total-variation smoothing, of the pixels themselves or on a grid of one sample for each grain.

mod approximate;
mod cpu;
mod cuda;
mod flow;
mod reference;

use self::approximate::Steps;
use self::flow::MAX_ITERATIONS;
use crate::ops::grid::Grid;
use crate::ops::local_noise::Prior;
use crate::ops::{detail, temporal};
use crate::stage::{Needs, Param, Params, Role, Slices, Stage, StageArgs, params};

params! {
    /// Total-variation smoothing: flattens speckle and keeps edges.
    Tv {
        /// More gives a smoother picture, and costs time in proportion.
        iterations: u32 = Param::whole(0.0..=MAX_ITERATIONS as f64, 15.0).reducible(),
        /// The noise level: its standard deviation divided by the square root of the grey level. Higher
        /// values smooth more, and take no longer.
        sigma: Option<f64> = Param::auto(0.0..=50.0),
        /// The speckle size in pixels. Above 1, the image is downsampled by this factor for filtering,
        /// which removes far more speckle and is faster.
        grain: Option<f32> = Param::number(1.0..=32.0, 1.0).or_auto(),
        /// The fraction of the input that is blended back in uniform tissue, and six times as much at
        /// borders and points. 0 is smoothest, but looks waxy.
        texture: f32 = Param::number(0.0..=1.0, 0.0),
        /// The weight of earlier frames in a motion-compensated average. It reduces flicker, and limits the
        /// stream to one lane.
        temporal: f32 = Param::number(0.0..=1.0, 0.0),
        /// Makes long borders steeper, with no halo, and leaves speckle and points as they are.
        sharpen: f32 = Param::number(0.0..=1.0, 0.0),
        /// 1 approximates up to 30 iterations, which is much faster and looks the same. It has no
        /// effect unless `grain`, `texture` or `sharpen` has.
        approximate: bool = Param::whole(0.0..=1.0, 0.0),
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "tv",
    help: Tv::HELP,
    params: Tv::PARAMS,
    role: Role::Filter,
    slices: Slices::Merged,
    needs: |values| {
        let Tv { iterations, sigma, grain, texture, temporal, sharpen, .. } = Tv::from_values(values);
        let is_on_grid = grain != Some(1.0) || texture > 0.0 || sharpen > 0.0;
        let noise = sigma.is_none() || grain.is_none() || temporal > 0.0;
        Needs { noise, ..Needs::new(1.0 + iterations as f32, if is_on_grid { 36 } else { 12 }) }
            .with_temporal(temporal)
    },
    reference: reference::new,
    trials: &[
        "",
        "!:grain=auto:texture=0.3:sharpen=0.5",
        "!:grain=auto:texture=0.35:sharpen=0.5:approximate=1",
        ":iterations=1:grain=auto:approximate=1",
        ":iterations=30:sigma=1:sharpen=0.3:approximate=1",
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
// is alike everywhere. These mirror `kernels/tv_scale.cuh`.
const MID_GREY: f32 = 128.0;
const EVEN_SPREAD: f32 = 3.0;

fn temporal_settings(args: &StageArgs<'_>) -> temporal::Settings {
    temporal::Settings::new(args.params::<Tv>().temporal, args.scene)
}

#[derive(Clone, Copy)]
struct Settings {
    flow: flow::Settings,
    /// On a grid, what stands for the flow, if it is approximated.
    steps: Option<Steps>,
    /// `None` for the flow alone, on the pixels.
    grid: Option<(Grid, Prior, detail::Settings)>,
}

impl Settings {
    /// `None` when the stage would change nothing.
    fn of(args: &StageArgs<'_>) -> Option<Self> {
        // Less than this moves no sample even at 16 bits, and its square would underflow.
        const LEAST_SIGMA: f64 = 1e-7;
        // Neighbours on a coarse grid still share some noise, which a longer step makes up for.
        const COARSE_SIGMA: f32 = 1.3;
        // The flow flattens small things more than large ones.
        const RESTORE: f32 = 1.5;
        let (Tv { iterations, sigma: given, grain, texture, sharpen, approximate, .. }, noise) =
            (args.params(), args.scene.noise);
        let (iterations, sigma) = (iterations as usize, given.unwrap_or(noise.sigma.into()));
        let prior =
            given.map_or(Prior::measured(noise.spread), |sigma| Prior::given(sigma as f32 * MID_GREY.sqrt()));
        let spacing = grain.map_or(noise.grain.map(|found| Grid::SPACING * found), |grain| [grain; 2]);
        let grid = Grid::new(args.area, spacing);
        let is_coarse = spacing.iter().any(|&spacing| spacing > 1.0);
        (iterations > 0 && sigma >= LEAST_SIGMA).then(|| {
            if !is_coarse && texture == 0.0 && sharpen == 0.0 {
                return Self { flow: flow::Settings { iterations, sigma }, steps: None, grid: None };
            }
            let sigma = EVEN_SPREAD / MID_GREY.sqrt() * if is_coarse { COARSE_SIGMA } else { 1.0 };
            let flow = flow::Settings { iterations, sigma: sigma.into() };
            Self {
                flow,
                steps: Steps::standing_for(flow).filter(|_| approximate),
                grid: Some((grid, prior, detail::Settings::new(texture, sharpen, RESTORE, prior))),
            }
        })
    }
}
