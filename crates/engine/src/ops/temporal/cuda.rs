//! `temporal` on CUDA.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use despeckle_kernels as kernels;

use super::layout::Layout;
use super::motion::{BLOCK, SHRINK, Vector};
use super::trust::Limits;
use super::{Fields, Settings};
use crate::device::cuda::{Buffer, DevicePlane, Gpu, Kernel, Launch, TILE};
use crate::error::Result;
use crate::scene::Area;

// These mirror the structs of `kernels/temporal.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Picture {
    samples: u64,
    bytes: u64,
    coarse: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Job {
    plane: DevicePlane,
    input: Picture,
    last: Picture,
    result: Picture,
    earned: u64,
    differences: u64,
    warped_earned: u64,
    tiles: u64,
    matches: u64,
    costs: u64,
    block_count: [u32; 2],
    tile_count: [u32; 2],
    pitch: u32,
    coarse_pitch: u32,
    limits: Limits,
}

/// The sizes of `Match` and `Costs` there.
const MATCH_BYTES: usize = 8;
const COSTS_BYTES: usize = 24;

pub(crate) struct Temporal {
    prepare: Kernel,
    search_tiles: Kernel,
    follow_blocks: Kernel,
    blend: Kernel,
    fields: Fields<Memory>,
}

#[derive(Default)]
struct Memory {
    /// All arrays, so that one call clears them.
    buffer: Buffer,
    /// Two pictures take turns at being the input and the last one.
    swapped: bool,
}

impl Temporal {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let function = |name: &str| gpu.function(&kernels::TEMPORAL, &format!("temporal_{name}"));
        Ok(Self {
            prepare: function("prepare")?,
            search_tiles: function("search_tiles")?,
            follow_blocks: function("follow_blocks")?,
            blend: function("blend")?,
            fields: Fields::default(),
        })
    }

    /// Call it for every frame.
    pub fn queue(
        &mut self,
        area: &Area,
        settings: Settings,
        stream: &Arc<CudaStream>,
        plane: DevicePlane,
    ) -> Result<()> {
        let Some((memory, follows)) = self.fields.recall(area, settings) else { return Ok(()) };
        let (layout, limits) = (Layout::new(plane.size()), Limits::new(settings));
        let len = Job::at(0, plane, limits).1 as usize;
        let start =
            if follows { memory.buffer.reserve(stream, len) } else { memory.buffer.zeroed(stream, len) }?;
        let mut job = Job::at(start, plane, limits).0;
        memory.swapped ^= true;
        if memory.swapped {
            std::mem::swap(&mut job.input, &mut job.last);
        }
        let [across, down] = layout.blocks();
        // SAFETY: `Job` matches the kernels' argument, and each array has room for its layout.
        unsafe {
            Launch::over([across, down].map(|blocks| blocks * BLOCK / SHRINK)).queue(
                stream,
                &self.prepare,
                job,
            )?;
            Launch::new(layout.tiles(), TILE).queue(stream, &self.search_tiles, job)?;
            Launch::new([across.div_ceil(TILE[1]), down], TILE).queue(stream, &self.follow_blocks, job)?;
            Launch::over(plane.quads()).queue(stream, &self.blend, job)
        }
    }
}

impl Job {
    /// With its arrays one after another from the address `start`. Also returns where they end.
    fn at(start: u64, plane: DevicePlane, limits: Limits) -> (Self, u64) {
        let (layout, mut end) = (Layout::new(plane.size()), start);
        let mut array = |bytes: usize| {
            let start = end;
            end += bytes.next_multiple_of(256) as u64;
            start
        };
        let (pixels, count) = (layout.pixels(), |[across, down]: [usize; 2]| across * down);
        let [input, last, result] = [(); 3].map(|()| Picture {
            samples: array(pixels * size_of::<i16>()),
            bytes: array(pixels),
            coarse: array(layout.coarse().pixels()),
        });
        let job = Self {
            plane,
            input,
            last,
            result,
            earned: array(pixels),
            differences: array(pixels * size_of::<i16>()),
            warped_earned: array(pixels),
            tiles: array(count(layout.tiles()) * size_of::<Vector>()),
            matches: array(count(layout.blocks()) * MATCH_BYTES),
            costs: array(COSTS_BYTES),
            block_count: layout.blocks().map(|side| side as u32),
            tile_count: layout.tiles().map(|side| side as u32),
            pitch: layout.pitch() as u32,
            coarse_pitch: layout.coarse().pitch() as u32,
            limits,
        };
        (job, end)
    }
}
