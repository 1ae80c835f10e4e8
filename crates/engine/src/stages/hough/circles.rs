//! The Hough transform for circles. Pixels vote for centres along their gradients, so there is no
//! accumulator of radii to fill the memory. Each centre then gets its best radius.

use std::cell::RefCell;
use std::f32::consts::TAU;
use std::ops::RangeInclusive;

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::cpu::CpuSearch;
use super::cuda::CudaSearch;
use super::{BAND, COST, Fit, NORMALS, Peak, Plan, Search, cpu, cuda, extent, plot, reference, refine};
use crate::device::cpu::band_rows;
use crate::device::cuda::Launch;
use crate::device::simd::load;
use crate::frame::{Bitmap, MAX_SIDE};
use crate::ops::edges::Point;
use crate::scene::Area;
use crate::stage::{Circle, Draw, Finding, Needs, Param, Role, Slices, Stage, StageArgs, params, rounded};

// These mirror `kernels/hough.cu`.
const LARGEST: usize = 2000;
/// Each candidate is fitted twice. The wide band finds a thin stroke's middle. It would straddle a
/// thick one's two rims and lose the centre, and then the narrow one has clearly more votes.
const BANDS: [f32; 2] = [7.0, 3.0];
/// The square of the cosine of `hough::GATE`.
const AGREES: f32 = 0.883;

/// Of one pixel, in whole vectors: the cells grow with the radius.
const MOST_VOTES: usize = 80;

params! {
    /// Finds circles among the edges, one for each centre.
    Circles {
        /// In pixels. A narrow range costs less, and finds fewer false circles.
        radius: RangeInclusive<i32> = Param::span(3.0..=LARGEST as f64, [10, 100]),
        /// The smallest fraction of the circumference that must lie on edges.
        share: f32 = Param::number(0.05..=1.0, 0.5),
        /// The most to report, the strongest first.
        max: u32 = Param::whole(1.0..=200.0, 10.0),
        /// Draws the results over the image (overlay), as white on black (mask), or not at all (none).
        draw: Draw = Param::DRAW,
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "circles",
    help: Circles::HELP,
    params: Circles::PARAMS,
    role: Role::ShapeDetector { draw, nothing: || Finding::Circles(Vec::new()) },
    slices: Slices::Apart,
    needs: |_| Needs::new(COST, 4),
    reference: reference::<CircleSearch>,
    trials: &[
        ":radius=8..40:share=0.2:max=4",
        ":draw=mask",
        ":radius=3:max=30",
        ":radius=3..2000:share=0.05:max=2",
    ],
    cpu: || Box::new(cpu::Hough::<CircleSearch>::new()),
    cuda: |gpu| Ok(Box::new(cuda::Hough::<CircleSearch>::new(gpu)?)),
};

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct CircleSearch {
    plan: Plan,
    radii: [i32; 2],
    /// A cell's side in pixels. It grows with the radius, as the error of a gradient's direction does.
    cell: i32,
    /// A candidate with fewer pixels than this for its radius is not worth a fit.
    least_per_radius: f32,
}

/// The distance and the way to the pixel, and whether it is `within` two distances and its gradient agrees.
#[inline(always)]
fn radial(
    point: Point,
    [x, y]: [f32; 2],
    within: [f32; 2],
    normals: &[[f32; 2]; 180],
) -> (f32, [f32; 2], bool) {
    let ((dx, dy), [cos, sin]) =
        ((f32::from(point.x) - x, f32::from(point.y) - y), normals[point.angle as usize]);
    let (square, along) = (dx * dx + dy * dy, dx * cos + dy * sin);
    (
        square.sqrt(),
        [dx, dy],
        (square >= within[0] * within[0])
            & (square <= within[1] * within[1])
            & (along * along > AGREES * square),
    )
}

/// Among `radii`, the one with the most pixels within `slack` for its size, and their number.
fn best_radius<'a>(
    points: impl Iterator<Item = &'a Point>,
    centre: [f32; 2],
    [least, most]: [i32; 2],
    slack: i32,
) -> (i32, u32) {
    let (mut counts, normals) = ([0; LARGEST + LARGEST / 16], &*NORMALS);
    let (near, far) = ((least - slack - 1).max(0) as f32, (most + slack) as f32 + 0.4);
    for &point in points {
        let (distance, _, counts_here) = radial(point, centre, [near, far], normals);
        counts[(distance.min(far) + 0.5) as u32 as usize] += u32::from(counts_here);
    }
    let count = |radius: i32| {
        (radius, counts[(radius - slack).max(0) as usize..=(radius + slack) as usize].iter().sum::<u32>())
    };
    // Without the 8, a few stray pixels near the centre would win.
    let score = |&(radius, count): &(i32, u32)| ((count as f32 / (radius + 8) as f32).to_bits(), radius);
    (least..=most).map(count).max_by_key(score).unwrap_or_default()
}

impl CircleSearch {
    fn centre(&self, peak: Peak) -> [f32; 2] {
        peak.place(self.plan).map(|at| (at as f32 + 0.5) * self.cell as f32 - 0.5)
    }

    /// How far from its peak's centre a pixel can count for a circle.
    fn reach(&self) -> f32 {
        (self.radii[1] + 4 * self.cell) as f32 + 2.0 * BAND
    }

    fn fit_near(&self, [x, y]: [f32; 2], points: &[Point]) -> Fit {
        let (points, normals) = (points.iter(), &*NORMALS);
        let (radius, pixels) = best_radius(points.clone(), [x, y], self.radii, self.cell);
        let radius = radius as f32;
        if (pixels as f32) < self.least_per_radius * radius {
            return Fit::default();
        }
        let [middle, rim] = BANDS.map(|band| {
            let band = band.max(self.cell as f32).min(radius / 2.0);
            let ([x, y, radius], _) = refine([x, y, radius], points.clone(), |[x, y, radius], point| {
                let (distance, [dx, dy], counts) =
                    radial(point, [x, y], [radius - band, radius + band], normals);
                counts.then(|| (distance - radius, [dx / distance, dy / distance, 1.0]))
            });
            let whole = (radius + 0.5) as i32;
            let is_in_range = (self.radii[0] - 1..=self.radii[1] + 1).contains(&whole);
            // A stroke has an edge on either side of its middle.
            let votes = if is_in_range {
                best_radius(points.clone(), [x, y], [(whole - 4).max(1), whole + 4], 1).1
            } else {
                0
            };
            Fit { numbers: [x, y, radius, 0.0], votes }
        });
        if 8 * rim.votes > 9 * middle.votes { rim } else { middle }
    }

    /// A pixel's place in cells, and one more, so that rounding towards zero rounds down.
    #[inline(always)]
    fn origin(&self, point: Point) -> [f32; 2] {
        [point.x, point.y].map(|at| (f32::from(at) + 0.5) / self.cell as f32 + 1.0)
    }

    /// How far along its gradient a pixel votes, in cells.
    fn distances(&self) -> impl Iterator<Item = f32> {
        let (nearest, steps) = (
            self.radii[0] as f32 / self.cell as f32,
            (self.radii[1] - self.radii[0] + self.cell / 2) / self.cell,
        );
        [-1.0, 1.0]
            .into_iter()
            .flat_map(move |side| (0..=steps).map(move |step| side * (nearest + step as f32)))
    }
}

impl Search for CircleSearch {
    const NAME: &str = "circles";
    const SMOOTH: bool = true;

    fn of(args: &StageArgs<'_>) -> Self {
        let Circles { radius, share, max, .. } = args.params();
        let radii = [*radius.start(), *radius.end()];
        let cell = (radii[1] as usize).div_ceil(32).max(2);
        let plan = Plan::new(
            extent(args.area).map(|side| side.div_ceil(cell)),
            share * TAU * radii[0] as f32 / 2.0,
            max,
        );
        Self { plan, radii, cell: cell as i32, least_per_radius: 0.75 * share * TAU }
    }

    fn plan(&self) -> Plan {
        self.plan
    }

    fn cast(&self, point: Point, mut vote: impl FnMut(usize)) {
        let ([width, height], [x, y], [cos, sin]) =
            (self.plan.size, self.origin(point), NORMALS[point.angle as usize]);
        for distance in self.distances() {
            let [column, row] = [x + distance * cos, y + distance * sin].map(|at| (at as i32 - 1) as u32);
            if column < width && row < height {
                vote((row * width + column) as usize);
            }
        }
    }

    /// The numbers are the centre and the radius.
    fn fit<'a>(&self, peak: Peak, points: impl Iterator<Item = &'a Point> + Clone) -> Fit {
        thread_local!(static NEAR: RefCell<Vec<Point>> = RefCell::default());
        let centre @ [x, y] = self.centre(peak);
        NEAR.with_borrow_mut(|near| {
            let (reach, mut count) = (self.reach(), 0);
            let [left, right, top, bottom] =
                [(x - reach).ceil(), x + reach, (y - reach).ceil(), y + reach].map(|at| at as u16);
            near.resize(near.len().max(points.size_hint().0 + 1), Point::default());
            points.for_each(|&point| {
                // Without a branch, which would be a coin's toss.
                near[count] = point;
                count += usize::from(
                    (point.x.wrapping_sub(left) <= right - left)
                        & (point.y.wrapping_sub(top) <= bottom - top),
                );
            });
            self.fit_near(centre, &near[..count])
        })
    }

    fn finding(&self, args: &StageArgs<'_>, fits: &[Fit]) -> Finding {
        let Circles { share, max, .. } = args.params();
        let mut fits = Vec::from_iter(
            fits.iter().filter(|fit| fit.votes > 0 && fit.votes as f32 >= share * TAU * fit.numbers[2]),
        );
        fits.sort_by_key(|fit| std::cmp::Reverse(fit.votes));
        let mut circles: Vec<&Fit> = Vec::new();
        for fit in fits {
            let [x, y, radius, _] = fit.numbers;
            let is_same = |[a, b, c, _]: [f32; 4]| {
                (x - a).hypot(y - b) + (radius - c).abs() < BAND.max(radius / 4.0).min(radius)
            };
            if !circles.iter().any(|known| is_same(known.numbers)) {
                circles.push(fit);
            }
        }
        let describe = |fit: &Fit| {
            let ([x, y, r, _], corner) = (fit.numbers.map(f64::from), args.area.rect);
            Circle {
                x: rounded(x + corner.x as f64),
                y: rounded(y + corner.y as f64),
                radius: rounded(r),
                votes: fit.votes,
            }
        };
        Finding::Circles(circles.into_iter().take(max as usize).map(describe).collect())
    }
}

/// Those of `points`, which come row after row, that are within `reach` of the rows from `top` to `bottom`.
fn around(points: &[Point], [top, bottom]: [f32; 2], reach: f32) -> &[Point] {
    let start = points.partition_point(|point| f32::from(point.y) < top - reach - 1.0);
    &points[start..points.partition_point(|point| f32::from(point.y) <= bottom + reach + 1.0)]
}

impl CircleSearch {
    /// As [`Search::cast`], a vector of cells at a time, for the rows from `top` on that `cells` holds.
    #[inline(always)]
    fn vote_in_band<S: Simd>(&self, simd: S, points: &[Point], top: usize, cells: &mut [u32]) {
        // The lanes that are left over vote far outside.
        let (mut distances, mut indices, normals) = ([1e6; MOST_VOTES], [0; MOST_VOTES], &*NORMALS);
        let count =
            distances.iter_mut().zip(self.distances()).map(|(place, distance)| *place = distance).count();
        let (width, lanes) = (self.plan.size[0], S::f32s::LEN);
        for &point in points {
            let ([x, y], [cos, sin]) = (self.origin(point), normals[point.angle as usize]);
            for i in 0..count.div_ceil(lanes) {
                let distance = load(simd, &distances, i);
                let column = (distance * cos + x).to_int::<S::i32s>().bitcast::<S::u32s>() - 1;
                let row = (distance * sin + y).to_int::<S::i32s>().bitcast::<S::u32s>() - (1 + top as u32);
                let index = column
                    .simd_lt(width)
                    .select(row.min(MAX_SIDE as u32) * width + column, S::u32s::splat(simd, u32::MAX));
                index.store_slice(&mut indices[i * lanes..][..lanes]);
            }
            for &index in &indices[..count] {
                if let Some(cell) = cells.get_mut(index as usize) {
                    *cell += 1;
                }
            }
        }
    }
}

impl CpuSearch for CircleSearch {
    type Index = ();

    fn sort(_: &[Point], (): &mut ()) {}

    fn vote(&self, level: Level, points: &[Point], (): &(), cells: &mut [u32]) {
        let [width, height] = self.plan.size.map(|side| side as usize);
        let rows = band_rows(width, height);
        cells.par_chunks_mut(rows * width).enumerate().for_each(|(band, cells)| {
            let ends = [band * rows, (band + 1) * rows].map(|row| (row as i32 * self.cell) as f32);
            let points = around(points, ends, (self.radii[1] + self.cell) as f32);
            dispatch!(level, simd => self.vote_in_band(simd, points, band * rows, cells));
        });
    }

    fn near<'a>(&self, peak: Peak, points: &'a [Point], (): &'a ()) -> [&'a [Point]; 2] {
        [around(points, [self.centre(peak)[1]; 2], self.reach()), &[]]
    }
}

impl CudaSearch for CircleSearch {
    fn voting(&self, multiprocessors: usize) -> Launch {
        Launch::new([1, 2 * multiprocessors], [32, 32])
    }
}

fn draw(finding: &Finding, area: &Area, bitmap: &mut Bitmap) {
    let Finding::Circles(circles) = finding else { return };
    for &Circle { x, y, radius, .. } in circles {
        // Each quarter is walked along the axis that it is longer in, which leaves no gap.
        for step in -(0.71 * radius + 1.0) as i32..=(0.71 * radius + 1.0) as i32 {
            let (column, row) = (x.round() + f64::from(step), y.round() + f64::from(step));
            for side in [-1.0, 1.0] {
                plot(area, bitmap, column, y + side * (radius * radius - (column - x).powi(2)).sqrt());
                plot(area, bitmap, x + side * (radius * radius - (row - y).powi(2)).sqrt(), row);
            }
        }
    }
}
