//! Marks on CUDA, where the network runs on all of every frame.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaStream};

use super::{Grid, ODDS, STEPS, Tint};
use crate::device::cuda::{Buffer, DeviceChroma, DevicePlane, Gpu, Kernels, Launch, Readback};
use crate::error::Result;
use crate::frame::{Bitmap, Format};
use crate::network::MARKS;
use crate::network::cuda::Layers;
use crate::scene::Area;

static KERNELS: Kernels = Kernels { name: "marks", ptx: include_str!("../../../kernels/ptx/marks.ptx") };

/// As many as `Bitmap` in `kernels/marks.cu` names.
const BITMAPS: usize = 6;

/// Mirrors `Job` in `kernels/marks.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Job {
    plane: DevicePlane,
    chroma: DeviceChroma,
    features: u64,
    odds: u64,
    coloured: u64,
    bitmaps: u64,
    mask: u64,
    bits: u64,
    samples: [u32; 2],
    cells: [u32; 2],
    shift: u32,
    tint: [[u32; 2]; 2],
    least_odds: [f32; 4],
    step: u32,
}

pub(crate) struct Finder {
    describe: CudaFunction,
    decide: CudaFunction,
    grow: CudaFunction,
    cut: CudaFunction,
    layers: Layers,
    features: Buffer,
    coloured: Buffer,
    bitmaps: Buffer,
    mask: Buffer,
    bits: Buffer,
    unmarked: Readback,
}

impl Finder {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            describe: gpu.function(&KERNELS, "marks_features")?,
            decide: gpu.function(&KERNELS, "marks_decide")?,
            grow: gpu.function(&KERNELS, "marks_grow")?,
            cut: gpu.function(&KERNELS, "marks_cut")?,
            layers: Layers::new(gpu, &MARKS)?,
            features: Buffer::default(),
            coloured: Buffer::default(),
            bitmaps: Buffer::default(),
            mask: Buffer::default(),
            bits: Buffer::default(),
            unmarked: Readback::default(),
        })
    }

    /// Takes the marks out of the mask of `plane`, which holds `area` of a `frame`.
    pub fn queue(
        &mut self,
        stream: &Arc<CudaStream>,
        plane: &mut DevicePlane,
        chroma: DeviceChroma,
        (area, frame): (&Area, Format),
        tint: Tint,
    ) -> Result<()> {
        let grid @ Grid { scale, size } = Grid::new(area.rect, frame);
        let (cells, words) = (grid.cells(), area.rect.width.div_ceil(64));
        let (count, height) = (cells[0] * cells[1], area.rect.height);
        let bitmap = [size[0].div_ceil(32), size[1]];
        let mut job = Job {
            plane: *plane,
            chroma,
            features: self.features.reserve(stream, MARKS.inputs() * count * size_of::<f32>())?,
            odds: 0,
            coloured: self.coloured.reserve(stream, size[0] * size[1])?,
            bitmaps: self.bitmaps.reserve(stream, BITMAPS * bitmap[0] * bitmap[1] * size_of::<u32>())?,
            mask: self.mask.reserve(stream, area.mask_pitch() * height)?,
            bits: self.bits.reserve(stream, 8 * words * height)?,
            samples: size.map(|side| side as u32),
            cells: cells.map(|side| side as u32),
            shift: scale.ilog2(),
            tint: tint.0.map(|limits| limits.map(u32::from)),
            least_odds: ODDS,
            step: 0,
        };
        // SAFETY: `Job` matches the kernels' argument, and each array has room for the area. The trip
        // that this is part of waits for the stream.
        unsafe {
            Launch::over(cells).queue(stream, &self.describe, job)?;
            job.odds = self.layers.queue(stream, cells, job.features)?;
            Launch::over(size).queue(stream, &self.decide, job)?;
            for step in 0..STEPS as u32 + 2 {
                Launch::over(bitmap).queue(stream, &self.grow, Job { step, ..job })?;
            }
            Launch::over([16 * words, height]).queue(stream, &self.cut, job)?;
            self.unmarked.queue(stream, job.bits, 8 * words * height)?;
        }
        plane.mask = job.mask;
        Ok(())
    }

    /// Once the stream is done: the pixels of `area` that are no mark, in a bitmap the size of its rectangle.
    pub fn unmarked(&self, area: &Area) -> Bitmap {
        let mut bitmap = Bitmap::new([area.rect.width, area.rect.height]);
        bitmap.words.copy_from_slice(self.unmarked.get());
        bitmap
    }
}
