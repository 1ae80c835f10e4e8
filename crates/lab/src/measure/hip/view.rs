//! A hip's own coordinates: the head is the unit circle, x points towards the body's midline, and y
//! down. One description of the anatomy then fits any size and either side.

use super::edges::{Edges, Grey, Preprocessing, agreement};
use super::shapes::{Circle, Point, Segment};

/// The side of the pelvis that a hip is on, as the picture shows it.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Left,
    Right,
}

/// How far a view reaches from the head's centre, in head radii, and what it looks for.
#[derive(Clone, Copy)]
pub(super) struct SearchWindow {
    sideways: f32,
    up: f32,
    pub down: f32,
    detail: Preprocessing,
}

impl SearchWindow {
    pub const HEAD: Self = Self { sideways: 1.5, up: 1.5, down: 1.5, detail: Preprocessing::Sharpened };
    pub const HIP: Self = Self { sideways: 4.5, up: 1.5, down: 4.0, detail: Preprocessing::Plain };
    pub const SHAFT: Self = Self { up: 0.0, down: 6.5, detail: Preprocessing::Sharpened, ..Self::HIP };
}

/// Enough to tell the head's rim from the socket's, about a seventh of a radius away.
const SAMPLES_PER_RADIUS: f32 = 32.0;

/// The edges round a femoral head.
pub(super) struct View {
    edges: Edges,
    head: Circle,
    scope: SearchWindow,
    /// The sign of the way to the midline, in the picture.
    medial: f32,
}

impl View {
    pub fn new(grey: Grey, head: Circle, side: Side, scope: SearchWindow) -> Self {
        let SearchWindow { sideways, up, down, detail } = scope;
        let origin = [head.centre[0] - sideways * head.radius, head.centre[1] - up * head.radius];
        let size = [2.0 * sideways, up + down].map(|radii| (radii * SAMPLES_PER_RADIUS) as usize + 1);
        let edges = Edges::new(grey, origin, head.radius / SAMPLES_PER_RADIUS, size, detail);
        let medial = match side {
            Side::Left => 1.0,
            Side::Right => -1.0,
        };
        Self { edges, head, scope, medial }
    }

    /// The [`agreement`] of the edge at a point.
    pub fn support(&self, [x, y]: Point, bright: Point) -> f32 {
        let from_corner = [self.scope.sideways + self.medial * x, self.scope.up + y];
        let edge = self.edges.at(from_corner.map(|radii| radii * SAMPLES_PER_RADIUS));
        agreement(edge, [self.medial * bright[0], bright[1]])
    }

    fn point_in_picture(&self, [x, y]: Point) -> Point {
        let Circle { centre, radius } = self.head;
        [centre[0] + self.medial * x * radius, centre[1] + y * radius]
    }

    pub fn circle_in_picture(&self, circle: Circle) -> Circle {
        Circle { centre: self.point_in_picture(circle.centre), radius: circle.radius * self.head.radius }
    }

    pub fn segment_in_picture(&self, segment: Segment) -> Segment {
        Segment { from: self.point_in_picture(segment.from), to: self.point_in_picture(segment.to) }
    }
}
