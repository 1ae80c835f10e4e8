//! A shaded picture of a mesh from three sides, drawn a triangle at a time.

use image::{Rgb, RgbImage};

use super::Triangle;
use crate::vector::{Vector, cross, dot, minus, unit};

/// Of one view, in pixels.
const SIDE: usize = 384;
/// Samples across a pixel. Triangles are often smaller than one.
const FINE: usize = 2;
const SAMPLES: usize = SIDE * FINE;

/// The directions to the viewer and up the picture, towards the patient's left, back and head:
/// from the front, from the left, and from above.
const VIEWS: [[Vector; 2]; 3] = [
    [[0.0, -1.0, 0.0], [0.0, 0.0, 1.0]],
    [[1.0, 0.0, 0.0], [0.0, 0.0, 1.0]],
    [[0.0, 0.0, 1.0], [0.0, -1.0, 0.0]],
];
/// From over the viewer's left shoulder, on a view's axes.
const LIGHT: Vector = [-0.36, -0.48, 0.8];
const BACKGROUND: Vector = [24.0, 26.0, 32.0];
const SURFACE: Vector = [255.0, 236.0, 212.0];

struct View {
    /// Across, down, and towards the viewer.
    axes: [Vector; 3],
    nearness: Vec<f32>,
    /// 0 where there is no surface.
    shades: Vec<u8>,
}

pub struct Preview {
    centre: Vector,
    /// Samples to a millimetre.
    scale: f64,
    views: [View; 3],
}

impl Preview {
    /// For a mesh within `bounds`. `signs` turn its coordinates to the patient's left, back and head.
    pub fn new(bounds: [[f32; 3]; 2], signs: Vector) -> Self {
        let [low, high] = bounds.map(|corner| corner.map(f64::from));
        let view = |directions: [Vector; 2]| {
            let [toward, up] = directions.map(|direction| [0, 1, 2].map(|at| direction[at] * signs[at]));
            View {
                axes: [cross(up, toward), up.map(|part| -part), toward],
                nearness: vec![f32::MIN; SAMPLES * SAMPLES],
                shades: vec![0; SAMPLES * SAMPLES],
            }
        };
        Self {
            centre: [0, 1, 2].map(|at| low[at].midpoint(high[at])),
            scale: 0.92 * SAMPLES as f64 / minus(high, low).into_iter().fold(0.0, f64::max),
            views: VIEWS.map(view),
        }
    }

    pub fn draw(&mut self, triangle: Triangle) {
        let (corners, normal) = (triangle.corners().map(|at| minus(at, self.centre)), triangle.normal());
        // Only outer sides are drawn, so a mesh that was inside out would look it.
        for view in self.views.iter_mut().filter(|view| dot(normal, view.axes[2]) > 0.0) {
            let lit = dot(view.axes.map(|axis| dot(axis, normal)), unit(LIGHT)).max(0.0);
            let project =
                |corner| view.axes.map(|axis| dot(axis, corner) * self.scale + SAMPLES as f64 / 2.0);
            view.fill(corners.map(project), (50.0 + 205.0 * lit) as u8);
        }
    }

    pub fn picture(&self) -> RgbImage {
        RgbImage::from_fn((SIDE * VIEWS.len()) as u32, SIDE as u32, |x, y| {
            let (view, left, top) =
                (&self.views[x as usize / SIDE], x as usize % SIDE * FINE, y as usize * FINE);
            Rgb([0, 1, 2].map(|channel| {
                let sample = |at| match view.shades[(top + at / FINE) * SAMPLES + left + at % FINE] {
                    0 => BACKGROUND[channel],
                    shade => SURFACE[channel] * f64::from(shade) / 255.0,
                };
                ((0..FINE * FINE).map(sample).sum::<f64>() / (FINE * FINE) as f64) as u8
            }))
        })
    }
}

impl View {
    fn fill(&mut self, corners: [Vector; 3], shade: u8) {
        let [a, b, c] = corners;
        let span = |at: usize| {
            let (low, high) = (a[at].min(b[at]).min(c[at]), a[at].max(b[at]).max(c[at]));
            low.ceil() as usize..SAMPLES.min(high as usize + 1)
        };
        for (y, x) in itertools::iproduct!(span(1), span(0)) {
            let [a, b, c] = corners.map(|corner| minus(corner, [x as f64, y as f64, 0.0]));
            // Two triangles get exactly opposite weights for the edge that they share, so no sample
            // falls between them.
            let weights = [cross(c, b)[2], cross(a, c)[2], cross(b, a)[2]];
            let nearness = (dot(weights, [a[2], b[2], c[2]]) / weights.iter().sum::<f64>()) as f32;
            let at = y * SAMPLES + x;
            if weights.iter().all(|&weight| weight >= 0.0) && nearness > self.nearness[at] {
                (self.nearness[at], self.shades[at]) = (nearness, shade);
            }
        }
    }
}
