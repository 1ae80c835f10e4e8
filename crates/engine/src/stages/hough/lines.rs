//! The Hough transform for straight lines.

use std::ops::RangeInclusive;

use fearless_simd::Level;
use rayon::prelude::*;

use super::cpu::CpuSearch;
use super::cuda::CudaSearch;
use super::{BAND, COST, Fit, GATE, NORMALS, Peak, Plan, Search, cpu, cuda, extent, plot, reference, refine};
use crate::device::cuda::Launch;
use crate::frame::Bitmap;
use crate::ops::edges::Point;
use crate::scene::Area;
use crate::stage::{Draw, Finding, Line, Needs, Param, Role, Slices, Stage, StageArgs, params, rounded};

params! {
    /// Finds straight lines among the edges.
    Lines {
        /// The range of the line normal's angle in degrees: -15..15 finds near-vertical lines. A narrow
        /// range is faster.
        angles: RangeInclusive<i32> = Param::span(-360.0..=360.0, [0, 179]),
        /// The fewest edge pixels that make a line.
        votes: u32 = Param::whole(1.0..=30_000.0, 60.0),
        /// The most to report, the strongest first.
        max: u32 = Param::whole(1.0..=200.0, 10.0),
        /// Draws the results over the image (overlay), as white on black (mask), or not at all (none).
        draw: Draw = Param::DRAW,
    }
}

pub(crate) static STAGE: Stage = Stage {
    name: "lines",
    help: Lines::HELP,
    params: Lines::PARAMS,
    role: Role::ShapeDetector { draw, nothing: || Finding::Lines(Vec::new()) },
    slices: Slices::Apart,
    needs: |_| Needs::new(COST, 2),
    reference: reference::<LineSearch>,
    trials: &[
        ":votes=20",
        ":angles=-15..15:votes=5:max=3:draw=mask",
        ":angles=90:votes=1:max=200",
        ":angles=-360..360:draw=none",
    ],
    cpu: || Box::new(cpu::Hough::<LineSearch>::new()),
    cuda: |gpu| Ok(Box::new(cuda::Hough::<LineSearch>::new(gpu)?)),
};

// These mirror `kernels/hough.cu`.
/// Places along a line are in units of this many pixels, so that its tilt is about as large as its offset.
const ALONG: f32 = 1024.0;
/// Distances that one block of a GPU's threads counts.
const BLOCK_BINS: usize = 8192;

/// The accumulator has a row for each degree, and a column for each pixel of distance from the centre.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct LineSearch {
    plan: Plan,
    first_angle: u32,
    centre: [f32; 2],
    /// The column of the lines through the centre.
    middle: f32,
}

impl LineSearch {
    fn angle(&self, row: u32) -> u32 {
        (self.first_angle + row) % 180
    }

    /// Along the normal, and along the line.
    #[inline(always)]
    fn project(&self, point: Point, [cos, sin]: [f32; 2]) -> [f32; 2] {
        let (x, y) = (f32::from(point.x) - self.centre[0], f32::from(point.y) - self.centre[1]);
        [x * cos + y * sin, y * cos - x * sin]
    }

    #[inline(always)]
    fn column(&self, point: Point, normal: [f32; 2]) -> usize {
        (self.project(point, normal)[0] + (self.middle + 0.5)) as u32 as usize
    }
}

#[inline(always)]
fn agrees(point: Point, angle: u32) -> bool {
    !(GATE + 1..180 - GATE).contains(&point.angle.abs_diff(angle))
}

impl Search for LineSearch {
    const NAME: &str = "lines";
    const SMOOTH: bool = false;

    fn of(args: &StageArgs<'_>) -> Self {
        let Lines { angles, votes, max, .. } = args.params();
        let (first, last) = angles.into_inner();
        let centre = extent(args.area).map(|side| (side / 2) as f32);
        let middle = centre[0].hypot(centre[1]).ceil() + 1.0;
        let plan =
            Plan::new([2 * middle as usize + 1, (last - first + 1).min(180) as usize], votes as f32, max);
        Self { plan, first_angle: first.rem_euclid(180) as u32, centre, middle }
    }

    fn plan(&self) -> Plan {
        self.plan
    }

    fn cast(&self, point: Point, mut vote: impl FnMut(usize)) {
        for row in (0..self.plan.size[1]).filter(|&row| agrees(point, self.angle(row))) {
            vote((row * self.plan.size[0]) as usize + self.column(point, NORMALS[self.angle(row) as usize]));
        }
    }

    /// The numbers are the offset, the tilt, the peak's angle, and the pixels' mean place along the line.
    fn fit<'a>(&self, peak: Peak, points: impl Iterator<Item = &'a Point> + Clone) -> Fit {
        let [column, row] = peak.place(self.plan);
        let (angle, normal) = (self.angle(row), NORMALS[self.angle(row) as usize]);
        let ([offset, tilt, _], along) =
            refine([column as f32 - self.middle, 0.0, 0.0], points, |[offset, tilt, _], point| {
                let [across, along] = self.project(point, normal);
                let residual = across - offset - tilt * (along / ALONG);
                (residual.abs() <= BAND && agrees(point, angle))
                    .then_some((residual, [1.0, along / ALONG, 0.0]))
            });
        Fit { numbers: [offset, tilt, angle as f32, along], votes: peak.votes() }
    }

    fn finding(&self, args: &StageArgs<'_>, fits: &[Fit]) -> Finding {
        /// Lines that cross at less than this many degrees are one.
        const SAME: f64 = 5.0;
        let apart = |a: f64, b: f64| 90.0 - ((a - b).rem_euclid(180.0) - 90.0).abs();
        let rho = |[x, y]: [f64; 2], theta: f64| x * theta.to_radians().cos() + y * theta.to_radians().sin();
        let half_span = f64::from(self.plan.size[1]) / 2.0;
        let mut lines: Vec<(f64, f64, u32)> = Vec::new();
        for fit in fits.iter().filter(|fit| fit.votes > 0) {
            let [offset, tilt, angle, along] = fit.numbers.map(f64::from);
            let ((sin, cos), across, along) =
                (angle.to_radians().sin_cos(), offset + tilt * along, along * f64::from(ALONG));
            let x = args.area.rect.x as f64 + f64::from(self.centre[0]) + across * cos - along * sin;
            let y = args.area.rect.y as f64 + f64::from(self.centre[1]) + across * sin + along * cos;
            // An upright line stays near 0, and does not jump to 180 and back.
            let theta = rounded(
                (angle - (tilt / f64::from(ALONG)).atan().to_degrees() + 0.5).rem_euclid(180.0) - 0.5,
            );
            let is_known = |line: &(f64, f64, u32)| {
                apart(line.1, theta) < SAME && (rho([x, y], line.1) - line.0).abs() < BAND.into()
            };
            if apart(theta, f64::from(self.first_angle) + half_span - 0.5) <= half_span
                && !lines.iter().any(is_known)
            {
                lines.push((rounded(rho([x, y], theta)), theta, fit.votes));
            }
        }
        let best = lines.into_iter().take(args.params::<Lines>().max as usize);
        Finding::Lines(best.map(|(rho, theta, votes)| Line { rho, theta, votes }).collect())
    }
}

/// The pixels in order of their angles, and where each angle's start.
pub(super) struct ByAngle(Vec<Point>, [usize; 181]);

impl Default for ByAngle {
    fn default() -> Self {
        Self(Vec::new(), [0; 181])
    }
}

impl ByAngle {
    /// Those that agree with `angle`. The second run is for the part that wraps round.
    fn agreeing(&self, angle: u32) -> [&[Point]; 2] {
        let [from, to] = [angle + 180 - GATE, angle + GATE + 1].map(|angle| angle as usize % 180);
        if from < to {
            [&self.0[self.1[from]..self.1[to]], &[]]
        } else {
            [&self.0[self.1[from]..], &self.0[..self.1[to]]]
        }
    }
}

impl CpuSearch for LineSearch {
    type Index = ByAngle;

    fn sort(points: &[Point], ByAngle(sorted, starts): &mut ByAngle) {
        starts.fill(0);
        points.iter().for_each(|point| starts[point.angle as usize] += 1);
        (1..starts.len()).for_each(|angle| starts[angle] += starts[angle - 1]);
        sorted.resize(points.len(), Point::default());
        for &point in points {
            starts[point.angle as usize] -= 1;
            sorted[starts[point.angle as usize]] = point;
        }
    }

    fn vote(&self, _: Level, _: &[Point], index: &ByAngle, cells: &mut [u32]) {
        cells.par_chunks_mut(self.plan.size[0] as usize).enumerate().for_each(|(row, cells)| {
            let (angle, normal) = (self.angle(row as u32), NORMALS[self.angle(row as u32) as usize]);
            index
                .agreeing(angle)
                .into_iter()
                .flatten()
                .for_each(|&point| cells[self.column(point, normal)] += 1);
        });
    }

    fn near<'a>(&self, peak: Peak, _: &'a [Point], index: &'a ByAngle) -> [&'a [Point]; 2] {
        index.agreeing(self.angle(peak.place(self.plan)[1]))
    }
}

impl CudaSearch for LineSearch {
    fn voting(&self, _: usize) -> Launch {
        let [columns, rows] = self.plan.size.map(|side| side as usize);
        Launch::new([columns.div_ceil(BLOCK_BINS), rows], [1024, 1])
    }
}

fn draw(finding: &Finding, area: &Area, bitmap: &mut Bitmap) {
    let Finding::Lines(lines) = finding else { return };
    let [width, height] = extent(area);
    for &Line { rho, theta, .. } in lines {
        let (sin, cos) = theta.to_radians().sin_cos();
        if sin.abs() > cos.abs() {
            (area.rect.x..area.rect.x + width)
                .for_each(|x| plot(area, bitmap, x as f64, rho / sin - x as f64 * (cos / sin)));
        } else {
            (area.rect.y..area.rect.y + height)
                .for_each(|y| plot(area, bitmap, rho / cos - y as f64 * (sin / cos), y as f64));
        }
    }
}
