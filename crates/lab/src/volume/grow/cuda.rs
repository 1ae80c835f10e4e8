//! Growing by union-find, in four launches whatever the region's shape.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use despeckle_engine::device::cuda::{Buffer, Gpu, Kernel, Launch, Readback};
use despeckle_engine::{Error, Result};
use despeckle_kernels as kernels;

use super::{Mask, WORD};

const BLOCK: usize = 256;
const MOST_RUNS_IN_WORD: usize = WORD / 2;

/// Mirrors `Job` in `kernels/grow.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Job {
    words: u64,
    parents: u64,
    seeds: u64,
    len: u32,
    row: u32,
    slice: u32,
    seed_count: u32,
}

pub(super) struct Grower {
    stream: Arc<CudaStream>,
    kernels: [Kernel; 4],
    words: Buffer,
    parents: Buffer,
    seeds: Buffer,
    grown: Readback,
}

impl Grower {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let kernel = |name| gpu.function(&kernels::GROW, name);
        Ok(Self {
            kernels: [
                kernel("grow_begin")?,
                kernel("grow_join")?,
                kernel("grow_seed")?,
                kernel("grow_keep")?,
            ],
            stream: gpu.new_stream()?,
            words: Buffer::default(),
            parents: Buffer::default(),
            seeds: Buffer::default(),
            grown: Readback::default(),
        })
    }

    /// `seeds` are numbers of bits that are set in `mask`.
    pub fn grow(&mut self, mut mask: Mask, seeds: &[usize]) -> Result<Mask> {
        let (stream, len) = (&self.stream, mask.words.len());
        let nodes = 1 + len * MOST_RUNS_IN_WORD;
        if u32::try_from(nodes).is_err() {
            return Err(Error::Device("a GPU grows in up to 2^33 voxels; use --device cpu".into()));
        }
        let job = Job {
            words: self.words.upload(stream, bytemuck::cast_slice(&mask.words))?,
            parents: self.parents.reserve(stream, nodes * size_of::<u32>())?,
            seeds: self.seeds.upload(stream, bytemuck::cast_slice(seeds))?,
            len: len as u32,
            row: mask.row_words() as u32,
            slice: mask.slice_words() as u32,
            seed_count: seeds.len() as u32,
        };
        for (kernel, threads) in self.kernels.iter().zip([len, len, seeds.len(), len]) {
            let launch = Launch::new([threads.div_ceil(BLOCK).max(1), 1], [BLOCK, 1]);
            // SAFETY: `Job` matches the kernels' argument, its buffers were sized above, and each
            // seed lies in a run.
            unsafe { launch.queue(stream, kernel, job) }?;
        }
        // SAFETY: the words lie in one buffer, and the stream is waited for next.
        unsafe { self.grown.queue(stream, job.words, len * size_of::<u64>()) }?;
        stream.synchronize()?;
        mask.words.copy_from_slice(self.grown.get());
        Ok(mask)
    }
}
