//! How many of the region's pixels have each whole grey level.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use despeckle_kernels as kernels;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::window::reference::Samples;
use crate::device::cpu::band_rows;
use crate::device::cuda::{Buffer, DevicePlane, Gpu, Kernel, Launch, Readback, TILE};
use crate::device::padded::with_scratch;
use crate::error::Result;
use crate::frame::{PlaneRef, round};
use crate::scene::Area;

pub(crate) type Histogram = [u32; 256];

/// The whole level that a grey level counts as.
#[inline(always)]
pub(crate) fn bin(grey: f32) -> usize {
    usize::from(round((grey + 0.5).floor()) as u8)
}

pub(crate) fn reference(area: &Area, grey: &[f32]) -> Histogram {
    let mut counts = [0; 256];
    Samples::of(area, grey).values.into_iter().flatten().for_each(|grey| counts[(grey + 0.5) as usize] += 1);
    counts
}

pub(crate) fn on_cpu(level: Level, plane: PlaneRef<'_>, area: &Area) -> Histogram {
    let rows = band_rows(plane.width(), plane.height());
    let band = |top: usize| {
        // Neighbours often share a level. With a table each, they need not wait for one another.
        let mut tables = [[0; 256]; 4];
        with_scratch(plane.width(), |[line]| {
            dispatch!(level, _simd => for y in top..plane.height().min(top + rows) {
                let (line, mask) = (&mut line[..plane.width()], area.mask_row(y));
                plane.read_row(y, line, 0.0);
                line.iter_mut().for_each(|grey| *grey = f32::from_bits(bin(*grey) as u32));
                for (x, bin) in line.iter().enumerate() {
                    tables[x % 4][bin.to_bits() as usize & 255] += mask.map_or(1, |mask| u32::from(mask[x]));
                }
            });
        });
        tables.into_iter().fold([0; 256], add)
    };
    (0..plane.height()).into_par_iter().step_by(rows).map(band).reduce(|| [0; 256], add)
}

fn add(a: Histogram, b: Histogram) -> Histogram {
    std::array::from_fn(|level| a[level] + b[level])
}

/// Mirrors `Histogram` in `kernels/pixelwise.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Job {
    plane: DevicePlane,
    counts: u64,
    centres: u64,
    pub classes: u32,
}

pub(crate) struct Counter {
    kernel: Kernel,
    /// Every slice's counts, and then a float for each level.
    tables: Buffer,
    counts: Readback,
}

impl Counter {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            kernel: gpu.function(&kernels::PIXELWISE, "histogram")?,
            tables: Buffer::default(),
            counts: Readback::default(),
        })
    }

    pub fn queue(&mut self, stream: &Arc<CudaStream>, plane: DevicePlane) -> Result<Job> {
        const THREAD_ROWS: usize = 8;
        let len = size_of::<Histogram>() * plane.slices as usize;
        let (counts, [quads, height]) = (self.tables.zeroed(stream, 2 * len)?, plane.quads());
        let job = Job { plane, counts, centres: counts + len as u64, classes: 0 };
        let launch = Launch::new([quads.div_ceil(TILE[0]), height.div_ceil(TILE[1] * THREAD_ROWS)], TILE);
        // SAFETY: `Job` matches the kernel's argument, and a frame's stream is waited for before its findings are read.
        unsafe {
            launch.through(job.plane).queue(stream, &self.kernel, job)?;
            self.counts.queue(stream, counts, len)?;
        }
        Ok(job)
    }

    /// Once the frame is done.
    pub fn counts(&self, slice: usize) -> Option<&Histogram> {
        self.counts.get().as_chunks().0.get(slice)
    }
}
