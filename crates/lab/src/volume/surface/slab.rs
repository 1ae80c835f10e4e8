//! The part of a volume that is in memory, and how large the budget lets it be.

use std::ops::Range;

use despeckle_engine::{Error, Result};

use super::cases::{MOST_TRIANGLES, OWNED};
use super::cell::Placement;

/// A vertex's coordinates, or a triangle's indices.
pub(super) type Record = [u32; 3];

/// A cell's word has the number of its case in this many bits, and above them the count of vertices
/// earlier in its row.
pub(super) const CASE_BITS: u32 = 10;

/// Mirrors `Counts` in `kernels/surface.cu`.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Counts {
    pub vertices: u32,
    pub triangles: u32,
}

/// Layers of cells. The first was the last of the slab before, and is there only for its vertices.
pub(super) struct Slab {
    /// The cells across and down a layer: one more than the voxels.
    pub width: usize,
    pub height: usize,
    /// Planes of heights above the level, each with a border of NaN, which closes the mesh.
    pub field: Vec<f32>,
    /// The slice that the field begins with.
    pub top: i32,
    pub placement: Placement,
}

impl Slab {
    pub fn plane_len(&self) -> usize {
        (self.width + 1) * (self.height + 1)
    }

    pub fn layers(&self) -> usize {
        self.field.len() / self.plane_len() - 1
    }

    /// Of cells, through all the layers.
    pub fn rows(&self) -> usize {
        self.layers() * self.height
    }
}

/// Rows of a slab whose triangles make one patch.
pub(super) struct Batch<'a> {
    pub rows: Range<usize>,
    /// The first row that may own one of their vertices.
    pub from: usize,
    /// What comes before each row of the slab, and before its end.
    pub before: &'a [Counts],
}

impl Batch<'_> {
    /// From row `from` up to `row`.
    pub fn vertices_before(&self, row: usize) -> usize {
        (self.before[row].vertices - self.before[self.from].vertices) as usize
    }

    pub fn vertices(&self) -> usize {
        self.vertices_before(self.rows.end)
    }

    pub fn triangles(&self) -> usize {
        (self.before[self.rows.end].triangles - self.before[self.rows.start].triangles) as usize
    }

    pub fn records(&self) -> usize {
        self.vertices() + self.triangles()
    }
}

/// A device's two passes over a slab.
pub(super) trait Backend {
    /// Finds each cell's case, and returns what each row holds.
    fn classify(&mut self, slab: &Slab) -> Result<&[Counts]>;
    /// The vertices and then the triangles of a batch, of the slab that was last classified.
    fn emit(&mut self, slab: &Slab, batch: &Batch<'_>) -> Result<&[Record]>;
}

/// How a budget is divided. It holds whatever the volume shows, even noise.
pub(super) struct MemoryPlan {
    /// The most in a slab.
    pub layers: usize,
    /// The most in a patch.
    pub records: usize,
}

impl MemoryPlan {
    /// Deeper slabs are no faster: they only fall out of the cache, and make progress jerky.
    const MOST_LAYERS: usize = 33;
    /// A slice as it is stored, and as `f64`.
    const READING_BYTES: usize = 16;
    /// A row's counts, their sums, and its share of a patch.
    const ROW_BYTES: usize = 64;

    /// The bytes of a layer, of what is needed besides the layers, and of the least patch.
    fn costs([width, height]: [usize; 2]) -> [usize; 3] {
        let plane = (width + 2) * (height + 2);
        let layer = plane * (size_of::<f32>() + size_of::<u32>()) + (height + 2) * Self::ROW_BYTES;
        // One row's triangles, and the vertices of a layer and two rows.
        let patch = (width + 1) * (MOST_TRIANGLES + OWNED.len() * (height + 3));
        [layer, plane * (size_of::<f32>() + Self::READING_BYTES), patch * size_of::<Record>()]
    }

    /// In bytes, for slices of this many voxels across and down.
    pub fn least_budget(slice: [usize; 2]) -> usize {
        let [layer, fixed, patch] = Self::costs(slice);
        2 * layer + fixed + patch
    }

    pub fn new(slice: [usize; 2], budget: usize) -> Result<Self> {
        let ([layer, fixed, _], least) = (Self::costs(slice), Self::least_budget(slice));
        let spare = budget.checked_sub(least).ok_or_else(|| {
            let ([width, height], least) = (slice, least.div_ceil(1 << 20));
            Error::Setting(format!("slices of {width}x{height} need --memory {least}M or more"))
        })?;
        let layers = Self::MOST_LAYERS.min(2 + spare / 2 / layer);
        Ok(Self { layers, records: (budget - fixed - layers * layer) / size_of::<Record>() })
    }
}
