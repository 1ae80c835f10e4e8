//! What a stage is: its declaration, its parameters, what it is given and what it finds.

mod finding;
mod param;
pub(crate) mod pixelwise;

use std::sync::Arc;

use cudarc::driver::CudaStream;
use fearless_simd::Level;
pub use finding::{Circle, Class, Finding, Line, Statistics, rounded};
pub use param::{Draw, Kind, Param, Params, Value};
pub(crate) use param::{ParamType, params};

use crate::device::cuda::{DevicePlane, Gpu};
use crate::error::Result;
use crate::frame::{Bitmap, PlaneMut};
use crate::ops::{edges, temporal};
use crate::scene::{Area, Scene};

/// A stage's declaration.
pub struct Stage {
    pub name: &'static str,
    pub help: &'static str,
    pub params: &'static [Param],
    pub role: Role,
    pub slices: Slices,
    /// What it takes to run with these values.
    pub needs: fn(&[Value]) -> Needs,
    /// The tuned paths are tested against this.
    pub reference: fn() -> Reference,
    /// Settings for the self-test to try, as they would follow the name in a chain. The first
    /// meets every size and format, and so do those that begin with `!`.
    pub trials: &'static [&'static str],
    pub(crate) cpu: fn() -> Box<dyn CpuStage>,
    pub(crate) cuda: fn(&Gpu) -> Result<Box<dyn CudaStage>>,
}

/// What a stage needs of the engine, and of the machine.
#[derive(Clone, Copy)]
pub struct Needs {
    /// Whether it reads [`Scene::noise`].
    pub noise: bool,
    /// Whether it remembers earlier frames, and so must be given all of them in order.
    pub remembers: bool,
    /// About how long it takes, in iterations of `tv`.
    pub cost: f32,
    /// About how much memory it works in on the CPU, as measured on fine speckle.
    pub bytes_per_pixel: usize,
}

impl Needs {
    pub(crate) fn new(cost: f32, bytes_per_pixel: usize) -> Self {
        Self { noise: false, remembers: false, cost, bytes_per_pixel }
    }

    /// Adds the running mean over past frames, unless their `weight` is 0.
    pub(crate) fn with_temporal(self, weight: f32) -> Self {
        if weight == 0.0 {
            return self;
        }
        let (cost, bytes_per_pixel) =
            (self.cost + temporal::COST, self.bytes_per_pixel + temporal::BYTES_PER_PIXEL);
        Self { remembers: true, cost, bytes_per_pixel, ..self }
    }

    /// For a stage that visits every pixel of a square window.
    pub(crate) fn cost_of_window(width: f32) -> f32 {
        1.0 + width * width / 5.0
    }
}

#[derive(Clone, Copy)]
pub enum Role {
    /// Changes the pixels, by about as much for a slightly different input.
    Filter,
    /// A filter for ordinary video. It runs on each chroma component as well as on the luma, and gets
    /// [`Scene::spectrum`] for each. With it in the chain, no scanner's screen is looked for.
    VideoFilter,
    /// Sorts the pixels into classes, so a slightly different input can change one by far more.
    Classifier,
    /// Leaves the pixels alone.
    Measure,
    /// Finds the edges that later detectors use. They are drawn once the chain is done.
    EdgeDetector,
    /// Finds shapes among the edges.
    ShapeDetector {
        /// Draws a finding into a bitmap of the area.
        draw: fn(&Finding, &Area, &mut Bitmap),
        /// The finding for a frame with no area.
        nothing: fn() -> Finding,
    },
}

/// How a stage can take the slices of a volume.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slices {
    /// One at a time.
    Apart,
    /// Its kernels define `MANY_SLICES`, and are launched [`Launch::through`] all slices of the plane.
    ///
    /// [`Launch::through`]: crate::device::cuda::Launch::through
    Together,
    /// Unless it remembers, it works in place, only launches kernels that are also built for `MANY_JOBS`, and
    /// finds nothing. Its launches for each slice, with that slice's own noise, are merged.
    Merged,
    /// As `Together`. It also ignores where a pixel is, so a whole volume can be its picture.
    Pooled,
}

/// A stage's plain definition. It may remember earlier frames.
pub type Reference = Box<dyn FnMut(&StageArgs<'_>, &mut ReferenceWork) -> Option<Finding>>;

/// The reference of a stage that only changes rows of grey levels.
pub(crate) fn filter_reference(mut filter: impl FnMut(&StageArgs<'_>, &mut [f32]) + 'static) -> Reference {
    Box::new(move |args, work| {
        filter(args, &mut work.grey);
        None
    })
}

/// What a stage is given with each plane.
pub struct StageArgs<'a> {
    /// In the order of [`Stage::params`].
    pub values: &'a [Value],
    pub scene: Scene,
    /// The plane is this area's bounds. Pixels outside its mask must neither change nor count.
    pub area: &'a Area,
    /// The slice that a finding is asked for, when there were several.
    pub slice: usize,
}

impl StageArgs<'_> {
    pub(crate) fn params<P: Params>(&self) -> P {
        P::from_values(self.values)
    }
}

/// What one stage's reference hands on to the next.
pub struct ReferenceWork {
    pub grey: Vec<f32>,
    pub edges: Option<edges::reference::Edges>,
}

/// What one stage hands on to the next on the CPU.
pub struct CpuWork<'a> {
    pub level: Level,
    pub plane: PlaneMut<'a>,
    pub edges: &'a mut edges::cpu::Edges,
}

/// What one stage hands on to the next on a GPU. The stream is the same for every frame.
pub struct CudaWork<'a> {
    pub stream: &'a Arc<CudaStream>,
    /// A stage may point it at memory of its own that holds the result.
    pub plane: &'a mut DevicePlane,
    pub edges: &'a mut edges::cuda::Edges,
}

/// What a stage's CPU and CUDA paths have in common.
pub trait Instance: Send {
    /// Called once the frame is done.
    fn finding(&mut self, _args: &StageArgs<'_>) -> Option<Finding> {
        None
    }
}

/// A stage's CPU path, with the memory that it keeps between frames.
pub trait CpuStage: Instance {
    /// Called inside the lane's thread pool. The result must not depend on the number of threads.
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>);
}

/// A stage's CUDA path, with the memory that it keeps between frames.
pub trait CudaStage: Instance {
    fn queue(&mut self, args: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()>;
}
