//! Bright domes under a bright roof, which might be femoral heads, from a Hough transform at every scale.

use std::iter::successors;
use std::ops::RangeInclusive;

use itertools::{iproduct, izip};

use super::arc::{Bone, steps};
use super::edges::{Detail, Edges, Grey, agreement};
use super::shapes::{Circle, direction, distance};

/// The picture is reduced until the radius sought is this many samples. No smaller head is found.
const RADIUS: f32 = 20.0;
/// From one radius to the next. The rim then moves by about a sample.
const GROWTH: f32 = 1.06;
/// The head's radius as a share of the picture's shorter side: from a wide pelvis to a close crop.
const SHARES: [f32; 2] = [1.0 / 22.0, 1.0 / 3.5];
/// The two halves of the head's dome, and the socket's roof, in degrees as for an arc. The side of
/// the body is not known yet, so they are symmetric.
const DOME: [RangeInclusive<f32>; 2] = [-180.0..=-93.0, -87.0..=0.0];
const ROOF: RangeInclusive<f32> = -120.0..=-60.0;
/// The roof across a narrow and across a wide joint space, in head radii.
const ROOF_RADII: [f32; 2] = [1.13, 1.22];
/// Degrees between the points of an arc.
const SPACING: f32 = 7.5;
/// How many are worth a closer look.
const KEPT: usize = 12;

/// The best first.
pub(super) fn find(grey: Grey) -> Vec<Circle> {
    let [least, most] = SHARES.map(|share| share * grey.width.min(grey.height) as f32);
    let radii = successors(Some(least.max(RADIUS)), |radius| Some(radius * GROWTH));
    let mut discs =
        Vec::from_iter(radii.take_while(|&radius| radius <= most).flat_map(|radius| peaks(grey, radius)));
    discs.sort_by(|a, b| b.0.total_cmp(&a.0));

    let alike =
        |a: Circle, b: Circle| distance(a.centre, b.centre) + (a.radius - b.radius).abs() < 0.25 * a.radius;
    let mut kept = Vec::new();
    for (_, disc) in discs {
        if kept.len() < KEPT && !kept.iter().any(|&better| alike(better, disc)) {
            kept.push(disc);
        }
    }
    kept
}

/// The discs of one radius that score more than their neighbours, with their scores.
fn peaks(grey: Grey, radius: f32) -> Vec<(f32, Circle)> {
    let step = radius / RADIUS;
    let size @ [width, height] = [grey.width, grey.height].map(|side| (side as f32 / step) as usize);
    let edges = Edges::new(grey, [0.0; 2], step, size, Detail::Sharpened);

    let [left, right] = DOME.map(|degrees| votes(&edges, 1.0, &degrees, Bone::Inside));
    let [near, far] = ROOF_RADII.map(|radius| votes(&edges, radius, &ROOF, Bone::Outside));
    let scores = Vec::from_iter(
        izip!(left, right, near, far).map(|(left, right, near, far)| left * right * near.max(far)),
    );
    let peak = |(y, x): (usize, usize)| {
        let here = scores[y * width + x];
        let beaten = || iproduct!(y - 1..=y + 1, x - 1..=x + 1).any(|(y, x)| scores[y * width + x] > here);
        let centre = [x, y].map(|at| at as f32 * step);
        (here > 0.0 && !beaten()).then_some((here, Circle { centre, radius }))
    };
    iproduct!(1..height - 1, 1..width - 1).filter_map(peak).collect()
}

/// For each sample as its centre, the support for an arc of `radius` head radii. Centres too near
/// the border have none.
fn votes(edges: &Edges, radius: f32, degrees: &RangeInclusive<f32>, bone: Bone) -> Vec<f32> {
    let ([width, height], margin) = (edges.size, (ROOF_RADII[1] * RADIUS).ceil() as usize);
    let mut votes = vec![0.0; width * height];
    for outward in steps(degrees, SPACING).map(direction) {
        let [left, top] = outward.map(|part| (margin as f32 + part * radius * RADIUS).round() as usize);
        let bright = bone.side_of(outward);
        for y in 0..height - 2 * margin {
            let centres = &mut votes[(y + margin) * width + margin..][..width - 2 * margin];
            for (sum, &edge) in centres.iter_mut().zip(&edges.vectors[(y + top) * width + left..]) {
                *sum += agreement(edge, bright);
            }
        }
    }
    votes
}
