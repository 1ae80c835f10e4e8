//! Marching cubes on a whole volume, one cell at a time, with no shared vertices.

use super::cases::CASES;
use super::cell::{Corners, height};
use super::{Placement, Triangle};

pub fn march(values: &[f64], size: [usize; 3], placement: &Placement, level: f64) -> Vec<Triangle> {
    let [width, rows, depth] = size.map(|side| side as i32);
    let value = |x, y, z| {
        let is_within = (0..width).contains(&x) && (0..rows).contains(&y) && (0..depth).contains(&z);
        if is_within { values[((z * rows + y) * width + x) as usize] } else { f64::NAN }
    };
    let mut triangles = Vec::new();
    for (z, y, x) in itertools::iproduct!(-1..depth, -1..rows, -1..width) {
        let corner = |at: i32| height(value(x + (at & 1), y + (at >> 1 & 1), z + (at >> 2)), level);
        let corners = Corners(std::array::from_fn(|at| corner(at as i32)));
        let case = &CASES[corners.classify()];
        let place = |vertex| corners.vertex(case, vertex, [x, y, z], placement);
        triangles.extend(
            case.triangles().iter().map(|&triangle| Triangle(placement.outward(triangle).map(place))),
        );
    }
    triangles
}
