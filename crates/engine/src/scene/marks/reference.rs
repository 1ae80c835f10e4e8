//! The definition of the marks, with no thought for speed. The CPU keeps to it in a first frame alone.

use std::collections::{HashMap, HashSet};

use itertools::iproduct;

use super::{
    AFRESH, Belief, COLOUR_MARGIN, Grid, HALO, MIDDLE, MOST_ODDS, ODDS, PACE, PLAIN, REACH, SLACK, STEPS,
    STRIDE, STROKE_MARGIN, SUDDEN, Tint, VIVID,
};
use crate::frame::{Bitmap, Picture};
use crate::network::{MARKS, reference};
use crate::scene::Area;

type Place = (usize, usize);

/// What one frame leaves for the next.
#[derive(Default)]
pub struct Memory {
    /// Each sample's recent log odds, and its level.
    samples: HashMap<Place, (f32, usize)>,
    strokes: HashSet<Place>,
}

/// The pixels of `area` that are no mark, in a bitmap the size of its rectangle.
pub fn unmarked(picture: &Picture<'_>, area: &Area, tint: Tint, memory: &mut Memory) -> Bitmap {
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
    let odds = |(x, y): Place| {
        odds[((y % 2 * 2 + x % 2) * height + (y + HALO) / 2) * width + (x + HALO) / 2]
            .clamp(-MOST_ODDS, MOST_ODDS)
    };

    let places = || iproduct!(0..size[0], 0..size[1]);
    let near = |places: HashSet<Place>, reach: usize| {
        let around = move |at: usize, side: usize| at.saturating_sub(reach)..size[side].min(at + reach + 1);
        places.into_iter().flat_map(move |(x, y)| iproduct!(around(x, 0), around(y, 1)))
    };
    let has_changed = |&place @ (x, y): &Place| {
        memory.samples.get(&place).is_some_and(|&(recent, level)| {
            let has_flipped = match recent > ODDS[Belief::Likely as usize] {
                true => odds(place) <= ODDS[Belief::Possible as usize],
                false => odds(place) > PLAIN,
            };
            has_flipped && sample(x, y).0.abs_diff(level) >= usize::from(SUDDEN)
        })
    };
    for place in near(places().filter(has_changed).collect(), AFRESH) {
        memory.samples.remove(&place);
        memory.strokes.remove(&place);
    }
    for place @ (x, y) in places() {
        let recent = memory.samples.get(&place).map(|(recent, _)| PACE * odds(place) + (1.0 - PACE) * recent);
        memory.samples.insert(place, (recent.unwrap_or(odds(place)), sample(x, y).0));
    }

    let Memory { samples, strokes } = memory;
    let is = |belief: Belief| {
        let samples = &*samples;
        move |place: &Place| samples[place].0 > ODDS[belief as usize]
    };
    let certain = places().filter(is(Belief::Certain)).collect();
    let mut grown =
        (0..STEPS).fold(certain, |grown, _| near(grown, STRIDE).filter(is(Belief::Possible)).collect());
    grown.extend(places().filter(is(Belief::Likely)));
    *strokes = near(grown, REACH).chain(strokes.drain()).filter(is(Belief::Faint)).collect();

    let mut marks = Bitmap::new([rect.width, rect.height]);
    for (x, y) in places() {
        let is_stroke = strokes.contains(&(x, y));
        let margins = [is_stroke.then_some(STROKE_MARGIN), (sample(x, y).1 > SLACK).then_some(COLOUR_MARGIN)];
        for margin in margins.into_iter().flatten() {
            let pixels =
                |at: usize, len: usize| at.saturating_sub(margin) * scale..len.min((at + margin + 1) * scale);
            iproduct!(pixels(x, rect.width), pixels(y, rect.height)).for_each(|(x, y)| marks.set(x, y));
        }
    }
    area.to_bitmap().less(&marks)
}
