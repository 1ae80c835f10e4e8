//! The landmarks in colour, over the X-ray.

use itertools::iproduct;

use super::Hip;
use super::shapes::{Circle, Point, Segment, along, distance};

type Colour = [u8; 3];

// From Okabe and Ito's palette, which the colour-blind can tell apart.
const HEAD: Colour = [230, 159, 0];
const SHAFT: Colour = [86, 180, 233];
const AXIS: Colour = [240, 228, 66];
const LESSER_TROCHANTER: Colour = [0, 158, 115];
const ISCHIAL_TUBEROSITY: Colour = [204, 121, 167];

/// Half the width of a stroke, in head radii, but at least a pixel.
const PEN: f32 = 0.012;

/// Rows of 8-bit RGB, from rows of grey levels.
pub fn draw(levels: &[f32], width: usize, hips: &[Hip]) -> Vec<u8> {
    let pixels = levels.iter().map(|level| [level.round() as u8; 3]).collect();
    let mut canvas = Canvas { pixels, width, pen: 1.0 };
    for hip in hips {
        canvas.pen = (PEN * hip.head.radius).max(1.0);
        if let Some(shaft) = hip.shaft {
            canvas.line(shaft.lateral, SHAFT);
            canvas.line(shaft.medial, SHAFT);
            // Drawn up to the level of the head, the axis shows the femoral offset.
            let Segment { from, to } = shaft.axis();
            let share = (hip.head.centre[1] - from[1]) / (to[1] - from[1]);
            canvas.line(Segment { from: along(from, along(to, from, -1.0), share), to }, AXIS);
        }
        let circles = [
            (Some(hip.head), HEAD),
            (hip.lesser_trochanter, LESSER_TROCHANTER),
            (hip.ischial_tuberosity, ISCHIAL_TUBEROSITY),
        ];
        for (circle, colour) in circles {
            circle.into_iter().for_each(|circle| canvas.circle(circle, colour));
        }
    }
    canvas.pixels.into_flattened()
}

struct Canvas {
    pixels: Vec<Colour>,
    width: usize,
    pen: f32,
}

impl Canvas {
    fn circle(&mut self, Circle { centre, radius }: Circle, colour: Colour) {
        let corners = [-radius, radius].map(|reach| along(centre, [1.0; 2], reach));
        self.stroke(corners, colour, |point| (distance(point, centre) - radius).abs());
    }

    fn line(&mut self, Segment { from, to }: Segment, colour: Colour) {
        let run = along(to, from, -1.0);
        self.stroke([from, to], colour, |point| {
            let [x, y] = along(point, from, -1.0);
            let share = (x * run[0] + y * run[1]) / (run[0] * run[0] + run[1] * run[1]);
            distance(point, along(from, run, share.clamp(0.0, 1.0)))
        });
    }

    /// Paints, with smooth borders, what is near a shape that lies between two `corners`.
    fn stroke(&mut self, corners: [Point; 2], colour: Colour, away: impl Fn(Point) -> f32) {
        let (pen, size) = (self.pen, [self.width, self.pixels.len() / self.width]);
        let [columns, rows] = [0, 1].map(|axis| {
            let [a, b] = corners.map(|corner| corner[axis]);
            (a.min(b) - pen) as usize..size[axis].min((a.max(b) + pen + 2.0) as usize)
        });
        for (y, x) in iproduct!(rows, columns) {
            let cover = (pen + 0.5 - away([x as f32, y as f32])).clamp(0.0, 1.0);
            for (old, new) in self.pixels[y * self.width + x].iter_mut().zip(colour) {
                *old = (f32::from(*old) * (1.0 - cover) + f32::from(new) * cover).round() as u8;
            }
        }
    }
}
