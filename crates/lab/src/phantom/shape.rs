//! Ellipsoids in whole numbers, so that every device and every machine draws the same ones.

use bytemuck::{Pod, Zeroable};

use crate::vector::Vector;

/// Places are in quarters of a micrometre, which puts the centre of a 12.5 µm voxel on a whole number.
pub(super) const UNITS_PER_MM: f64 = 4000.0;
/// A coefficient of 1. Across the largest breast, values then stay below 2⁶⁰.
const ONE: f64 = 16384.0;

/// What a voxel holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Label {
    Air,
    Skin,
    Adipose,
    Fibroglandular,
    Ligament,
    Mass,
    Cyst,
}

impl Label {
    pub const COUNT: usize = 7;
    pub const NAMES: [&str; Self::COUNT] =
        ["air", "skin", "adipose", "fibroglandular", "ligament", "mass", "cyst"];
}

/// A difference of squared millimetres, in the units of a shape's values.
pub(super) fn value_of(square_mm: f64) -> i64 {
    (square_mm * UNITS_PER_MM * UNITS_PER_MM * ONE) as i64
}

/// The quadratic `dᵀAd + offset`, where `d` is a place less the centre. Mirrors `Shape` in
/// `kernels/phantom.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Shape {
    /// A's xx, yy, zz, xy, xz and yz.
    form: [i32; 6],
    centre: [i32; 3],
    pub label: u32,
    offset: i64,
}

impl Shape {
    /// The sum of the squares of `d`'s products with `rows`, less the square of `radius`.
    pub fn new(label: Label, centre: Vector, rows: [Vector; 3], radius: f64) -> Self {
        let entry = |(i, j): (usize, usize)| rows.iter().map(|row| row[i] * row[j]).sum::<f64>();
        Self {
            form: [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)].map(|at| (ONE * entry(at)).round() as i32),
            centre: centre.map(|mm| (mm * UNITS_PER_MM).round() as i32),
            label: label as u32,
            offset: -value_of(radius * radius),
        }
    }

    /// Negative outside the ellipsoid, instead of inside.
    pub fn inverted(self) -> Self {
        Self { form: self.form.map(|entry| -entry), offset: -self.offset, ..self }
    }

    #[inline(always)]
    pub fn at(&self, place: [i32; 3]) -> Expansion {
        let [x, y, z] = [0, 1, 2].map(|axis| i64::from(place[axis] - self.centre[axis]));
        let [xx, yy, zz, xy, xz, yz] = self.form.map(i64::from);
        let slope = [xx * x + xy * y + xz * z, xy * x + yy * y + yz * z, xz * x + yz * y + zz * z];
        Expansion { value: slope[0] * x + slope[1] * y + slope[2] * z + self.offset, slope, form: self.form }
    }
}

/// A quadratic as seen from one place: a step `e` away, it is `value + 2 slope·e + eᵀAe`.
#[derive(Clone, Copy)]
pub(super) struct Expansion {
    pub value: i64,
    slope: [i64; 3],
    form: [i32; 6],
}

impl Expansion {
    /// Bounding a difference as one quadratic is far tighter than bounding its two terms.
    #[inline(always)]
    pub fn less(&self, other: &Self) -> Self {
        Self {
            value: self.value - other.value,
            slope: std::array::from_fn(|at| self.slope[at] - other.slope[at]),
            form: std::array::from_fn(|at| self.form[at] - other.form[at]),
        }
    }

    /// No value within `reach` along each axis is below the first of these, or above the second.
    #[inline(always)]
    pub fn bounds(&self, reach: i32) -> (i64, i64) {
        let [xx, yy, zz, xy, xz, yz] = self.form.map(i32::abs);
        let (reach, bend) = (i64::from(reach), i64::from(xx + yy + zz + 2 * (xy + xz + yz)));
        let slack = reach * (2 * self.slope.iter().map(|slope| slope.abs()).sum::<i64>() + reach * bend);
        (self.value - slack, self.value + slack)
    }
}
