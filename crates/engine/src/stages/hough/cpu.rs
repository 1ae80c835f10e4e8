//! The Hough transforms on the CPU.

use fearless_simd::Level;
use rayon::prelude::*;

use super::{Fit, Peak, Search, pick, smooth};
use crate::ops::edges::Point;
use crate::stage::{CpuStage, CpuWork, Finding, Instance, StageArgs};

/// How a shape shares its votes out between threads, and narrows down the pixels for a fit.
pub(super) trait CpuSearch: Search {
    /// Memory for the pixels in the order that suits it.
    type Index: Default + Send + Sync;

    /// `points` come row after row.
    fn sort(points: &[Point], index: &mut Self::Index);
    /// `cells` are zero.
    fn vote(&self, level: Level, points: &[Point], index: &Self::Index, cells: &mut [u32]);
    fn near<'a>(&self, peak: Peak, points: &'a [Point], index: &'a Self::Index) -> [&'a [Point]; 2];
}

pub(super) struct Hough<S: CpuSearch> {
    index: S::Index,
    cells: Vec<u32>,
    sums: Vec<u32>,
    peaks: Vec<Peak>,
    fits: Vec<Fit>,
}

impl<S: CpuSearch> Hough<S> {
    pub fn new() -> Self {
        Self {
            index: Default::default(),
            cells: Vec::new(),
            sums: Vec::new(),
            peaks: Vec::new(),
            fits: Vec::new(),
        }
    }
}

impl<S: CpuSearch> Instance for Hough<S> {
    fn finding(&mut self, args: &StageArgs<'_>) -> Option<Finding> {
        Some(S::of(args).finding(args, &self.fits))
    }
}

impl<S: CpuSearch> CpuStage for Hough<S> {
    fn run(&mut self, args: &StageArgs<'_>, work: &mut CpuWork<'_>) {
        let points = work.edges.points(work.level, work.plane.view(), args.area);
        self.vote(work.level, args, points);
        self.fit(args, points);
    }
}

/// A Hough transform in its two halves, so that other lanes' votes can be added between them.
pub(crate) trait Voter: Instance {
    /// Returns the accumulator.
    fn vote(&mut self, level: Level, args: &StageArgs<'_>, points: &[Point]) -> &mut [u32];
    /// Finds the shapes from the accumulator, which now holds the votes of all `points`.
    fn conclude(&mut self, args: &StageArgs<'_>, points: &[Point]);
}

impl<S: CpuSearch> Voter for Hough<S> {
    fn vote(&mut self, level: Level, args: &StageArgs<'_>, points: &[Point]) -> &mut [u32] {
        let search = S::of(args);
        self.cells.clear();
        self.cells.resize(search.plan().cells(), 0);
        S::sort(points, &mut self.index);
        search.vote(level, points, &self.index, &mut self.cells);
        &mut self.cells
    }

    fn conclude(&mut self, args: &StageArgs<'_>, points: &[Point]) {
        S::sort(points, &mut self.index);
        self.fit(args, points);
    }
}

impl<S: CpuSearch> Hough<S> {
    fn fit(&mut self, args: &StageArgs<'_>, points: &[Point]) {
        let (search, index) = (S::of(args), &self.index);
        if S::SMOOTH {
            smooth(search.plan(), &self.cells, &mut self.sums);
        }
        pick(search.plan(), if S::SMOOTH { &self.sums } else { &self.cells }, &mut self.peaks);
        let fit = |&peak: &Peak| {
            let [first, second] = search.near(peak, points, index);
            search.fit(peak, first.iter().chain(second))
        };
        self.peaks.par_iter().map(fit).collect_into_vec(&mut self.fits);
    }
}
