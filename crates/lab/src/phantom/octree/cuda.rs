//! Building and voxelising on a GPU. Nodes stay there; only their codes come back.

use std::sync::Arc;

use bytemuck::{Pod, cast_slice};
use cudarc::driver::{CudaStream, result};
use despeckle_engine::Result;
use despeckle_engine::device::cuda::{Buffer, Gpu, Kernel, Launch};
use despeckle_kernels as kernels;

use super::node::Node;
use super::{Backend, Grid, Layer};
use crate::phantom::Anatomy;

/// As in the kernels.
const BLOCK: usize = 256;
const SCAN_BLOCK: usize = 1024;

/// Mirrors `Level` in `kernels/phantom.cu`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Level {
    shapes: u64,
    parents: u64,
    children: u64,
    words: u64,
    counts: u64,
    ligament: i64,
    shape_count: u32,
    solids: u32,
    half: i32,
    side: u32,
    parent_count: u32,
    across: u32,
    layer: u32,
}

/// Mirrors `Slices` there.
#[repr(C)]
struct Slices {
    words: u64,
    links: u64,
    voxels: u64,
    width: u32,
    height: u32,
    first: u32,
    count: u32,
    side: u32,
    across: u32,
}

pub(super) struct CudaBackend {
    stream: Arc<CudaStream>,
    plant: Kernel,
    classify: Kernel,
    scan: Kernel,
    split: Kernel,
    voxelise: Kernel,
    shapes: Buffer,
    parents: Buffer,
    children: Buffer,
    words: Buffer,
    counts: Buffer,
    links: Buffer,
    voxels: Buffer,
}

impl CudaBackend {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            plant: gpu.function(&kernels::PHANTOM, "phantom_plant")?,
            classify: gpu.function(&kernels::PHANTOM, "phantom_classify")?,
            scan: gpu.function(&kernels::PHANTOM, "phantom_scan")?,
            split: gpu.function(&kernels::PHANTOM, "phantom_split")?,
            voxelise: gpu.function(&kernels::PHANTOM, "phantom_voxelise")?,
            stream: gpu.new_stream()?,
            shapes: Buffer::default(),
            parents: Buffer::default(),
            children: Buffer::default(),
            words: Buffer::default(),
            counts: Buffer::default(),
            links: Buffer::default(),
            voxels: Buffer::default(),
        })
    }

    /// Waits for the stream, and fills `host`. A `Readback` would add a copy, and would pin new
    /// memory for each layer that is larger than the last.
    ///
    /// # Safety
    /// A buffer must hold that many values from `address` on.
    unsafe fn fetch<T: Pod>(&self, address: u64, host: &mut [T]) -> Result<()> {
        // SAFETY: the caller's promise; and the copy ends before `host`'s borrow does.
        unsafe { result::memcpy_dtoh_async(host, address, self.stream.cu_stream()) }?;
        Ok(self.stream.synchronize()?)
    }
}

/// Room for `count` values. Layers grow towards the middle, so rounding up saves most allocations.
fn room<T>(buffer: &mut Buffer, stream: &Arc<CudaStream>, count: usize) -> Result<u64> {
    buffer.reserve(stream, (count * size_of::<T>()).next_power_of_two())
}

fn threads(count: usize) -> Launch {
    Launch::new([count.div_ceil(BLOCK), 1], [BLOCK, 1])
}

impl Backend for CudaBackend {
    fn build(&mut self, anatomy: &Anatomy, grid: &Grid, index: usize, words: &mut Vec<u32>) -> Result<()> {
        let stream = &self.stream.clone();
        stream.context().bind_to_thread()?;
        let mut job = Level {
            shapes: self.shapes.upload(stream, cast_slice(&anatomy.shapes))?,
            parents: room::<Node>(&mut self.parents, stream, grid.root_count())?,
            ligament: anatomy.ligament,
            shape_count: anatomy.shapes.len() as u32,
            solids: anatomy.solids as u32,
            half: grid.voxel.half(),
            side: grid.side() as u32,
            parent_count: grid.root_count() as u32,
            across: grid.roots()[0] as u32,
            layer: index as u32,
            ..Level::default()
        };
        // SAFETY: `Level` matches the kernel's argument, and there is room for every root.
        unsafe { threads(grid.root_count()).queue(stream, &self.plant, job) }?;
        words.clear();
        while job.parent_count > 0 {
            let (start, count) = (words.len(), job.parent_count as usize);
            let (blocks, mut splits) = ((8 * count).div_ceil(BLOCK), [0_u32]);
            job.words = room::<u32>(&mut self.words, stream, count)?;
            job.counts = room::<u32>(&mut self.counts, stream, blocks + 1)?;
            // SAFETY: there is a word for each parent, and a count for each block and for their total.
            unsafe {
                threads(8 * count).queue(stream, &self.classify, job)?;
                words.resize(start + count, 0);
                self.fetch(job.words, &mut words[start..])?;
                if job.side > 2 {
                    Launch::new([1, 1], [SCAN_BLOCK, 1]).queue(stream, &self.scan, job)?;
                    self.fetch(job.counts + 4 * blocks as u64, &mut splits)?;
                }
            }
            if splits[0] > 0 {
                job.children = room::<Node>(&mut self.children, stream, splits[0] as usize)?;
                // SAFETY: there is room for as many children as were counted.
                unsafe { threads(8 * count).queue(stream, &self.split, job) }?;
                std::mem::swap(&mut self.parents, &mut self.children);
            }
            job = Level { parents: job.children, parent_count: splits[0], side: job.side / 2, ..job };
        }
        Ok(())
    }

    fn voxelise(&mut self, layer: &Layer, first: usize, voxels: &mut [u8]) -> Result<()> {
        let (stream, grid) = (&self.stream, &layer.grid);
        stream.context().bind_to_thread()?;
        let address = room::<u8>(&mut self.voxels, stream, voxels.len())?;
        let job = Slices {
            words: self.words.upload(stream, cast_slice(&layer.words))?,
            links: self.links.upload(stream, cast_slice(&layer.links))?,
            voxels: address,
            width: grid.size[0] as u32,
            height: grid.size[1] as u32,
            first: first as u32,
            count: (voxels.len() / grid.slice_len()) as u32,
            side: grid.side() as u32,
            across: grid.roots()[0] as u32,
        };
        // SAFETY: `Slices` matches the kernel's argument, there is room for the voxels, and a
        // `Layer`'s links all lead to its words.
        unsafe {
            Launch::over([grid.size[0], grid.size[1]]).queue(stream, &self.voxelise, job)?;
            self.fetch(address, voxels)
        }
    }
}
