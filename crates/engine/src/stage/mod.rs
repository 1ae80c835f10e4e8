//! The stages, each declared once, and the chains made of them.

// What several stages share.
pub mod catalogue;
mod chain;
mod detail;
mod draw;
pub mod edges;
mod grid;
mod histogram;
mod hough;
mod local_noise;
mod param;
mod pixelwise;
mod temporal;
mod window;

mod bilateral;
mod canny;
mod circles;
mod dct;
mod diffusion;
mod features;
mod gaussian;
mod kmeans;
mod levels;
mod lines;
mod nlm;
mod noise;
mod sobel;
mod speckle;
mod threshold;
mod tv;
mod wiener;

use std::sync::Arc;

pub use chain::{Chain, Step};
use cudarc::driver::CudaStream;
pub use draw::Found;
use fearless_simd::Level;
pub(crate) use hough::cpu::Voter;
pub use hough::rounded;
pub(crate) use param::Param;
pub use param::{Kind, Value};

use crate::device::cuda::{DevicePlane, Gpu};
use crate::error::Result;
use crate::frame::{Bitmap, PlaneMut};
use crate::scene::{Area, Scene};

/// Every stage. The parser, the help, the docs and the self-test all read this list.
pub static STAGES: &[&Stage] = &[
    &tv::STAGE,
    &speckle::STAGE,
    &dct::STAGE,
    &nlm::STAGE,
    &bilateral::STAGE,
    &diffusion::STAGE,
    &wiener::STAGE,
    &gaussian::STAGE,
    &levels::STAGE,
    &canny::STAGE,
    &lines::STAGE,
    &circles::STAGE,
    &noise::STAGE,
    &features::STAGE,
    &kmeans::STAGE,
    &sobel::STAGE,
    &threshold::STAGE,
];

/// What a measuring stage found, to be reported under its name.
pub(crate) type Finding = serde_json::Value;

/// A stage's declaration.
pub struct Stage {
    pub name: &'static str,
    pub help: &'static str,
    pub params: &'static [Param],
    pub role: Role,
    pub slices: Slices,
    /// Whether these values need [`Scene::noise`].
    pub needs_noise: fn(&[Value]) -> bool,
    /// About how much memory it works in on the CPU, as measured on fine speckle.
    pub bytes_per_pixel: fn(&[Value]) -> usize,
    /// The tuned paths are tested against this.
    pub reference: fn() -> Reference,
    /// Settings for the self-test to try, as they would follow the name in a chain. The first
    /// meets every size and format, and so do those that begin with `!`.
    pub trials: &'static [&'static str],
    pub cpu: fn() -> Box<dyn CpuStage>,
    pub cuda: fn(&Gpu) -> Result<Box<dyn CudaStage>>,
}

#[derive(Clone, Copy)]
pub enum Role {
    /// Changes the pixels, by about as much for a slightly different input.
    Filter,
    /// A filter for ordinary video. It runs on each chroma component as well as on the luma, and gets
    /// [`Scene::spectrum`] for each. With it in the chain, no scanner's screen is looked for.
    VideoFilter,
    /// Sorts the pixels into classes, so a slightly different input can change one by far more.
    Sorter,
    /// Leaves the pixels alone.
    Measure,
    /// Leaves the pixels alone, and works on edges. The function draws its finding into a bitmap of
    /// the area; without one, the edges themselves are drawn.
    Finder(Option<fn(&Finding, &Area, &mut Bitmap)>),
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
    /// As `Together`. It also ignores where a pixel is, so a whole volume can be its picture.
    Pooled,
}

/// A stage's plain definition. It may remember earlier frames.
pub type Reference = Box<dyn FnMut(&Call<'_>, &mut ReferenceWork) -> Option<Finding>>;

/// The reference of a stage that only changes rows of grey levels.
fn filter_reference(mut filter: impl FnMut(&Call<'_>, &mut [f32]) + 'static) -> Reference {
    Box::new(move |call, work| {
        filter(call, &mut work.grey);
        None
    })
}

/// What a stage is given with each plane.
pub struct Call<'a> {
    /// In the order of [`Stage::params`].
    pub values: &'a [Value],
    pub scene: Scene,
    /// The plane is this area's bounds. Pixels outside its mask must neither change nor count.
    pub area: &'a Area,
    /// The slice that a finding is asked for, when there were several.
    pub slice: usize,
}

impl Call<'_> {
    /// The first `N` values, with 0 for any that is no number.
    fn numbers<const N: usize>(&self) -> [f32; N] {
        std::array::from_fn(|index| self.values[index].or(0.0) as f32)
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
    fn finding(&mut self, _call: &Call<'_>) -> Option<Finding> {
        None
    }
}

/// A stage's CPU path, with the memory that it keeps between frames.
pub trait CpuStage: Instance {
    /// Called inside the lane's thread pool. The result must not depend on the number of threads.
    fn run(&mut self, call: &Call<'_>, work: &mut CpuWork<'_>);

    /// For a Hough transform.
    fn as_voter(&mut self) -> Option<&mut dyn Voter> {
        None
    }
}

/// A stage's CUDA path, with the memory that it keeps between frames.
pub trait CudaStage: Instance {
    fn queue(&mut self, call: &Call<'_>, work: &mut CudaWork<'_>) -> Result<()>;

    /// For a Hough transform, as [`Voter::vote`]. It waits for the stream.
    fn vote(
        &mut self,
        _call: &Call<'_>,
        _stream: &Arc<CudaStream>,
        _points: &[edges::Point],
    ) -> Result<&[u32]> {
        Ok(&[])
    }
}
