//! The stages, each declared once, and the chains made of them.

pub(crate) mod catalogue;
mod chain;
mod grid;
mod noise;
mod param;
mod speckle;
mod tv;

use std::sync::Arc;

use cudarc::driver::CudaStream;
use fearless_simd::Level;

pub use chain::Chain;
pub(crate) use chain::Step;
pub(crate) use param::{Param, Value};

use crate::device::cuda::{DevicePlane, Gpu};
use crate::error::Result;
use crate::frame::PlaneMut;
use crate::scene::{Area, Scene};

/// Every stage. The parser, the help, the docs and the self-test all read this list.
pub(crate) static STAGES: &[&Stage] = &[&tv::STAGE, &speckle::STAGE, &noise::STAGE];

/// A stage's declaration.
pub(crate) struct Stage {
    pub name: &'static str,
    pub help: &'static str,
    pub params: &'static [Param],
    /// Whether these values need [`Scene::noise`].
    pub needs_noise: fn(&[Value]) -> bool,
    /// The tuned paths are tested against this.
    pub reference: fn() -> Reference,
    /// Settings for the self-test to try, as they would follow the name in a chain. The first two
    /// meet every size and format.
    pub trials: &'static [&'static str],
    pub cpu: fn() -> Box<dyn CpuStage>,
    pub cuda: fn(&Gpu) -> Result<Box<dyn CudaStage>>,
}

/// A stage's plain definition, on rows of grey levels. It may remember earlier frames.
pub(crate) type Reference = Box<dyn FnMut(&Call<'_>, &mut [f32])>;

/// What a stage is given with each plane.
pub(crate) struct Call<'a> {
    /// In the order of [`Stage::params`].
    pub values: &'a [Value],
    pub scene: Scene,
    /// The plane is this area's bounds. Pixels outside its mask must neither change nor count.
    pub area: &'a Area,
}

/// What a stage's CPU and CUDA paths have in common.
pub(crate) trait Instance: Send {
    /// What a measuring stage found, to be reported under its name. Called once the frame is done.
    fn finding(&mut self, _call: &Call<'_>) -> Option<serde_json::Value> {
        None
    }
}

/// A stage's CPU path, with the memory that it keeps between frames.
pub(crate) trait CpuStage: Instance {
    /// Filters `plane` in place. Called inside the lane's thread pool; the result must not depend
    /// on the number of threads.
    fn run(&mut self, call: &Call<'_>, level: Level, plane: PlaneMut<'_>);
}

/// A stage's CUDA path, with the memory that it keeps between frames.
pub(crate) trait CudaStage: Instance {
    /// Queues kernels that filter `plane` in place. The stream is the same at every call.
    fn queue(&mut self, call: &Call<'_>, stream: &Arc<CudaStream>, plane: DevicePlane) -> Result<()>;
}
