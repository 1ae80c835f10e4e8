//! The two passes on a GPU.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use despeckle_engine::Result;
use despeckle_engine::device::cuda::{Buffer, Gpu, Kernel, Launch, Readback, TILE};
use despeckle_kernels as kernels;

use super::cases::CASES;
use super::cell::Placement;
use super::slab::{Backend, Batch, Counts, Record, Slab};

/// Mirrors `Job` in `kernels/surface.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Job {
    field: u64,
    cases: u64,
    cells: u64,
    rows: u64,
    vertices: u64,
    triangles: u64,
    placement: Placement,
    width: i32,
    height: i32,
    top: i32,
    from: i32,
    start: i32,
    end: i32,
}

impl Job {
    /// A warp for each row.
    fn launch(&self) -> Launch {
        Launch::new([((self.end - self.from) as usize).div_ceil(TILE[1]), 1], TILE)
    }
}

pub(super) struct Marcher {
    stream: Arc<CudaStream>,
    classify: Kernel,
    emit: Kernel,
    cases: Buffer,
    field: Buffer,
    cells: Buffer,
    rows: Buffer,
    records: Buffer,
    counts: Readback,
    patch: Readback,
}

impl Marcher {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            classify: gpu.function(&kernels::SURFACE, "surface_classify")?,
            emit: gpu.function(&kernels::SURFACE, "surface_emit")?,
            stream: gpu.new_stream()?,
            cases: Buffer::default(),
            field: Buffer::default(),
            cells: Buffer::default(),
            rows: Buffer::default(),
            records: Buffer::default(),
            counts: Readback::default(),
            patch: Readback::default(),
        })
    }

    /// For all the rows of `slab`, with nowhere to emit to. The buffers keep what they hold.
    fn job(&mut self, slab: &Slab) -> Result<Job> {
        let stream = &self.stream;
        Ok(Job {
            field: self.field.reserve(stream, size_of_val(slab.field.as_slice()))?,
            cases: self.cases.constant(stream, bytemuck::cast_slice(&CASES))?,
            cells: self.cells.reserve(stream, slab.rows() * slab.width * size_of::<u32>())?,
            rows: self.rows.reserve(stream, (slab.rows() + 1) * size_of::<Counts>())?,
            vertices: 0,
            triangles: 0,
            placement: slab.placement,
            width: slab.width as i32,
            height: slab.height as i32,
            top: slab.top,
            from: 0,
            start: 0,
            end: slab.rows() as i32,
        })
    }
}

impl Backend for Marcher {
    fn classify(&mut self, slab: &Slab) -> Result<&[Counts]> {
        self.field.upload(&self.stream, bytemuck::cast_slice(&slab.field))?;
        let job = self.job(slab)?;
        // SAFETY: `Job` matches the kernel's argument, its buffers are sized for the slab, and the
        // stream is waited for next.
        unsafe {
            job.launch().queue(&self.stream, &self.classify, job)?;
            self.counts.queue(&self.stream, job.rows, slab.rows() * size_of::<Counts>())?;
        }
        self.stream.synchronize()?;
        Ok(self.counts.get())
    }

    fn emit(&mut self, slab: &Slab, batch: &Batch<'_>) -> Result<&[Record]> {
        let len = batch.records() * size_of::<Record>();
        let vertices = self.records.reserve(&self.stream, len)?;
        self.rows.upload(&self.stream, bytemuck::cast_slice(batch.before))?;
        let job = Job {
            vertices,
            triangles: vertices + (batch.vertices() * size_of::<Record>()) as u64,
            from: batch.from as i32,
            start: batch.rows.start as i32,
            end: batch.rows.end as i32,
            ..self.job(slab)?
        };
        // SAFETY: as in `classify`. The kernel writes the records that it counted there, for which
        // there is room.
        unsafe {
            job.launch().queue(&self.stream, &self.emit, job)?;
            self.patch.queue(&self.stream, vertices, len)?;
        }
        self.stream.synchronize()?;
        Ok(self.patch.get())
    }
}
