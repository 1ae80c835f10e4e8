//! The Hough transforms on CUDA. Only the candidates' fits come back to the host.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use despeckle_kernels as kernels;

use super::{Fit, NORMALS, PEAK_REACH, Search};
use crate::device::cuda::{Buffer, Gpu, Kernel, Launch, Readback};
use crate::error::Result;
use crate::ops::edges::Point;
use crate::ops::edges::cuda::DevicePoints;
use crate::stage::{CudaStage, CudaWork, Finding, Instance, StageArgs};

/// Mirrors `kernels/hough.cu`.
const FIT_THREADS: usize = 1024;

pub(super) trait CudaSearch: Search {
    fn voting(&self, multiprocessors: usize) -> Launch;
}

/// Mirrors `Tables` there.
#[derive(Clone, Copy)]
#[repr(C)]
struct Tables {
    points: DevicePoints,
    normals: u64,
    cells: u64,
    /// What the peaks are sought in.
    sums: u64,
    /// The number of peaks, and then the best of them in order.
    ranking: u64,
    peaks: u64,
    fits: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Job<T>(Tables, T);

pub(super) struct Hough<S> {
    vote: Kernel,
    smooth: Kernel,
    find_peaks: Kernel,
    rank: Kernel,
    fit: Kernel,
    multiprocessors: usize,
    normals: Buffer,
    /// The ranking, and then the accumulator, so that one call clears both.
    counts: Buffer,
    sums: Buffer,
    peaks: Buffer,
    fits: Buffer,
    given_points: [Buffer; 2],
    readback: Readback,
    shape: PhantomData<S>,
}

impl<S: CudaSearch> Hough<S> {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let function = |prefix: &str, name: &str| gpu.function(&kernels::HOUGH, &format!("{prefix}_{name}"));
        Ok(Self {
            vote: function(S::NAME, "vote")?,
            smooth: function("hough", "smooth")?,
            find_peaks: function("hough", "peaks")?,
            rank: function("hough", "rank")?,
            fit: function(S::NAME, "fit")?,
            multiprocessors: gpu.multiprocessors,
            normals: Buffer::default(),
            counts: Buffer::default(),
            sums: Buffer::default(),
            peaks: Buffer::default(),
            fits: Buffer::default(),
            given_points: Default::default(),
            readback: Readback::default(),
            shape: PhantomData,
        })
    }

    fn queue_votes(&mut self, stream: &Arc<CudaStream>, search: S, points: DevicePoints) -> Result<Tables> {
        let plan = search.plan();
        let (ranking_bytes, cell_bytes) =
            ((1 + plan.candidates as usize) * size_of::<u64>(), plan.cells() * size_of::<u32>());
        let most_peaks: usize =
            plan.size.map(|side| (side as usize).div_ceil(PEAK_REACH + 1)).iter().product();
        let ranking = self.counts.zeroed(stream, ranking_bytes + cell_bytes)?;
        let cells = ranking + ranking_bytes as u64;
        let tables = Tables {
            points,
            normals: self.normals.constant(stream, bytemuck::cast_slice(&*NORMALS))?,
            cells,
            sums: if S::SMOOTH { self.sums.reserve(stream, cell_bytes)? } else { cells },
            ranking,
            peaks: self.peaks.reserve(stream, most_peaks * size_of::<u64>())?,
            fits: self.fits.reserve(stream, plan.candidates as usize * size_of::<Fit>())?,
        };
        // SAFETY: a search is laid out as its kernels take it, and the tables were just given their sizes.
        unsafe { search.voting(self.multiprocessors).queue(stream, &self.vote, Job(tables, search)) }?;
        Ok(tables)
    }
}

impl<S: CudaSearch> Instance for Hough<S> {
    fn finding(&mut self, args: &StageArgs<'_>) -> Option<Finding> {
        Some(S::of(args).finding(args, self.readback.get()))
    }
}

impl<S: CudaSearch> CudaStage for Hough<S> {
    fn queue(&mut self, args: &StageArgs<'_>, work: &mut CudaWork<'_>) -> Result<()> {
        let (stream, search) = (work.stream, S::of(args));
        let tables = self.queue_votes(stream, search, work.edges.points(stream, *work.plane, args.area)?)?;
        let plan = search.plan();
        let (each_cell, candidates) =
            (Launch::over(plan.size.map(|side| side as usize)), plan.candidates as usize);
        // SAFETY: as for the votes. A frame's stream is waited for before its findings are read.
        unsafe {
            if S::SMOOTH {
                each_cell.queue(stream, &self.smooth, Job(tables, plan))?;
            }
            each_cell.queue(stream, &self.find_peaks, Job(tables, plan))?;
            Launch::new([1, 2 * self.multiprocessors], [32, 32]).queue(
                stream,
                &self.rank,
                Job(tables, plan),
            )?;
            Launch::new([candidates, 1], [FIT_THREADS, 1]).queue(stream, &self.fit, Job(tables, search))?;
            self.readback.queue(stream, tables.fits, candidates * size_of::<Fit>())
        }
    }
}

/// The first half of a Hough transform.
pub(crate) trait Voter: Send {
    /// Returns the accumulator. It waits for the stream.
    fn vote(&mut self, args: &StageArgs<'_>, stream: &Arc<CudaStream>, points: &[Point]) -> Result<&[u32]>;
}

impl<S: CudaSearch> Voter for Hough<S> {
    fn vote(&mut self, args: &StageArgs<'_>, stream: &Arc<CudaStream>, points: &[Point]) -> Result<&[u32]> {
        let search = S::of(args);
        let points = DevicePoints::upload(stream, points, &mut self.given_points)?;
        let tables = self.queue_votes(stream, search, points)?;
        // SAFETY: the accumulator has that size, and the wait follows.
        unsafe { self.readback.queue(stream, tables.cells, search.plan().cells() * size_of::<u32>()) }?;
        stream.synchronize()?;
        Ok(self.readback.get())
    }
}
