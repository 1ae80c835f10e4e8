//! Marks on CUDA, where the network runs on all of every frame.

use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream};
use despeckle_kernels as kernels;

use super::{Grid, ODDS, Tint};
use crate::device::cuda::{
    Buffer, Carrier, DeviceChroma, DevicePlane, Gpu, Handover, Handovers, Kernel, Launch, Readback,
};
use crate::device::sequence::Ticket;
use crate::error::Result;
use crate::frame::{Bitmap, Format};
use crate::network::MARKS;
use crate::network::cuda::Layers;
use crate::scene::Area;

// These mirror `kernels/marks.cu`.
const BITMAPS: usize = 6;
const BELIEVE_THREADS: [usize; 2] = [32, 16];
/// The threads of a block of `marks_cut`, and the words and rows of samples that it makes.
const CUT_THREADS: [usize; 2] = [8, 96];
const CUT_TILE: [usize; 2] = [4, 22];

/// Mirrors `Job` in `kernels/marks.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Job {
    plane: DevicePlane,
    chroma: DeviceChroma,
    features: u64,
    odds: u64,
    seen: u64,
    bitmaps: u64,
    past: u64,
    memory: u64,
    mask: u64,
    bits: u64,
    samples: [u32; 2],
    cells: [u32; 2],
    shift: u32,
    tint: [[u32; 2]; 2],
    least_odds: [f32; 4],
}

/// What one frame's search in one area starts from.
pub(crate) struct Search {
    pub tint: Tint,
    /// Each frame builds on the one before, whichever lanes the two are dealt to.
    pub past: Ticket<Handover>,
}

pub(crate) struct Finder {
    describe: Kernel,
    believe: Kernel,
    cut: Kernel,
    layers: Layers,
    features: Buffer,
    seen: Buffer,
    bitmaps: Buffer,
    memories: Handovers,
    mask: Buffer,
    bits: Buffer,
    /// The marks come back on a stream of their own once they are `found`, while the stages run.
    side: Arc<CudaStream>,
    found: CudaEvent,
    unmarked: Readback,
}

impl Finder {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let side = gpu.new_stream()?;
        Ok(Self {
            describe: gpu.function(&kernels::MARKS, "marks_features")?,
            believe: gpu.function(&kernels::MARKS, "marks_believe")?,
            cut: gpu.function(&kernels::MARKS, "marks_cut")?,
            layers: Layers::new(gpu, &MARKS)?,
            features: Buffer::default(),
            seen: Buffer::default(),
            bitmaps: Buffer::default(),
            memories: Handovers::default(),
            mask: Buffer::default(),
            bits: Buffer::default(),
            found: side.context().new_event(None)?,
            side,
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
        search: &Search,
    ) -> Result<()> {
        let grid @ Grid { scale, size } = Grid::new(area.rect, frame);
        let (cells, words) = (grid.cells(), area.rect.width.div_ceil(64));
        let (count, height) = (cells[0] * cells[1], area.rect.height);
        let (samples, bitmap) = (size[0] * size[1], [size[0].div_ceil(32), size[1]]);
        let bitmap_bytes = bitmap[0] * bitmap[1] * size_of::<u32>();
        let mut job = Job {
            plane: *plane,
            chroma,
            features: self.features.reserve(stream, MARKS.inputs() * count * size_of::<f32>())?,
            odds: 0,
            seen: self.seen.reserve(stream, 2 * samples)?,
            bitmaps: self.bitmaps.reserve(stream, BITMAPS * bitmap_bytes)?,
            past: 0,
            memory: 0,
            mask: self.mask.reserve(stream, area.mask_pitch() * height)?,
            bits: self.bits.reserve(stream, 8 * words * height)?,
            samples: size.map(|side| side as u32),
            cells: cells.map(|side| side as u32),
            shift: scale.ilog2(),
            tint: search.tint.0.map(|limits| limits.map(u32::from)),
            least_odds: ODDS,
        };
        // SAFETY: `Job` matches the kernels' argument, and each array has room for the area. The transfer
        // that this is part of waits for the stream.
        let queue = |launch: Launch, kernel, job: Job| unsafe { launch.queue(stream, kernel, job) };
        queue(Launch::over([4 * cells[0], cells[1]]), &self.describe, job)?;
        job.odds = self.layers.queue(stream, cells, job.features)?;
        // The host waits only until the frame before has queued its kernels.
        if let Some(past) = search.past.wait() {
            job.past = self.memories.take(stream, past)?;
        }
        let memory =
            self.memories.give(stream, bitmap_bytes + samples * (size_of::<f32>() + 1), |memory| {
                let job = Job { memory, ..job };
                let blocks = [0, 1].map(|side| size[side].div_ceil(BELIEVE_THREADS[side]));
                queue(Launch::new(blocks, BELIEVE_THREADS), &self.believe, job)?;
                let tiles = [0, 1].map(|side| bitmap[side].div_ceil(CUT_TILE[side]));
                queue(Launch::new(tiles, CUT_THREADS), &self.cut, job)
            })?;
        search.past.pass_on(memory);
        self.found.record(stream)?;
        plane.mask = job.mask;
        Ok(())
    }

    /// Waits for the pixels of `area` that are no mark, in a bitmap the size of its rectangle.
    pub fn unmarked(&mut self, gpu: &Gpu, carrier: Carrier, area: &Area) -> Result<Bitmap> {
        let mut bitmap = Bitmap::new([area.rect.width, area.rect.height]);
        let size = [bitmap.pitch() * size_of::<u64>(), area.rect.height];
        let bits = self.bits.reserve(&self.side, size[0] * size[1])?;
        self.side.wait(&self.found)?;
        // SAFETY: the buffer has been filled for this area, and the wait follows at once.
        unsafe { self.unmarked.queue_rows(gpu, &self.side, carrier, bits, size) }?;
        self.side.synchronize()?;
        bitmap.words.copy_from_slice(self.unmarked.get());
        Ok(bitmap)
    }
}
