//! What the Hough transforms share: edge pixels vote, the best peaks become candidates, and each
//! candidate is fitted to the pixels near it.
//!
//! Sums are integers, and no operation is fused, so every device finds the same bits.

pub(super) mod circles;
pub(crate) mod cpu;
pub(crate) mod cuda;
pub(super) mod lines;

use std::sync::LazyLock;

use crate::device::cuda::Gpu;
use crate::error::Result;
use crate::frame::Bitmap;
use crate::ops::edges::reference::Edges;
use crate::ops::edges::{Point, Settings};
use crate::scene::Area;
use crate::stage::{Finding, Reference, Stage, StageArgs};

// These mirror `kernels/hough.cu`.
/// A pixel counts for a shape only if its gradient is within this many degrees of the shape's normal.
const GATE: u32 = 20;
/// Pixels this near to a shape count in its fit. So the two sides of a thin stroke give its middle.
const BAND: f32 = 5.0;
const PASSES: usize = 3;
/// A peak is the greatest cell within this many, each way.
const PEAK_REACH: usize = 3;
const RESIDUAL_UNIT: f32 = 256.0;
const SLOPE_UNIT: f32 = 1024.0;

/// About how long a search takes, with the edges that it needs, in iterations of `tv`.
const COST: f32 = 17.0;

/// The cosine and the sine of each whole degree.
static NORMALS: LazyLock<[[f32; 2]; 180]> = LazyLock::new(|| {
    std::array::from_fn(|degrees| (degrees as f64).to_radians().sin_cos())
        .map(|(sin, cos)| [cos as f32, sin as f32])
});

/// The voting half of a stage's transform, for when lanes share a frame's votes.
pub(crate) struct Voters {
    pub stage: &'static Stage,
    pub cpu: fn() -> Box<dyn cpu::Voter>,
    pub cuda: fn(&Gpu) -> Result<Box<dyn cuda::Voter>>,
}

pub(crate) static VOTERS: [Voters; 2] =
    [Voters::of::<lines::LineSearch>(&lines::STAGE), Voters::of::<circles::CircleSearch>(&circles::STAGE)];

impl Voters {
    const fn of<S: cpu::CpuSearch + cuda::CudaSearch>(stage: &'static Stage) -> Self {
        Self {
            stage,
            cpu: || Box::new(cpu::Hough::<S>::new()),
            cuda: |gpu| Ok(Box::new(cuda::Hough::<S>::new(gpu)?)),
        }
    }
}

/// One frame's search for one kind of shape. It is laid out as its kernels' argument.
trait Search: Copy + Send + Sync + 'static {
    /// The kernels' prefix.
    const NAME: &str;
    /// Whether peaks are sought in the sums of 3x3 cells.
    const SMOOTH: bool;

    fn of(args: &StageArgs<'_>) -> Self;
    fn plan(&self) -> Plan;
    /// Calls `vote` with the index of each cell that `point` votes for.
    fn cast(&self, point: Point, vote: impl FnMut(usize));
    /// `points` may leave out any that cannot count.
    fn fit<'a>(&self, peak: Peak, points: impl Iterator<Item = &'a Point> + Clone) -> Fit;
    /// From the candidates' fits, the best first.
    fn finding(&self, args: &StageArgs<'_>, fits: &[Fit]) -> Finding;
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Plan {
    /// The accumulator's columns and rows.
    pub size: [u32; 2],
    pub least_votes: u32,
    pub candidates: u32,
}

impl Plan {
    pub fn new(size: [usize; 2], least_votes: f32, most: u32) -> Self {
        // Some candidates turn out to be the same shape, or none.
        Self {
            size: size.map(|side| side as u32),
            least_votes: (least_votes as u32).max(1),
            candidates: 4 * most + 8,
        }
    }

    pub fn cells(self) -> usize {
        self.size[0] as usize * self.size[1] as usize
    }
}

/// The greater peak has more votes, or the same and a lower index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Peak(u64);

impl Peak {
    fn new(votes: u32, index: usize) -> Self {
        Self(u64::from(votes) << 32 | u64::from(!(index as u32)))
    }

    pub fn votes(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// Its column and row.
    pub fn place(self, plan: Plan) -> [u32; 2] {
        [!(self.0 as u32) % plan.size[0], !(self.0 as u32) / plan.size[0]]
    }
}

/// A candidate after its fit. Each shape has its own use for the numbers. No votes means no candidate.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Fit {
    pub numbers: [f32; 4],
    pub votes: u32,
}

/// Fills `peaks` with the best of them, the greatest first.
fn pick(plan: Plan, cells: &[u32], peaks: &mut Vec<Peak>) {
    let [width, height] = plan.size.map(|side| side as usize);
    let near = |at: usize, end: usize| at.saturating_sub(PEAK_REACH)..end.min(at + PEAK_REACH + 1);
    peaks.clear();
    // Once there are enough, a cell has to beat the least of them.
    let (mut least, enough) = (plan.least_votes, plan.candidates as usize);
    let cull = |peaks: &mut Vec<Peak>| {
        peaks.sort_unstable_by(|a, b| b.cmp(a));
        peaks.truncate(enough);
        peaks.get(enough - 1).map_or(plan.least_votes, |peak| peak.votes())
    };
    for (start, run) in (0..).step_by(32).zip(cells.chunks(32)) {
        if run.iter().fold(0, |most, &votes| most.max(votes)) < least {
            continue;
        }
        for (index, &votes) in (start..).zip(run).filter(|(_, votes)| **votes >= least) {
            let (peak, columns) = (Peak::new(votes, index), near(index % width, width));
            let mut others =
                near(index / width, height).flat_map(|y| columns.clone().map(move |x| y * width + x));
            if others.all(|other| Peak::new(cells[other], other) <= peak) {
                peaks.push(peak);
            }
        }
        least = if peaks.len() >= 2 * enough { cull(peaks) } else { least };
    }
    cull(peaks);
}

/// Fills `sums` with the sums of 3x3 cells.
fn smooth(plan: Plan, cells: &[u32], sums: &mut Vec<u32>) {
    let width = plan.size[0] as usize;
    sums.clear();
    sums.resize(cells.len(), 0);
    for (y, sums) in sums.chunks_mut(width).enumerate() {
        for row in cells.chunks(width).take(y + 2).skip(y.saturating_sub(1)) {
            for (to, from) in [(0, 0), (0, 1), (1, 0)] {
                sums[to..].iter_mut().zip(&row[from..]).for_each(|(sum, votes)| *sum += votes);
            }
        }
    }
}

/// Least squares on three numbers. `term` gives a pixel's residual and how each number lessens it,
/// or `None` if it does not count. Also returns the pixels' mean of the second slope.
fn refine<'a>(
    mut numbers: [f32; 3],
    points: impl Iterator<Item = &'a Point> + Clone,
    term: impl Fn([f32; 3], Point) -> Option<(f32, [f32; 3])>,
) -> ([f32; 3], f32) {
    // It keeps the equations solvable when the pixels do not pin a number down.
    const RIDGE: f64 = 100.0;
    let mut mean = 0.0;
    for _ in 0..PASSES {
        let mut sums = [0_i64; 9];
        for (residual, slopes) in points.clone().filter_map(|&point| term(numbers, point)) {
            let (e, [a, b, c]) =
                ((residual * RESIDUAL_UNIT) as i64, slopes.map(|slope| (slope * SLOPE_UNIT) as i64));
            let products = [a * a, a * b, a * c, b * b, b * c, c * c, a * e, b * e, c * e];
            sums = std::array::from_fn(|i| sums[i] + products[i]);
        }
        let [aa, ab, ac, bb, bc, cc, ae, be, ce] = sums.map(|sum| sum as f64);
        let (aa, bb, cc) = (aa + RIDGE, bb + RIDGE, cc + RIDGE);
        let inverse = [
            [bb * cc - bc * bc, ac * bc - ab * cc, ab * bc - ac * bb],
            [ac * bc - ab * cc, aa * cc - ac * ac, ab * ac - aa * bc],
            [ab * bc - ac * bb, ab * ac - aa * bc, aa * bb - ab * ab],
        ];
        let determinant = aa * inverse[0][0] + ab * inverse[0][1] + ac * inverse[0][2];
        for (number, row) in numbers.iter_mut().zip(inverse) {
            *number += ((row[0] * ae + row[1] * be + row[2] * ce) / determinant) as f32
                * (SLOPE_UNIT / RESIDUAL_UNIT);
        }
        mean = (ab / aa) as f32;
    }
    (numbers, mean)
}

/// The definition: every pixel votes, and every pixel is tried in every fit.
fn reference<S: Search>() -> Reference {
    Box::new(|args, work| {
        let usual = || Edges::find(Settings::usual(), args.area, &work.grey);
        let (search, points) = (S::of(args), &work.edges.get_or_insert_with(usual).points);
        let (mut cells, mut peaks) = (vec![0; search.plan().cells()], Vec::new());
        points.iter().for_each(|&point| search.cast(point, |cell| cells[cell] += 1));
        if S::SMOOTH {
            smooth(search.plan(), &cells.clone(), &mut cells);
        }
        pick(search.plan(), &cells, &mut peaks);
        Some(search.finding(args, &Vec::from_iter(peaks.iter().map(|&peak| search.fit(peak, points.iter())))))
    })
}

/// The area's width, and the frame's rows that it spans.
fn extent(area: &Area) -> [usize; 2] {
    [area.rect.width, (area.rect.height - 1) * area.row_step + 1]
}

/// Sets the pixel nearest to a place in the frame, if it is in the region.
#[inline]
fn plot(area: &Area, bitmap: &mut Bitmap, x: f64, y: f64) {
    let (x, y) = (
        x - area.rect.x as f64 + 0.5,
        (y - area.rect.y as f64) * if area.row_step == 1 { 1.0 } else { 0.5 } + 0.5,
    );
    let (column, row) = (x as u32 as usize, y as u32 as usize);
    let held = (0.0..area.rect.width as f64).contains(&x) && (0.0..area.rect.height as f64).contains(&y);
    if held && area.mask_row(row).is_none_or(|mask| mask[column] == 1) {
        bitmap.set(column, row);
    }
}
