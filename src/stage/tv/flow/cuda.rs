//! The flow on CUDA: picks the kernel of `kernels/tv.cu` that suits the frame and the card.

use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{CudaFunction, CudaStream};

use super::{MAX_ITERATIONS, Settings};
use crate::device::cuda::{Buffer, DevicePlane, Gpu, Kernels, Launch};
use crate::error::Result;

static KERNELS: Kernels = Kernels { name: "tv", ptx: include_str!("../../../../kernels/ptx/tv.ptx") };

// These mirror `kernels/tv.cu`.
const TILE_QUADS: usize = 30;
const MARGIN_ROWS: usize = 2;
const RESIDENT_ROWS: [usize; 4] = [2, 4, 6, 9];
const STREAMED_ROWS: usize = 8;
const TALLIES: usize = MAX_ITERATIONS + 2;
const MOST_WARPS: usize = 16;
const QUAD_BYTES: usize = 16;

#[repr(C)]
struct Job {
    plane: DevicePlane,
    scratch: u64,
    tallies: u64,
    next_tallies: u64,
    columns: u32,
    tiles: u32,
    scratch_pitch: u32,
    scratch_size: u32,
    iterations: u32,
    sigma: f32,
}

struct Kernel {
    function: CudaFunction,
    /// The height of a warp's tile.
    rows: usize,
    /// Shared memory for each warp, in bytes.
    shared: usize,
    /// How many warps one multiprocessor can hold.
    most_warps: usize,
}

pub(in crate::stage::tv) struct Flow {
    /// The shortest tiles first, which spread a frame over the most warps.
    resident: Vec<Kernel>,
    streamed: Kernel,
    multiprocessors: usize,
    scratch: Buffer,
    /// Two sets. Each launch uses one and clears the other, which saves a memset.
    tallies: Buffer,
    launches: u64,
}

impl Flow {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let resident = |rows: usize| {
            let function = gpu.function(&KERNELS, &format!("tv_resident_{rows}"))?;
            let shared = (rows + 2) * 32 * QUAD_BYTES;
            let most_warps =
                MOST_WARPS.min((gpu.shared_memory - function.shared_size_bytes()? as usize) / shared);
            function.set_attribute(
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                (most_warps * shared) as i32,
            )?;
            Ok(Kernel { function, rows, shared, most_warps })
        };
        let function = gpu.function(&KERNELS, "tv_streamed")?;
        Ok(Self {
            resident: RESIDENT_ROWS.into_iter().map(resident).collect::<Result<_>>()?,
            streamed: Kernel { function, rows: STREAMED_ROWS, shared: 0, most_warps: MOST_WARPS },
            multiprocessors: gpu.multiprocessors,
            scratch: Buffer::default(),
            tallies: Buffer::default(),
            launches: 0,
        })
    }

    pub fn queue(&mut self, settings: Settings, stream: &Arc<CudaStream>, plane: DevicePlane) -> Result<()> {
        let (columns, height) = ((plane.width as usize).div_ceil(4 * TILE_QUADS), plane.height as usize);
        let tiles = |kernel: &Kernel| columns * height.div_ceil(kernel.rows);
        let within = |share: usize| {
            self.resident
                .iter()
                .find(|kernel| tiles(kernel) <= kernel.most_warps / share * self.multiprocessors)
        };
        // A small frame mostly waits at its barriers. On half of each multiprocessor it is as quick,
        // and leaves the other half to the next frame.
        let kernel = within(2).or(within(1)).unwrap_or(&self.streamed);
        let warps = tiles(kernel).div_ceil(self.multiprocessors).min(kernel.most_warps);
        let blocks = tiles(kernel).div_ceil(warps).min(self.multiprocessors);

        let scratch_pitch = columns * TILE_QUADS + 2;
        let scratch_size = scratch_pitch * (height.next_multiple_of(kernel.rows) + 2 * MARGIN_ROWS);
        let set = (TALLIES * size_of::<u64>()) as u64;
        let tallies = self.tallies.reserve(stream, 2 * set as usize)?;
        let job = Job {
            plane,
            scratch: self.scratch.reserve(stream, 2 * scratch_size * QUAD_BYTES)?,
            tallies: tallies + self.launches % 2 * set,
            next_tallies: tallies + (self.launches + 1) % 2 * set,
            columns: columns as u32,
            tiles: tiles(kernel) as u32,
            scratch_pitch: scratch_pitch as u32,
            scratch_size: scratch_size as u32,
            iterations: settings.iterations as u32,
            sigma: settings.sigma as f32,
        };
        let launch = Launch::new([blocks, 1], [32 * warps, 1]).sharing(warps * kernel.shared);
        // SAFETY: `Job` matches the kernel's argument, and the buffers have the sizes it implies.
        unsafe { launch.queue_together(stream, &kernel.function, job) }?;
        self.launches += 1;
        Ok(())
    }
}
