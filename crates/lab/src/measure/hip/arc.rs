//! The search for a rounded piece of a bone's outline.

use std::ops::RangeInclusive;

use itertools::iproduct;

use super::shapes::{Circle, Point, along, direction};
use super::view::View;

/// Which side of an arc the bone is on. Bone is the brighter.
#[derive(Clone, Copy)]
pub(super) enum Bone {
    Inside,
    Outside,
}

impl Bone {
    /// The way to the bone from the point of an arc that faces `outward`.
    pub fn side_of(self, outward: Point) -> Point {
        match self {
            Self::Inside => outward.map(|part| -part),
            Self::Outside => outward,
        }
    }
}

/// Where an arc may lie, in the coordinates of a [`View`].
pub(super) struct Arc {
    /// The place of the arc's middle.
    pub x: RangeInclusive<f32>,
    pub y: RangeInclusive<f32>,
    pub radius: RangeInclusive<f32>,
    /// The part of the circle, in degrees: 0 is medial, 90 down and -90 up.
    pub degrees: RangeInclusive<f32>,
    pub bone: Bone,
    /// The least score at which it counts as found.
    pub needs: f32,
}

#[derive(Clone, Copy)]
pub(super) struct Fit {
    pub circle: Circle,
    /// From 0 to 1.
    pub score: f32,
}

/// An arc is scored in parts, and must have support in each: a straight edge gives it in only one.
const PARTS: usize = 3;
const POINTS_PER_PART: usize = 12;
/// The first search's step, in head radii: about the width of an edge.
const STEP: f32 = 0.06;
/// How often the step is then halved.
const REFINEMENTS: i32 = 5;

/// From one end of `range` to the other, evenly, and at most `step` apart.
pub(super) fn steps(range: &RangeInclusive<f32>, step: f32) -> impl Iterator<Item = f32> + Clone + use<> {
    let (start, length) = (*range.start(), range.end() - range.start());
    let count = (length / step).ceil().max(1.0);
    (0..=count as usize).map(move |index| start + length * index as f32 / count)
}

impl Arc {
    /// The circle that the edges support best, if they support it well enough.
    pub fn find(&self, view: &View) -> Option<Fit> {
        let facing = |share: f32| {
            direction(self.degrees.start() + share * (self.degrees.end() - self.degrees.start()))
        };
        let (middle, points) = (facing(0.5), PARTS * POINTS_PER_PART);
        let normals = Vec::from_iter((0..points).map(|at| facing((at as f32 + 0.5) / points as f32)));
        let circle = |[x, y, radius]: [f32; 3]| Circle { centre: along([x, y], middle, -radius), radius };
        let best_of = |places: &mut dyn Iterator<Item = (f32, f32, f32)>| {
            let scored = places.map(Into::into).map(|at| (at, self.score(view, circle(at), &normals)));
            scored.max_by(|a, b| a.1.total_cmp(&b.1))
        };

        // With its middle held, an arc moves less than its radius does.
        let (x, y, radii) = (steps(&self.x, STEP), steps(&self.y, STEP), steps(&self.radius, 1.5 * STEP));
        let mut best = best_of(&mut iproduct!(x, y, radii))?;
        for step in (1..=REFINEMENTS).map(|halvings| STEP * 0.5_f32.powi(halvings)) {
            let [x, y, radii] = [0, 1, 2].map(|axis| {
                let range = [&self.x, &self.y, &self.radius][axis];
                let near = [-2.0, -1.0, 0.0, 1.0, 2.0].map(|count| best.0[axis] + count * step);
                near.map(|at| at.clamp(*range.start(), *range.end()))
            });
            best = best_of(&mut iproduct!(x, y, radii))?;
        }
        (best.1 >= self.needs).then(|| Fit { circle: circle(best.0), score: best.1 })
    }

    /// The geometric mean of the parts' support.
    fn score(&self, view: &View, circle: Circle, normals: &[Point]) -> f32 {
        let support = |&outward: &Point| {
            view.support(along(circle.centre, outward, circle.radius), self.bone.side_of(outward))
        };
        let mean = |part: &[Point]| part.iter().map(support).sum::<f32>() / POINTS_PER_PART as f32;
        normals.chunks(POINTS_PER_PART).map(mean).product::<f32>().powf(1.0 / PARTS as f32)
    }
}
