//! The two passes on the CPU, with rows of cells dealt out to the threads.

use despeckle_engine::Result;
use despeckle_engine::device::cpu::Cpu;
use rayon::prelude::*;

use super::cases::{CASES, CENTRE, Case, OWNED, edge_ends};
use super::cell::Corners;
use super::slab::{Backend, Batch, CASE_BITS, Counts, Record, Slab};

pub(super) struct Marcher<'a> {
    cpu: &'a Cpu,
    cells: Vec<u32>,
    rows: Vec<Counts>,
    records: Vec<Record>,
}

impl<'a> Marcher<'a> {
    pub fn new(cpu: &'a Cpu) -> Self {
        Self { cpu, cells: Vec::new(), rows: Vec::new(), records: Vec::new() }
    }
}

impl Backend for Marcher<'_> {
    fn classify(&mut self, slab: &Slab) -> Result<&[Counts]> {
        let (cells, rows) = (room(&mut self.cells, slab.rows() * slab.width), &mut self.rows);
        self.cpu.run(|_| {
            let lines = cells.par_chunks_mut(slab.width).enumerate();
            lines.map(|(row, cells)| classify_row(&Lines::of(slab, row), cells)).collect_into_vec(rows);
        });
        Ok(rows)
    }

    fn emit(&mut self, slab: &Slab, batch: &Batch<'_>) -> Result<&[Record]> {
        let records = room(&mut self.records, batch.records());
        let (mut vertices, mut triangles) = records.split_at_mut(batch.vertices());
        let mut shares = Vec::with_capacity(batch.rows.end - batch.from);
        for row in batch.from..batch.rows.end {
            let (start, end) = (batch.before[row], batch.before[row + 1]);
            let faces = if batch.rows.contains(&row) { end.triangles - start.triangles } else { 0 };
            let vertices = vertices.split_off_mut(..(end.vertices - start.vertices) as usize);
            shares.extend(vertices.zip(triangles.split_off_mut(..faces as usize)).map(|share| (row, share)));
        }
        let cells = &self.cells;
        self.cpu.run(|_| {
            shares.into_par_iter().for_each(|(row, (vertices, triangles))| {
                if !vertices.is_empty() {
                    emit_vertices(slab, cells, row, vertices);
                }
                if !triangles.is_empty() {
                    emit_triangles(slab, cells, batch, row, triangles);
                }
            });
        });
        Ok(records)
    }
}

/// `len` items of a buffer. One that grew in place could double, or be held twice, and break the budget.
fn room<T: Copy + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len {
        *buffer = Vec::new();
        *buffer = vec![T::default(); len];
    }
    &mut buffer[..len]
}

/// The four lines of the field along a row of cells.
struct Lines<'a>([&'a [f32]; 4]);

impl<'a> Lines<'a> {
    fn of(slab: &'a Slab, row: usize) -> Self {
        let (line, plane) = (slab.width + 1, slab.plane_len());
        let first = row / slab.height * plane + row % slab.height * line;
        Self([0, line, plane, plane + line].map(|offset| &slab.field[first + offset..][..line]))
    }

    fn corners(&self, x: usize) -> Corners {
        Corners(std::array::from_fn(|corner| self.0[corner / 2][x + corner % 2]))
    }
}

fn classify_row(lines: &Lines<'_>, cells: &mut [u32]) -> Counts {
    // Most cells are wholly in or out, so the signs go first, in loops that vectorise.
    cells.fill(0);
    for (line, shift) in lines.0.iter().zip([0, 2, 4, 6]) {
        for ((cell, &left), &right) in cells.iter_mut().zip(*line).zip(&line[1..]) {
            *cell |= (u32::from(left > 0.0) | u32::from(right > 0.0) << 1) << shift;
        }
    }
    let (cases, mut counts) = (CASES.as_slice(), Counts::default());
    for (x, cell) in cells.iter_mut().enumerate() {
        if matches!(*cell, 0 | 255) {
            *cell = 0;
            continue;
        }
        let inside = *cell as usize;
        let number = if cases[inside].ambiguous == 0 { inside } else { lines.corners(x).classify() };
        *cell = counts.vertices << CASE_BITS | number as u32;
        counts.vertices += cases[number].owned.count_ones();
        counts.triangles += cases[number].triangles().len() as u32;
    }
    counts
}

fn case_of(cell: u32) -> &'static Case {
    &CASES[cell as usize % (1 << CASE_BITS)]
}

/// The cells of a row that the surface cuts.
fn cut_cells(slab: &Slab, cells: &[u32], row: usize) -> impl Iterator<Item = (usize, &'static Case)> {
    let cells = cells[row * slab.width..][..slab.width].iter().enumerate();
    cells.filter(|(_, cell)| **cell != 0).map(|(x, &cell)| (x, case_of(cell)))
}

fn emit_vertices(slab: &Slab, cells: &[u32], row: usize, records: &mut [Record]) {
    let (lines, mut records) = (Lines::of(slab, row), records.iter_mut());
    let (y, z) = ((row % slab.height) as i32 - 1, (row / slab.height) as i32 + slab.top);
    for (x, case) in cut_cells(slab, cells, row) {
        let (corners, slots) =
            (lines.corners(x), (0..OWNED.len()).filter(|slot| case.owned >> slot & 1 == 1));
        for (slot, record) in slots.zip(&mut records) {
            *record =
                corners.vertex(case, OWNED[slot], [x as i32 - 1, y, z], &slab.placement).map(f32::to_bits);
        }
    }
}

fn emit_triangles(slab: &Slab, cells: &[u32], batch: &Batch<'_>, row: usize, records: &mut [Record]) {
    // How many cells and rows back each vertex's owner is: the cell whose last corner ends its edge.
    let owners: [_; CENTRE + 1] = std::array::from_fn(|vertex| {
        let back = if vertex == CENTRE { 0 } else { 7 ^ edge_ends(vertex)[1] };
        (back & 1, (back >> 1 & 1) + (back >> 2) * slab.height)
    });
    let mut records = records.iter_mut();
    for (x, case) in cut_cells(slab, cells, row) {
        let index = |vertex: usize| {
            let (x, row) = (x - owners[vertex].0, row - owners[vertex].1);
            let owner = cells[row * slab.width + x];
            let earlier = case_of(owner).owned & ((1 << (vertex / 4)) - 1);
            batch.vertices_before(row) as u32 + (owner >> CASE_BITS) + earlier.count_ones()
        };
        for (&triangle, record) in case.triangles().iter().zip(&mut records) {
            *record = slab.placement.outward(triangle).map(index);
        }
    }
}
