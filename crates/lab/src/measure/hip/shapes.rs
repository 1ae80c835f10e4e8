//! Circles and lines. Whole coordinates are the centres of pixels, and y points down.

pub(crate) type Point = [f32; 2];

pub(super) fn distance(a: Point, b: Point) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// The unit vector at `degrees` from the x axis, towards the y axis.
pub(super) fn direction(degrees: f32) -> Point {
    let (sin, cos) = degrees.to_radians().sin_cos();
    [cos, sin]
}

/// The point that is `length` times `vector` away from `from`.
pub(super) fn along(from: Point, vector: Point, length: f32) -> Point {
    [from[0] + length * vector[0], from[1] + length * vector[1]]
}

#[derive(Clone, Copy, Debug)]
pub struct Circle {
    pub centre: Point,
    pub radius: f32,
}

/// The part of a line between two distinct points.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub from: Point,
    pub to: Point,
}

impl Segment {
    /// The line as `x cos θ + y sin θ = ρ`: ρ, and θ in degrees from -90 to 90, so that neither
    /// jumps as a line passes through upright.
    pub fn normal_form(self) -> (f32, f32) {
        let theta = ((self.from[0] - self.to[0]) / (self.to[1] - self.from[1])).atan().to_degrees();
        let [cos, sin] = direction(theta);
        (self.from[0] * cos + self.from[1] * sin, theta)
    }
}
