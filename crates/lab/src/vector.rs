//! Arithmetic on points and directions.

pub type Vector = [f64; 3];

pub(crate) fn minus(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub fn length(a: Vector) -> f64 {
    dot(a, a).sqrt()
}

/// Zero stays zero.
pub(crate) fn unit(a: Vector) -> Vector {
    let length = length(a).max(f64::MIN_POSITIVE);
    a.map(|part| part / length)
}

/// The volume that three steps span: negative if they are left-handed.
pub fn determinant([a, b, c]: [Vector; 3]) -> f64 {
    dot(a, cross(b, c))
}
