//! The search for the femoral shaft: two nearly upright lines with bone between them.
//!
//! Lengths are in the head radii of a [`View`], and angles in degrees from straight down, towards
//! the midline.

use std::ops::RangeInclusive;

use itertools::iproduct;

use super::arc::steps;
use super::shapes::{Segment, direction};
use super::view::{SearchWindow, View};

/// Where the shaft begins. Higher up, the bone flares towards the trochanters and is not straight.
const TOP: f32 = 3.4;
/// Less of it than this does not fix a direction.
const SHORTEST: f32 = 0.7;
/// Where the outer and the inner edge may be at the top, and how far apart.
const LATERAL: RangeInclusive<f32> = -3.7..=-1.0;
const MEDIAL: RangeInclusive<f32> = -2.3..=0.3;
const WIDTH: RangeInclusive<f32> = 0.9..=1.8;
const TILT: RangeInclusive<f32> = -25.0..=25.0;
/// The angle at which the edges close in on each other towards the knee.
const TAPER: RangeInclusive<f32> = -2.0..=14.0;
/// How far the axis passes from the head's centre: the femoral offset.
const OFFSET: RangeInclusive<f32> = 0.9..=2.3;
/// An edge goes on for as long as its support stays above this, on the whole.
const NEEDS: f32 = 0.4;

/// The search's steps: across an edge, along it, and in its tilt.
const ACROSS: f32 = 0.015;
const ALONG: f32 = 0.05;
const TURN: f32 = 0.5;

/// Each line runs downwards.
#[derive(Clone, Copy, Debug)]
pub struct Shaft {
    pub lateral: Segment,
    pub medial: Segment,
}

impl Shaft {
    /// Midway between the edges.
    pub fn axis(self) -> Segment {
        let middle = |a: [f32; 2], b: [f32; 2]| [0, 1].map(|axis| a[axis].midpoint(b[axis]));
        Segment {
            from: middle(self.lateral.from, self.medial.from),
            to: middle(self.lateral.to, self.medial.to),
        }
    }
}

/// A straight edge that starts at [`TOP`].
#[derive(Clone, Copy)]
struct Edge {
    x: f32,
    tilt: f32,
    bottom: f32,
    /// The support above [`NEEDS`], summed down to the bottom.
    score: f32,
}

impl Edge {
    /// Follows a line down to where its score is highest. `bone` is 1 if the bone is on its medial
    /// side, and -1 if not.
    fn follow(view: &View, x: f32, tilt: f32, bone: f32) -> Self {
        let [cos, sin] = direction(tilt);
        let (mut edge, mut score) = (Self { x, tilt, bottom: TOP, score: 0.0 }, 0.0);
        for y in steps(&(TOP..=SearchWindow::SHAFT.down), ALONG) {
            score += view.support([x + (y - TOP) * sin / cos, y], [bone * cos, -bone * sin]) - NEEDS;
            if score > edge.score {
                (edge.bottom, edge.score) = (y, score);
            }
        }
        edge
    }

    /// All that start within `starts` and are long enough.
    fn all(view: &View, starts: &RangeInclusive<f32>, bone: f32) -> Vec<Self> {
        iproduct!(steps(starts, ACROSS), steps(&TILT, TURN))
            .map(|(x, tilt)| Self::follow(view, x, tilt, bone))
            .filter(|edge| edge.bottom >= TOP + SHORTEST)
            .collect()
    }

    fn down_to(self, y: f32) -> Segment {
        Segment { from: [self.x, TOP], to: [self.x + (y - TOP) * self.tilt.to_radians().tan(), y] }
    }
}

/// The best pair of edges, as far down as both go, in the picture's coordinates.
pub(super) fn find(view: &View) -> Option<Shaft> {
    let (outer, inner) = (Edge::all(view, &LATERAL, 1.0), Edge::all(view, &MEDIAL, -1.0));
    let (lateral, medial) = iproduct!(&outer, &inner)
        .filter(|(outer, inner)| {
            let offset = || {
                let [cos, sin] = direction(outer.tilt.midpoint(inner.tilt));
                TOP * sin - outer.x.midpoint(inner.x) * cos
            };
            WIDTH.contains(&(inner.x - outer.x))
                && TAPER.contains(&(outer.tilt - inner.tilt))
                && OFFSET.contains(&offset())
        })
        .max_by(|a, b| (a.0.score + a.1.score).total_cmp(&(b.0.score + b.1.score)))?;
    let line = |edge: &Edge| view.segment_in_picture(edge.down_to(lateral.bottom.min(medial.bottom)));
    Some(Shaft { lateral: line(lateral), medial: line(medial) })
}
