//! The Hough transform for circles. Pixels vote for centres along their gradients, so there is no
//! accumulator of radii to fill the memory. Each centre then gets its best radius.

use std::f32::consts::TAU;

use rayon::prelude::*;
use serde_json::json;

use super::edges::{DRAW, Point};
use super::hough::cpu::CpuSearch;
use super::hough::cuda::CudaSearch;
use super::hough::{self, BAND, Fit, MAX, NORMALS, Peak, Plan, Search, extent, items, plot, refine, rounded};
use super::{Call, Finding, Kind, Param, Role, Stage, Value};
use crate::device::cpu::band_rows;
use crate::device::cuda::Launch;
use crate::frame::Bitmap;
use crate::scene::Area;

// These mirror `kernels/hough.cu`.
const LARGEST: usize = 2000;
/// The square of the cosine of `hough::GATE`.
const AGREES: f32 = 0.883;

pub(crate) static STAGE: Stage = Stage {
    name: "circles",
    help: "Finds circles among the edges, one for each centre.",
    params: &[
        Param::new(
            "radius",
            Kind::Span,
            3.0..=LARGEST as f64,
            Value::Span([10, 100]),
            "In pixels. A narrow range costs less, and finds fewer false circles.",
        ),
        Param::number("share", 0.05..=1.0, 0.5, "The least share of its rim that a circle needs edges on."),
        MAX,
        DRAW,
    ],
    role: Role::Finder(Some(draw)),
    needs_noise: |_| false,
    reference: hough::reference::<Circles>,
    trials: &[
        ":radius=8..40:share=0.2:max=4",
        ":draw=mask",
        ":radius=3:max=30",
        ":radius=3..2000:share=0.05:max=2",
    ],
    cpu: hough::cpu::new::<Circles>,
    cuda: hough::cuda::new::<Circles>,
};

#[derive(Clone, Copy)]
#[repr(C)]
struct Circles {
    plan: Plan,
    radii: [i32; 2],
    /// A cell's side in pixels. It grows with the radius, as the error of a gradient's direction does.
    cell: i32,
}

/// The distance, and the direction to the pixel, if it is within `reach` and its gradient agrees.
#[inline(always)]
fn radial(point: Point, [x, y]: [f32; 2], reach: f32, normals: &[[f32; 2]; 180]) -> Option<(f32, [f32; 2])> {
    let (dx, dy) = (f32::from(point.x) - x, f32::from(point.y) - y);
    let square = Some(dx * dx + dy * dy).filter(|&square| square <= reach * reach)?;
    let along = dx * normals[point.angle as usize][0] + dy * normals[point.angle as usize][1];
    (along * along > AGREES * square).then(|| (square.sqrt(), [dx, dy]))
}

/// Among `radii`, the one with the most pixels within `slack` for its size, and their number.
fn best_radius<'a>(
    points: impl Iterator<Item = &'a Point>,
    centre: [f32; 2],
    [least, most]: [i32; 2],
    slack: i32,
) -> (i32, u32) {
    let (mut counts, normals) = ([0; LARGEST + LARGEST / 16], &*NORMALS);
    for (distance, _) in
        points.filter_map(|&point| radial(point, centre, (most + slack) as f32 + 0.4, normals))
    {
        counts[(distance + 0.5) as usize] += 1;
    }
    let count = |radius: i32| {
        (radius, counts[(radius - slack).max(0) as usize..=(radius + slack) as usize].iter().sum::<u32>())
    };
    // Without the 8, a few stray pixels near the centre would win.
    let score = |&(radius, count): &(i32, u32)| ((count as f32 / (radius + 8) as f32).to_bits(), radius);
    (least..=most).map(count).max_by_key(score).unwrap_or_default()
}

impl Circles {
    fn centre(&self, peak: Peak) -> [f32; 2] {
        peak.place(self.plan).map(|at| (at as f32 + 0.5) * self.cell as f32 - 0.5)
    }

    /// How far from its peak's centre a pixel can count for a circle.
    fn reach(&self) -> f32 {
        (self.radii[1] + 4 * self.cell) as f32 + 2.0 * BAND
    }

    /// As [`Search::cast`], with each cell's column and row.
    #[inline(always)]
    fn cast_at(&self, point: Point, [cos, sin]: [f32; 2], mut vote: impl FnMut(u32, u32)) {
        let cell = self.cell as f32;
        // One more than the place in cells, so that rounding towards zero rounds down.
        let (x, y) = ((f32::from(point.x) + 0.5) / cell + 1.0, (f32::from(point.y) + 0.5) / cell + 1.0);
        for side in [-1.0, 1.0] {
            for step in 0..=(self.radii[1] - self.radii[0] + self.cell / 2) / self.cell {
                let distance = side * (self.radii[0] as f32 / cell + step as f32);
                vote(((x + distance * cos) as i32 - 1) as u32, ((y + distance * sin) as i32 - 1) as u32);
            }
        }
    }
}

impl Search for Circles {
    const NAME: &str = "circles";
    const SMOOTH: bool = true;

    fn of(call: &Call<'_>) -> Self {
        let (radii, [_, share, most]) = (call.values[0].span(), call.numbers());
        let cell = (radii[1] as usize).div_ceil(32).max(2);
        let plan = Plan::new(
            extent(call.area).map(|side| side.div_ceil(cell)),
            share * TAU * radii[0] as f32 / 2.0,
            most,
        );
        Self { plan, radii, cell: cell as i32 }
    }

    fn plan(&self) -> Plan {
        self.plan
    }

    fn cast(&self, point: Point, mut vote: impl FnMut(usize)) {
        let [width, height] = self.plan.size;
        self.cast_at(point, NORMALS[point.angle as usize], |x, y| {
            if x < width && y < height {
                vote((y * width + x) as usize);
            }
        });
    }

    /// The numbers are the centre and the radius.
    fn fit<'a>(&self, peak: Peak, points: impl Iterator<Item = &'a Point> + Clone) -> Fit {
        let ([x, y], normals) = (self.centre(peak), &*NORMALS);
        let points = points.filter(|point| {
            (f32::from(point.x) - x).abs().max((f32::from(point.y) - y).abs()) <= self.reach()
        });
        let radius = best_radius(points.clone(), [x, y], self.radii, self.cell).0 as f32;
        let band = BAND.max(self.cell as f32).min(radius / 2.0);
        let ([x, y, radius], _) = refine([x, y, radius], points.clone(), |[x, y, radius], point| {
            let (distance, [dx, dy]) = radial(point, [x, y], radius + band, normals)?;
            (distance >= radius - band).then(|| (distance - radius, [dx / distance, dy / distance, 1.0]))
        });
        let whole = (radius + 0.5) as i32;
        let is_in_range = (self.radii[0] - 1..=self.radii[1] + 1).contains(&whole);
        // A stroke has an edge on either side of its middle.
        let votes =
            if is_in_range { best_radius(points, [x, y], [(whole - 3).max(1), whole + 3], 1).1 } else { 0 };
        Fit { numbers: [x, y, radius, 0.0], votes }
    }

    fn finding(&self, call: &Call<'_>, fits: &[Fit]) -> Finding {
        let [_, share, most] = call.numbers();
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
            let ([x, y, r, _], corner) = (fit.numbers.map(f64::from), call.area.rect);
            json!({ "x": rounded(x + corner.x as f64), "y": rounded(y + corner.y as f64), "r": rounded(r), "votes": fit.votes })
        };
        circles.into_iter().take(most as usize).map(describe).collect()
    }
}

/// Those of `points`, which come row after row, that are within `reach` of the rows from `top` to `bottom`.
fn around(points: &[Point], [top, bottom]: [f32; 2], reach: f32) -> &[Point] {
    let start = points.partition_point(|point| f32::from(point.y) < top - reach - 1.0);
    &points[start..points.partition_point(|point| f32::from(point.y) <= bottom + reach + 1.0)]
}

impl CpuSearch for Circles {
    type Index = ();

    fn sort(_: &[Point], (): &mut ()) {}

    fn vote(&self, points: &[Point], (): &(), cells: &mut [u32]) {
        let ([width, height], normals) = (self.plan.size, &*NORMALS);
        let rows = band_rows(width as usize, height as usize);
        cells.par_chunks_mut(rows * width as usize).enumerate().for_each(|(band, cells)| {
            let (top, height) = ((band * rows) as u32, cells.len() as u32 / width);
            for &point in around(
                points,
                [top, top + height].map(|row| (row as i32 * self.cell) as f32),
                (self.radii[1] + self.cell) as f32,
            ) {
                self.cast_at(point, normals[point.angle as usize], |x, y| {
                    if x < width && y.wrapping_sub(top) < height {
                        cells[((y - top) * width + x) as usize] += 1;
                    }
                });
            }
        });
    }

    fn near<'a>(&self, peak: Peak, points: &'a [Point], (): &'a ()) -> [&'a [Point]; 2] {
        [around(points, [self.centre(peak)[1]; 2], self.reach()), &[]]
    }
}

impl CudaSearch for Circles {
    fn voting(&self, multiprocessors: usize) -> Launch {
        Launch::new([1, 2 * multiprocessors], [32, 32])
    }
}

fn draw(finding: &Finding, area: &Area, bitmap: &mut Bitmap) {
    for [x, y, radius] in items(finding, ["x", "y", "r"]) {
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
