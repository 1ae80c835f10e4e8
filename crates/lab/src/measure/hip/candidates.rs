//! Places that might be femoral heads, from a Hough transform of a rough joint at every scale.

use std::iter::successors;
use std::ops::RangeInclusive;

use itertools::izip;

use super::arc::{Bone, steps};
use super::edges::{Edges, Grey, Preprocessing, agreement};
use super::shapes::{Circle, Point, along, direction, distance};

/// The picture is reduced until the radius sought is this many samples. No smaller head is sought.
const RADIUS: f32 = 20.0;
/// From one radius to the next.
const GROWTH: f32 = 1.08;
/// The head's radius as a share of the picture's shorter side: from a wide pelvis to a close crop.
/// The largest still leaves more samples across than any part lies from the head's centre.
const SHARES: [f32; 2] = [1.0 / 22.0, 1.0 / 3.5];
/// Degrees between the points of an arc.
const SPACING: f32 = 7.5;
/// How many are worth a closer look.
const KEPT: usize = 12;

/// An arc of the rough joint, in head radii from the head's centre.
struct JointArc {
    centre: Point,
    radius: f32,
    degrees: RangeInclusive<f32>,
    bone: Bone,
    /// How many samples it may be out of place, since no two hips are alike.
    play: usize,
}

const DOME_HALVES: [JointArc; 2] = [
    JointArc { centre: [0.0; 2], radius: 1.0, degrees: -180.0..=-93.0, bone: Bone::Inside, play: 1 },
    JointArc { centre: [0.0; 2], radius: 1.0, degrees: -87.0..=0.0, bone: Bone::Inside, play: 1 },
];
const ROOF: JointArc =
    JointArc { centre: [0.0; 2], radius: 1.16, degrees: -120.0..=-60.0, bone: Bone::Outside, play: 2 };
/// The underside of the neck, for a hip on the left and on the right.
const NECKS: [JointArc; 2] = [
    JointArc { centre: [0.8, 2.2], radius: 1.45, degrees: -170.0..=-125.0, bone: Bone::Outside, play: 5 },
    JointArc { centre: [-0.8, 2.2], radius: 1.45, degrees: -55.0..=-10.0, bone: Bone::Outside, play: 5 },
];

/// The best first.
pub(super) fn find(grey: Grey) -> Vec<Circle> {
    let [least, most] = SHARES.map(|share| share * grey.width.min(grey.height) as f32);
    let radii = successors(Some(least.max(RADIUS)), |radius| Some(radius * GROWTH));
    let mut discs =
        Vec::from_iter(radii.take_while(|&radius| radius <= most).flat_map(|radius| peaks(grey, radius)));
    discs.sort_by(|a, b| b.0.total_cmp(&a.0));

    // The fit of the head would bring two such together.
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

/// The heads of one radius that no neighbour beats, with their scores.
fn peaks(grey: Grey, radius: f32) -> Vec<(f32, Circle)> {
    let step = radius / RADIUS;
    let size @ [width, _] = [grey.width, grey.height].map(|side| (side as f32 / step) as usize);
    let edges = Edges::new(grey, [0.0; 2], step, size, Preprocessing::Sharpened);

    let [left, right] = DOME_HALVES.map(|half| half.votes(&edges));
    let [one_neck, other_neck] = NECKS.map(|neck| neck.votes(&edges));
    let scores = Vec::from_iter(
        izip!(left, right, ROOF.votes(&edges), one_neck, other_neck)
            .map(|(left, right, roof, one, other)| left * right * roof * one.max(other)),
    );
    let best_near = spread(scores.clone(), width, 2);
    let peaks = izip!(0.., scores, best_near).filter(|&(_, score, best)| score > 0.0 && score == best);
    let disc = |at: usize| Circle { centre: [at % width, at / width].map(|at| at as f32 * step), radius };
    peaks.map(|(at, score, _)| (score, disc(at))).collect()
}

impl JointArc {
    /// Its support, for each sample as the head's centre.
    fn votes(&self, edges: &Edges) -> Vec<f32> {
        let [width, height] = edges.size;
        let mut votes = vec![0.0; width * height];
        for outward in steps(&self.degrees, SPACING).map(direction) {
            let bright = self.bone.side_of(outward);
            let offset = along(self.centre, outward, self.radius).map(|at| (at * RADIUS).round() as isize);
            // The first centre whose point is in the picture, and that point.
            let [[x, y], [edge_x, edge_y]] = [-1, 1].map(|sign| offset.map(|at| (sign * at).max(0) as usize));
            let centres = votes.chunks_mut(width).skip(y);
            for (sums, row) in centres.zip(edges.vectors.chunks(width).skip(edge_y)) {
                for (sum, &edge) in sums[x..].iter_mut().zip(&row[edge_x..]) {
                    *sum += agreement(edge, bright);
                }
            }
        }
        spread(votes, width, self.play)
    }
}

/// The greatest value within `reach` samples of each, across and down.
fn spread(mut values: Vec<f32>, width: usize, reach: usize) -> Vec<f32> {
    let raise = |values: &mut [f32], others: &[f32]| {
        values.iter_mut().zip(others).for_each(|(value, other)| *value = value.max(*other));
    };
    // Down, the neighbours are a row apart in the whole; across, a sample apart in each row.
    for (apart, length) in [(width, values.len()), (1, width)] {
        let before = values.clone();
        for (run, before) in values.chunks_mut(length).zip(before.chunks(length)) {
            for shift in (1..=reach).map(|count| count * apart) {
                raise(run, &before[shift..]);
                raise(&mut run[shift..], before);
            }
        }
    }
    values
}
