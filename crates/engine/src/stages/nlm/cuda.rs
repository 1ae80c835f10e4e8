//! `nlm` on CUDA.

use despeckle_kernels as kernels;

use super::{MOST_PATCH, Settings};
use crate::device::cuda::{Buffer, Gpu, Kernel, Launch, Swap};
use crate::error::Result;
use crate::stage::{CudaStage, CudaWork, Instance, StageArgs};

// These mirror `kernels/nlm.cu`.
const ROWS: usize = 12;
const WARPS: usize = 4;

#[repr(C)]
struct Job {
    swap: Swap,
    search: u32,
    falloff: f32,
}

pub(super) struct Nlm {
    /// For each reach of the patch.
    kernels: Vec<Kernel>,
    result: Buffer,
}

impl Nlm {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let kernels = (0..=MOST_PATCH).map(|patch| gpu.function(&kernels::NLM, &format!("nlm_{patch}")));
        Ok(Self { kernels: kernels.collect::<Result<_>>()?, result: Buffer::default() })
    }
}

impl Instance for Nlm {}

impl CudaStage for Nlm {
    fn queue(&mut self, args: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let Some(Settings { patch, search, falloff }) = Settings::of(args) else { return Ok(()) };
        let ([width, height], swap) = (work.plane.size(), work.plane.swap(work.stream, &mut self.result)?);
        let launch =
            Launch::new([width.div_ceil(32 - 2 * patch), height.div_ceil(WARPS * ROWS)], [32, WARPS])
                .through(swap.from)
                .sharing((32 + 2 * search) * (WARPS * ROWS + 2 * (patch + search)) * size_of::<f32>());
        // SAFETY: `Job` matches the kernel's argument.
        unsafe {
            launch.queue(work.stream, &self.kernels[patch], Job { swap, search: search as u32, falloff })
        }
    }
}
