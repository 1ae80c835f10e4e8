//! Marching cubes, in slabs under a budget of memory.
//!
//! Every vertex has one owner among the cells, and vertices and triangles come in the order of their
//! cells. So the mesh is the same, byte for byte, on any device and however the volume is cut up.

mod cases;
mod cell;
mod cpu;
mod cuda;
mod patch;
mod preview;
pub mod reference;
mod slab;

use anyhow::{Context, Result};
pub use cell::Placement;
use despeckle_engine::device::Device;
pub use patch::{MeshStats, Patch, Triangle};
pub use preview::Preview;

use self::slab::{Backend, Batch, Counts, MemoryPlan, Slab};

/// Takes each patch of the mesh in turn.
pub type Sink<'a> = &'a mut dyn FnMut(Patch<'_>) -> Result<()>;

/// Turns slices into the closed surface round the voxels above a level.
pub struct Marcher<'a> {
    worker: Box<dyn Backend + 'a>,
    level: f64,
    plan: MemoryPlan,
    slab: Slab,
    vertices: u64,
    slabs: usize,
}

impl<'a> Marcher<'a> {
    /// In bytes, for slices of this many voxels across and down.
    pub fn least_budget(slice: [usize; 2]) -> usize {
        MemoryPlan::least_budget(slice)
    }

    /// It keeps within `budget` bytes on the host, counting the caller's slice, and as many on a GPU.
    pub fn new(
        device: &'a Device,
        slice: [usize; 2],
        placement: Placement,
        level: f64,
        budget: usize,
    ) -> Result<Self> {
        let plan = MemoryPlan::new(slice, budget)?;
        let worker: Box<dyn Backend> = match device {
            Device::Cpu(cpu) => Box::new(cpu::Marcher::new(cpu)),
            Device::Cuda(gpu) => Box::new(cuda::Marcher::new(gpu)?),
        };
        let mut slab =
            Slab { width: slice[0] + 1, height: slice[1] + 1, field: Vec::new(), top: -2, placement };
        slab.field.try_reserve_exact((plan.layers + 1) * slab.plane_len()).context("lower --memory")?;
        // An empty layer stands for the slab before the first.
        slab.field.resize(2 * slab.plane_len(), f32::NAN);
        Ok(Self { worker, level, plan, slab, vertices: 0, slabs: 0 })
    }

    /// Takes the next slice.
    pub fn push(&mut self, values: &[f64], sink: Sink<'_>) -> Result<()> {
        let (Slab { width, height, field, .. }, level) = (&mut self.slab, self.level);
        assert_eq!(values.len(), (*width - 1) * (*height - 1));
        field.resize(field.len() + *width + 1, f32::NAN);
        for row in values.chunks(*width - 1) {
            field.push(f32::NAN);
            field.extend(row.iter().map(|&value| cell::height(value, level)));
            field.push(f32::NAN);
        }
        field.resize(field.len() + *width + 1, f32::NAN);
        if self.slab.layers() == self.plan.layers { self.march(sink) } else { Ok(()) }
    }

    /// Closes the mesh after the last slice, and returns the number of slabs that it took.
    pub fn finish(mut self, sink: Sink<'_>) -> Result<usize> {
        self.slab.field.resize(self.slab.field.len() + self.slab.plane_len(), f32::NAN);
        self.march(sink).map(|()| self.slabs)
    }

    /// Hands on the slab's triangles, and keeps its last layer to begin the next.
    fn march(&mut self, sink: Sink<'_>) -> Result<()> {
        let slab = &mut self.slab;
        let before = running_sums(self.worker.classify(slab)?).context("a slab has too many triangles")?;
        let mut start = slab.height;
        while start < slab.rows() {
            let batch = |end| Batch {
                rows: start..end,
                from: start.saturating_sub(slab.height + 1),
                before: &before,
            };
            let fitting =
                (start + 1..=slab.rows()).map(batch).take_while(|batch| batch.records() <= self.plan.records);
            let batch = fitting.last().expect("the plan has room for any one row");
            if batch.triangles() > 0 {
                let (vertices, faces) = self.worker.emit(slab, &batch)?.split_at(batch.vertices());
                let repeated = batch.vertices_before(start);
                let first = self.vertices - repeated as u64;
                sink(Patch { vertices: bytemuck::cast_slice(vertices), repeated, first, faces })?;
                self.vertices = first + vertices.len() as u64;
            }
            start = batch.rows.end;
        }
        let done = slab.layers() - 1;
        slab.field.drain(..done * slab.plane_len());
        slab.top += done as i32;
        self.slabs += 1;
        Ok(())
    }
}

/// What comes before each row, and before the end. `None` if that overflows.
fn running_sums(rows: &[Counts]) -> Option<Vec<Counts>> {
    let mut sums = vec![Counts::default(); rows.len() + 1];
    for (at, row) in rows.iter().enumerate() {
        sums[at + 1] = Counts {
            vertices: sums[at].vertices.checked_add(row.vertices)?,
            triangles: sums[at].triangles.checked_add(row.triangles)?,
        };
    }
    Some(sums)
}
