//! A seeded breast, as a list of ellipsoids.
//!
//! Places are millimetres from a corner of the box around it: x to the patient's right, y forward
//! from the chest wall, and z to the head. Only operations that IEEE 754 rounds exactly are used,
//! and `libm`'s own cube root, so a seed means the same on any machine.

use std::f64::consts::PI;
use std::ops::RangeInclusive;

use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use super::shape::{Label, Shape, value_of};
use crate::vector::{Vector, cross, dot, length, minus};

const SKIN_MM: f64 = 1.5;
const LIGAMENT_MM: f64 = 0.5;
/// The least distance between the centres of two compartments, outside the core and in it.
const SPACING_MM: [f64; 2] = [9.5, 7.0];
/// How far the breast drops for each millimetre forward.
const SAG: f64 = 0.3;
const MARGIN_MM: f64 = 1.0;

/// What an [`Anatomy`] is generated from.
#[derive(Clone, Copy)]
pub struct AnatomyParams {
    pub volume_ml: f64,
    pub lesions: u32,
    pub seed: u64,
}

impl AnatomyParams {
    pub const VOLUMES_ML: RangeInclusive<f64> = 20.0..=3000.0;
    pub const USUAL_ML: f64 = 450.0;
    pub const MOST_LESIONS: u32 = 8;

    /// What a probe looks at unless it is given something else: a mass and a cyst in a usual breast.
    pub fn for_scanning(seed: u64) -> Self {
        Self { volume_ml: Self::USUAL_ML, lesions: 2, seed }
    }
}

/// A place has the label of the first solid that is not positive there. Failing that, it has the
/// label of the compartment that is least there, unless another is within `ligament` of it.
pub struct Anatomy {
    /// The solids, and then the compartments.
    pub(super) shapes: Vec<Shape>,
    pub(super) solids: usize,
    pub(super) ligament: i64,
    /// Of the box, in millimetres.
    pub(super) extent: Vector,
}

impl Anatomy {
    /// The parameters must be within their limits.
    pub fn new(params: AnatomyParams) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(params.seed);
        let outline = Outline::new(params.volume_ml, &mut random);
        // Drawn first, so that asking for lesions changes nothing else.
        let compartments = compartments(&outline, &mut random);
        let mut shapes = vec![
            Shape::new(Label::Skin, outline.nipple(), AXES, outline.nipple_radius()),
            outline.beyond(Label::Air, 0.0),
            outline.beyond(Label::Skin, SKIN_MM),
        ];
        shapes.extend(lesions(&outline, params.lesions, &mut random));
        let solids = shapes.len();
        shapes.extend(compartments);
        // Two compartments' values part by twice the distance of their centres for each millimetre.
        Self { shapes, solids, ligament: value_of(LIGAMENT_MM * SPACING_MM[0]), extent: outline.extent() }
    }

    /// The definition, and the plain reference for the octree.
    pub(super) fn label_at(&self, place: [i32; 3]) -> u8 {
        self.label_among(place, 0..self.shapes.len()) as u8
    }

    /// As [`Anatomy::label_at`], given all the shapes that matter there, in order.
    #[inline(always)]
    pub(super) fn label_among(&self, place: [i32; 3], indices: impl Iterator<Item = usize>) -> u32 {
        let (mut least, mut second, mut label) = (i64::MAX, i64::MAX, Label::Air as u32);
        for index in indices {
            let shape = &self.shapes[index];
            let value = shape.at(place).value;
            if index >= self.solids {
                second = second.min(least.max(value));
                (least, label) = if value < least { (value, shape.label) } else { (least, label) };
            } else if value <= 0 {
                return shape.label;
            }
        }
        if second - least > self.ligament { label } else { Label::Ligament as u32 }
    }
}

/// Half an ellipsoid on the chest wall, sheared downwards, which leaves its volume as it was.
struct Outline {
    radii: Vector,
    centre: Vector,
}

impl Outline {
    fn new(volume_ml: f64, random: &mut ChaCha8Rng) -> Self {
        let [a, b, c] = [1.1, 0.95, 1.0].map(|share| share * random.random_range(0.95..1.05));
        let scale = libm::cbrt(1000.0 * volume_ml / (2.0 / 3.0 * PI * a * b * c));
        let radii = times([a, b, c], scale);
        let lowest = length([radii[2], SAG * radii[1], 0.0]);
        Self { radii, centre: [radii[0] + MARGIN_MM, 0.0, lowest + MARGIN_MM] }
    }

    fn extent(&self) -> Vector {
        let [a, b, c] = self.radii;
        plus(self.centre, [a, b + self.nipple_radius(), c].map(|reach| reach + MARGIN_MM))
    }

    /// The place that a point of the unit ball's front half stands for.
    fn place(&self, [x, y, z]: Vector) -> Vector {
        let [a, b, c] = self.radii;
        plus(self.centre, [a * x, b * y, c * z - SAG * b * y])
    }

    fn nipple(&self) -> Vector {
        self.place([0.0, 0.99, 0.0])
    }

    fn nipple_radius(&self) -> f64 {
        0.07 * self.radii[1]
    }

    /// All that is less than `depth` under the surface.
    fn beyond(&self, label: Label, depth: f64) -> Shape {
        let [a, b, c] = self.radii.map(|radius| radius - depth);
        let rows = [[1.0, 0.0, 0.0], [0.0, a / b, 0.0], [0.0, SAG * a / c, a / c]];
        Shape::new(label, self.centre, rows, a).inverted()
    }
}

/// Throws darts, and keeps those that land clear of the others. Each compartment points roughly at
/// the nipple, and those of the core are smaller and mostly fibroglandular.
fn compartments(outline: &Outline, random: &mut ChaCha8Rng) -> Vec<Shape> {
    const DARTS_PER_MM3: f64 = 0.02;
    let darts = (DARTS_PER_MM3 * outline.radii.iter().product::<f64>()) as usize;
    let (mut centres, mut shapes) = (Vec::<Vector>::new(), Vec::new());
    for _ in 0..darts {
        let [x, y, z] = in_ball(random);
        let (centre, y) = (outline.place([x, y.abs(), z]), y.abs());
        let in_core =
            length([x / 0.62, (y - 0.42) / 0.36, z / 0.62]) < 1.0 || y > 0.5 && x * x + z * z < 0.03;
        let along = plus(unit(minus(outline.nipple(), centre)), times(in_ball(random), 0.4));
        let stretch = [0.55..0.75, 1.05..1.3, 1.05..1.3].map(|range| random.random_range(range));
        let rows = frame(along, stretch, random);
        let apart = |other: &Vector| length(rows.map(|row| dot(row, minus(*other, centre))));
        if centres.iter().all(|other| apart(other) > SPACING_MM[usize::from(in_core)]) {
            let is_dense = in_core && random.random_bool(0.8);
            let label = if is_dense { Label::Fibroglandular } else { Label::Adipose };
            centres.push(centre);
            shapes.push(Shape::new(label, centre, rows, 0.0));
        }
    }
    shapes
}

/// Masses of three lobes and round cysts, in turn. They start near the middle slice, where a probe
/// and a preview meet them, and spread as that fills up.
fn lesions(outline: &Outline, count: u32, random: &mut ChaCha8Rng) -> Vec<Shape> {
    let (mut taken, mut shapes) = (Vec::<(Vector, f64)>::new(), Vec::new());
    for index in 0..count {
        let radius = outline.radii[1].min(60.0) * random.random_range(0.06..0.085);
        let darts = (0..200).map(|attempt| {
            let ([x, y, z], spread) = (in_ball(random), f64::from(attempt) / 200.0);
            let y = 0.62 - 0.2 * spread + (0.1 + 0.2 * spread) * y;
            let [x, y, _] = outline.place([(0.3 + 0.2 * spread) * x, y, 0.0]);
            [x, y, outline.extent()[2] / 2.0 + spread * (0.5 * z - 0.15) * outline.radii[2]]
        });
        let is_clear = |at: Vector| taken.iter().all(|it| length(minus(it.0, at)) > 1.6 * (it.1 + radius));
        let centre = itertools::Itertools::find_or_last(darts, |&at| is_clear(at)).unwrap_or_default();
        taken.push((centre, radius));
        let (label, lobes, scatter) =
            if index % 2 == 0 { (Label::Mass, 3, 0.7) } else { (Label::Cyst, 1, 0.0) };
        for _ in 0..lobes {
            let lobe = plus(centre, times(in_ball(random), scatter * radius));
            let along = plus(AXES[0], times(in_ball(random), 0.5));
            shapes.push(Shape::new(label, lobe, frame(along, [0.85, 1.1, 1.1], random), radius));
        }
    }
    shapes
}

const AXES: [Vector; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// Three vectors of these lengths at right angles, the first of them `along`.
fn frame(along: Vector, lengths: Vector, random: &mut ChaCha8Rng) -> [Vector; 3] {
    let first = unit(along);
    let second = unit(cross(first, in_ball(random)));
    [times(first, lengths[0]), times(second, lengths[1]), times(cross(first, second), lengths[2])]
}

fn in_ball(random: &mut ChaCha8Rng) -> Vector {
    loop {
        let point = [(); 3].map(|()| random.random_range(-1.0..1.0));
        if length(point) < 1.0 {
            return point;
        }
    }
}

fn plus(a: Vector, b: Vector) -> Vector {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

fn times(a: Vector, factor: f64) -> Vector {
    a.map(|part| part * factor)
}

/// It multiplies where `vector::unit` divides, and a seed's breast depends on that rounding.
fn unit(a: Vector) -> Vector {
    times(a, 1.0 / length(a))
}
