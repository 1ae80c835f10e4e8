//! The definition of the marks in one frame, with no thought for speed.

use std::collections::HashSet;

use itertools::iproduct;

use super::{
    Belief, COLOUR_MARGIN, Grid, HALO, MIDDLE, ODDS, REACH, SLACK, STEPS, STRIDE, STROKE_MARGIN, Tint, VIVID,
};
use crate::frame::{Bitmap, Picture};
use crate::network::{MARKS, reference};
use crate::scene::Area;

/// The pixels of `area` that are no mark, in a bitmap the size of its rectangle.
pub(crate) fn unmarked(picture: &Picture<'_>, area: &Area, tint: Tint) -> Bitmap {
    let (rect, plane) = (area.rect, picture.input());
    let grid @ Grid { scale, size } = Grid::new(rect, plane.format());
    // The last column and row stand in for those beyond.
    let pixels = |x: usize, y: usize| {
        iproduct!(x * scale..(x + 1) * scale, y * scale..(y + 1) * scale)
            .map(|(x, y)| (rect.x + x.min(rect.width - 1), rect.y + y.min(rect.height - 1) * area.row_step))
    };
    let off_tint = |(x, y): (usize, usize)| {
        let ([across, down], mut u, mut v) = (picture.chroma_shift()?, [0], [0]);
        picture.read_chroma(x >> across, y >> down, [&mut u, &mut v]);
        Some(tint.distance(u[0], v[0]))
    };
    // Its level and its colour.
    let sample = |x: usize, y: usize| {
        if x >= size[0] || y >= size[1] {
            return (usize::from(MIDDLE), 0);
        }
        let sum: usize = pixels(x, y).map(|(x, y)| usize::from(plane.level(x, y))).sum();
        ((sum + scale * scale / 2) / (scale * scale), pixels(x, y).filter_map(off_tint).max().unwrap_or(0))
    };

    let cells @ [width, height] = grid.cells();
    let features = iproduct!(0..5, 0..height, 0..width).map(|(channel, y, x)| {
        let corner = |corner: usize| {
            sample((2 * x + corner % 2).wrapping_sub(HALO), (2 * y + corner / 2).wrapping_sub(HALO))
        };
        match channel {
            0..4 => corner(channel).0 as f32 / f32::from(MIDDLE) - 1.0,
            _ => (0..4).map(|at| f32::from(corner(at).1.min(VIVID)) / 64.0).sum(),
        }
    });
    let odds = reference::run(&MARKS, cells, features.collect());
    let odds = |(x, y): (usize, usize)| {
        odds[((y % 2 * 2 + x % 2) * height + (y + HALO) / 2) * width + (x + HALO) / 2]
    };

    let places = || iproduct!(0..size[0], 0..size[1]);
    let is = |belief: Belief| move |&place: &(usize, usize)| odds(place) > ODDS[belief as usize];
    let grown = |strokes: HashSet<(usize, usize)>, reach: usize, through: Belief| {
        let around = |at: usize, side: usize| at.saturating_sub(reach)..size[side].min(at + reach + 1);
        strokes.iter().flat_map(|&(x, y)| iproduct!(around(x, 0), around(y, 1))).filter(is(through)).collect()
    };
    let certain = places().filter(is(Belief::Certain)).collect();
    let mut strokes = (0..STEPS).fold(certain, |strokes, _| grown(strokes, STRIDE, Belief::Possible));
    strokes.extend(places().filter(is(Belief::Likely)));
    let strokes = grown(strokes, REACH, Belief::Faint);

    let mut marks = Bitmap::new([rect.width, rect.height]);
    for (x, y) in places() {
        let is_stroke = strokes.contains(&(x, y));
        let margins = [is_stroke.then_some(STROKE_MARGIN), (sample(x, y).1 > SLACK).then_some(COLOUR_MARGIN)];
        for margin in margins.into_iter().flatten() {
            let near =
                |at: usize, len: usize| at.saturating_sub(margin) * scale..len.min((at + margin + 1) * scale);
            iproduct!(near(x, rect.width), near(y, rect.height)).for_each(|(x, y)| marks.set(x, y));
        }
    }
    area.to_bitmap().less(&marks)
}
