//! The flow on CUDA: one launch of a kernel in `kernels/tv.cu`.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use despeckle_kernels as kernels;

use super::tiling::{Card, RESIDENT_ROWS, ROW_BYTES, TILE_QUADS};
use super::{MAX_ITERATIONS, Settings};
use crate::device::cuda::{Buffer, DevicePlane, Gpu, Kernel, Launch};
use crate::error::Result;

// These mirror `kernels/tv_tile.cuh`.
const MARGIN_ROWS: usize = 3;
const TALLIES: usize = MAX_ITERATIONS + 2;

#[repr(C)]
struct Job {
    plane: DevicePlane,
    scratch: u64,
    tallies: u64,
    next_tallies: u64,
    columns: u32,
    tiles: u32,
    tile_rows: u32,
    shared_rows: u32,
    scratch_rows: u32,
    iterations: u32,
    sigma: f32,
}

pub(in crate::stages::tv) struct Flow {
    resident: Vec<Kernel>,
    streamed: Kernel,
    card: Card,
    scratch: Buffer,
    /// Two sets. Each launch uses one and clears the other, which saves a memset.
    tallies: Buffer,
    launches: u64,
}

impl Flow {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let mut shared = gpu.shared_memory;
        let mut kernel = |name: &str| {
            let function = gpu.function(&kernels::TV, name)?;
            shared = shared.min(gpu.shared_memory - function.shared_size_bytes()? as usize);
            function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared as i32)?;
            Ok(function)
        };
        let resident = RESIDENT_ROWS.iter().map(|rows| kernel(&format!("tv_resident_{rows}")));
        Ok(Self {
            resident: resident.collect::<Result<_>>()?,
            streamed: kernel("tv_streamed")?,
            card: Card { multiprocessors: gpu.multiprocessors, shared },
            scratch: Buffer::default(),
            tallies: Buffer::default(),
            launches: 0,
        })
    }

    pub fn queue(&mut self, settings: Settings, stream: &Arc<CudaStream>, plane: DevicePlane) -> Result<()> {
        let [quads, height] = plane.quads();
        let columns = quads.div_ceil(TILE_QUADS);
        let tiling = self.card.tiling(columns, height);
        let scratch_rows = height.next_multiple_of(tiling.tile_rows) + 2 * MARGIN_ROWS;
        let set = (TALLIES * size_of::<u64>()) as u64;
        let tallies = self.tallies.reserve(stream, 2 * set as usize)?;
        let job = Job {
            plane,
            scratch: self.scratch.reserve(stream, 2 * columns * scratch_rows * ROW_BYTES)?,
            tallies: tallies + self.launches % 2 * set,
            next_tallies: tallies + (self.launches + 1) % 2 * set,
            columns: columns as u32,
            tiles: tiling.tiles as u32,
            tile_rows: tiling.tile_rows as u32,
            shared_rows: tiling.shared_rows as u32,
            scratch_rows: scratch_rows as u32,
            iterations: settings.iterations as u32,
            sigma: settings.sigma as f32,
        };
        let kernel = tiling.resident.map_or(&self.streamed, |index| &self.resident[index]);
        let launch = Launch::new([tiling.blocks, 1], [32 * tiling.warps, 1]).sharing(tiling.shared_bytes);
        // SAFETY: `Job` matches the kernel's argument, and the buffers have the sizes it implies.
        unsafe { launch.queue_together(stream, kernel, job) }?;
        self.launches += 1;
        Ok(())
    }
}
