//! The proportions of an adult hip from the front, in the coordinates of a `View`: head radii from
//! the head's centre, with x towards the midline and y down. A radius is about 25 mm.

use super::arc::{Arc, Bone};

/// What makes a dome a femoral head. Gas, markers and other bones lack one or more.
pub(super) const SURROUNDINGS: [Arc; 3] = [SOCKET, LOWER_NECK, UPPER_NECK];

/// The top of the head, which is the truest part of its circle.
pub(super) const DOME: Arc = Arc {
    x: -0.1..=0.1,
    y: -1.08..=-0.92,
    radius: 0.85..=1.25,
    degrees: -150.0..=-30.0,
    bone: Bone::Inside,
    needs: 0.28,
};

/// The socket's dense roof, across the joint space from the head.
const SOCKET: Arc = Arc {
    x: 0.0..=0.3,
    y: -1.3..=-1.03,
    radius: 0.9..=1.5,
    degrees: -115.0..=-50.0,
    bone: Bone::Outside,
    needs: 0.5,
};

/// The hollow under the neck, which is the outer half of Shenton's line.
const LOWER_NECK: Arc = Arc {
    x: -1.05..=0.15,
    y: 1.05..=1.8,
    radius: 0.7..=2.2,
    degrees: -175.0..=-120.0,
    bone: Bone::Outside,
    needs: 0.66,
};

/// The saddle on top of the neck, between the head and the greater trochanter.
const UPPER_NECK: Arc = Arc {
    x: -1.5..=-0.9,
    y: -0.3..=0.5,
    radius: 0.3..=1.1,
    degrees: 20.0..=95.0,
    bone: Bone::Outside,
    needs: 0.55,
};

/// The knob on the femur's inner side, below the neck.
pub(super) const LESSER_TROCHANTER: Arc = Arc {
    x: -1.3..=0.4,
    y: 2.0..=3.4,
    radius: 0.3..=0.65,
    degrees: -50.0..=60.0,
    bone: Bone::Inside,
    needs: 0.54,
};

/// The bottom of the ischium.
pub(super) const ISCHIAL_TUBEROSITY: Arc = Arc {
    x: 1.2..=3.0,
    y: 2.0..=3.5,
    radius: 0.65..=1.4,
    degrees: 60.0..=135.0,
    bone: Bone::Inside,
    needs: 0.42,
};
