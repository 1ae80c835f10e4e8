//! The definition of the edges.

use itertools::iproduct;

use super::{ARCTANGENTS, BLUR_UNIT, Point, Settings, TAN_22, TAN_UNIT};
use crate::frame::Bitmap;
use crate::ops::window::reference::{Samples, square};
use crate::scene::Area;

pub struct Edges {
    pub bitmap: Bitmap,
    pub points: Vec<Point>,
}

fn nearest(samples: &Samples, x: isize, y: isize) -> f32 {
    let [width, height] = samples.size.map(|side| side as isize);
    samples.at(x.clamp(0, width - 1), y.clamp(0, height - 1)).unwrap_or(0.0)
}

fn blurred(settings: Settings, size: [usize; 2], grey: &[f32]) -> Samples {
    let levels = Samples { size, values: grey.iter().map(|grey| Some((grey + 0.5).floor())).collect() };
    let reach = settings.blur.reach as isize;
    let blur = |levels: &Samples, [right, down]: [isize; 2], x, y| -> f32 {
        (-reach..=reach).map(|by| settings.blur.at(by) * nearest(levels, x + by * right, y + by * down)).sum()
    };
    let down = Samples::from_fn(size, |x, y| Some(blur(&levels, [0, 1], x, y)));
    Samples::from_fn(size, |x, y| Some((blur(&down, [1, 0], x, y) / BLUR_UNIT.powi(2) + 0.5).floor()))
}

impl Edges {
    pub fn find(settings: Settings, area: &Area, grey: &[f32]) -> Self {
        let size = [area.rect.width, area.rect.height];
        let (levels, region) = (blurred(settings, size, grey), Samples::of(area, grey));
        let gradient = |x: isize, y: isize| {
            square(1).fold([0.0; 2], |sums, (dx, dy)| {
                let level = nearest(&levels, x + dx, y + dy);
                [
                    sums[0] + (dx * (2 - dy.abs())) as f32 * level,
                    sums[1] + (dy * (2 - dx.abs())) as f32 * level,
                ]
            })
        };
        let squares =
            Samples::from_fn(size, |x, y| Some(gradient(x, y).iter().map(|slope| slope * slope).sum()));
        let is_clear = |x: isize, y: isize| {
            let is_outside =
                |(dx, dy)| levels.at(x + dx, y + dy).is_some() && region.at(x + dx, y + dy).is_none();
            area.mask.is_none() || !square(settings.keep_off()).any(is_outside)
        };
        // The crests of the magnitude. Of two equal pixels in a row or a column, the first wins.
        let mut crests = Samples::from_fn(size, |x, y| {
            let ([across, down], own) = (gradient(x, y), squares.at(x, y)?);
            let other = |dx, dy| squares.at(x + dx, y + dy).unwrap_or(0.0);
            let slant = if across * down < 0.0 { -1 } else { 1 };
            let is_crest = match (across.abs(), down.abs()) {
                (run, rise) if rise * TAN_UNIT < run * TAN_22 => own > other(-1, 0) && own >= other(1, 0),
                (run, rise) if (rise - 2.0 * run) * TAN_UNIT > run * TAN_22 => {
                    own > other(0, -1) && own >= other(0, 1)
                }
                _ => own > other(-slant, -1) && own > other(slant, 1),
            };
            (is_crest && own > settings.squares[0] && is_clear(x, y)).then_some(own)
        });

        let mut edges = Self { bitmap: Bitmap::new(size), points: Vec::new() };
        let places = iproduct!(0..size[0] as isize, 0..size[1] as isize);
        let mut reached =
            Vec::from_iter(places.filter(|&(x, y)| crests.at(x, y) > Some(settings.squares[1])));
        while let Some((x, y)) = reached.pop() {
            if crests.at(x, y).is_some() {
                let place = [x as usize, y as usize];
                crests.values[place[1] * size[0] + place[0]] = None;
                edges.bitmap.set(place[0], place[1]);
                edges.points.push(Point::new(
                    place,
                    gradient(x, y).map(|slope| slope as i32),
                    area.row_step,
                    &ARCTANGENTS,
                ));
                reached.extend(square(1).map(|(dx, dy)| (x + dx, y + dy)));
            }
        }
        edges
    }
}
