//! The circle that fits a femoral head as a whole.
//!
//! A real head is not quite round. The circle with the most votes follows one stretch of its rim or
//! another, and jumps between them as the picture turns. Here an edge that a circle misses by a
//! little still counts, less the square of the miss, so the best circle lies between them.

use std::ops::RangeInclusive;

use itertools::iproduct;

use super::arc::{Bone, steps};
use super::edges::Grey;
use super::shapes::{Circle, Point, along, direction};
use super::view::{SearchWindow, Side, View};

/// The rim, but for the part that runs into the neck, in degrees as for an arc.
const RIM: RangeInclusive<f32> = -190.0..=95.0;
/// The miss at which an edge no longer counts, in head radii.
const SLACK: f32 = 0.13;
/// The rim is sought on spokes this many degrees apart, and at steps of so many head radii on each.
const SPOKES: f32 = 5.0;
const STEP: f32 = 0.01;
/// How far each pass may move the centre and the radius, in head radii.
const PASSES: [f32; 2] = [0.18, 0.04];
/// The steps of a pass in each direction.
const MOVES: f32 = 8.0;

/// The head that is about `disc`.
pub(super) fn fit(grey: Grey, disc: Circle, side: Side) -> Circle {
    let view = &View::new(grey, disc, side, SearchWindow::HEAD);
    let start = Circle { centre: [0.0; 2], radius: 1.0 };
    view.circle_in_picture(PASSES.into_iter().fold(start, |circle, reach| improve(view, circle, reach)))
}

fn improve(view: &View, circle: Circle, reach: f32) -> Circle {
    let spokes = Vec::from_iter(steps(&RIM, SPOKES).map(|degrees| RadialProfile::new(view, circle, degrees)));
    let moves = steps(&(-reach..=reach), reach / MOVES);
    let scored = iproduct!(moves.clone(), moves.clone(), moves).map(|(x, y, growth)| {
        let moved = Circle { centre: along(circle.centre, [x, y], 1.0), radius: circle.radius + growth };
        (moved, spokes.iter().map(|spoke| spoke.score([x, y], growth)).sum::<f32>())
    });
    scored.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(circle, |best| best.0)
}

/// What a rim is worth at each step along a line through a circle's own rim.
struct RadialProfile {
    outward: Point,
    worth: Vec<f32>,
}

impl RadialProfile {
    /// The steps on either side of the circle.
    const HALF: i32 = 35;

    fn new(view: &View, circle: Circle, degrees: f32) -> Self {
        let outward = direction(degrees);
        let offsets = (-Self::HALF..=Self::HALF).map(|count| count as f32 * STEP);
        let edges = Vec::from_iter(offsets.clone().map(|offset| {
            let point = along(circle.centre, outward, circle.radius + offset);
            (offset, view.support(point, Bone::Inside.side_of(outward)))
        }));
        let worth = |rim: f32| {
            let discounted = |&(at, support): &(f32, f32)| support * (1.0 - ((at - rim) / SLACK).powi(2));
            edges.iter().map(discounted).fold(0.0, f32::max)
        };
        Self { outward, worth: offsets.map(worth).collect() }
    }

    /// For the circle once it has shifted and grown a little.
    fn score(&self, shift: Point, growth: f32) -> f32 {
        let offset = growth + shift[0] * self.outward[0] + shift[1] * self.outward[1];
        let nearest = (offset / STEP + Self::HALF as f32 + 0.5) as usize;
        self.worth[nearest.min(self.worth.len() - 1)]
    }
}
