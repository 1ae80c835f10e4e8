//! The definition of `temporal`, with no thought for speed.

use std::array::from_fn;

use itertools::iproduct;

use super::motion::{BLOCK, Match, SHRINK, TILE, Vector, WINDOW, Window};
use super::sample::{BLACK, CUBIC, UNKNOWN, WHITE};
use super::trust::{Limits, OWN, Sums, TAP_DIVISOR, WIDE};
use super::{Fields, Settings, motion, sample, trust};
use crate::scene::Area;

#[derive(Default)]
pub(crate) struct Temporal(Fields<Memory>);

#[derive(Default)]
struct Memory {
    input: Map<i16>,
    result: Map<i16>,
    earned: Map<u8>,
    usual_cost: u32,
}

impl Temporal {
    pub fn run(&mut self, area: &Area, settings: Settings, grey: &mut [f32]) {
        let Some((past, follows)) = self.0.recall(area, settings) else { return };
        if !follows {
            *past = Memory::default();
        }
        let (limits, size) = (Limits::new(settings), [area.rect.width, area.rect.height]);
        let input = Map::from_fn(size, |place| {
            let [x, y] = place.map(|side| side as usize);
            let inside = area.mask_row(y).is_none_or(|mask| mask[x] == 1);
            if inside { sample::of_grey(grey[y * size[0] + x]) } else { UNKNOWN }
        });
        let matches = matches(&input, past);
        let weight = limits.weight(&matches.values, &mut past.usual_cost);
        let block = |place: Vector| matches.at(place.map(|side| side / BLOCK as i32));
        let differences = Map::from_fn(size, |place| match block(place) {
            _ if input.at(place) == UNKNOWN => 0,
            // The last frame's change is made again.
            Match { is_repeat: true, .. } => difference(past.result.at(place), past.input.at(place)),
            Match { vector, .. } => difference(warped(&past.result, place, vector), input.at(place)),
        });
        let blended = Map::from_fn(size, |place| {
            let nearest = from_fn(|i| place[i] + (block(place).vector[i] + 4).div_euclid(8));
            let (difference, earned) = (differences.at(place), past.earned.at(nearest));
            let trust = trust::trust(sums(limits, &differences, place), limits.factors(block(place)));
            let share = trust::share(trust, weight, earned);
            match block(place) {
                _ if input.at(place) == UNKNOWN => (0, 0),
                Match { is_repeat: true, .. } => (difference, earned),
                _ => (trust::change(share, difference), trust::earned(share)),
            }
        });
        for (grey, &(change, _)) in grey.iter_mut().zip(&blended.values) {
            *grey = sample::moved_grey(*grey, change);
        }
        past.result = Map::from_fn(size, |place| sample::moved(input.at(place), blended.at(place).0));
        past.earned = Map::from_fn(size, |place| blended.at(place).1);
        past.input = input;
    }
}

fn matches(input: &Map<i16>, past: &Memory) -> Map<Match> {
    let bytes = |samples: &Map<i16>| Map::from_fn(samples.size, |place| sample::byte(samples.at(place)));
    let [present, last, result] = [input, &past.input, &past.result].map(bytes);
    let (coarse_present, coarse_result) = (shrunk(&present), shrunk(&result));
    let blocks = input.size.map(|side| side.div_ceil(BLOCK));
    let tiles = Map::from_fn(from_fn(|i| blocks[i].div_ceil(TILE[i])), |tile| {
        let window = Window::of_tile(tile.map(|index| index as usize));
        motion::search_tile(|vector| cost(&coarse_present, &coarse_result, window, vector))
    });
    Map::from_fn(blocks, |block| {
        let block = block.map(|index| index as usize);
        let window = Window::of_block(block);
        if cost(&present, &last, window, [0, 0]) <= motion::REPEAT {
            return Match::REPEAT;
        }
        let candidates = motion::candidates(block, tiles.size, &tiles.values);
        motion::search_block(candidates, |vector| cost(&present, &result, window, vector))
    })
}

/// A coarse pixel is known if all of its pixels are.
fn shrunk(bytes: &Map<u8>) -> Map<u8> {
    const SIDE: i32 = SHRINK as i32;
    Map::from_fn(bytes.size.map(|side| side / SHRINK), |[x, y]| {
        let own = iproduct!(0..SIDE, 0..SIDE).map(|(dy, dx)| bytes.at([SIDE * x + dx, SIDE * y + dy]));
        let mean = (own.clone().map(i32::from).sum::<i32>() + SIDE * SIDE / 2) / (SIDE * SIDE);
        if own.min() == Some(0) { 0 } else { mean as u8 }
    })
}

fn cost(present: &Map<u8>, past: &Map<u8>, window: Window, [dx, dy]: Vector) -> u32 {
    let (mut sum, mut common, mut known) = (0, 0, 0);
    for (row, column) in iproduct!(0..WINDOW[1], 0..WINDOW[0]) {
        let (x, y) = (window.corner[0] + column as i32, window.corner[1] + (row * window.row_step) as i32);
        let (a, b) = (present.at([x, y]), past.at([x + dx, y + dy]));
        known += u32::from(a > 0);
        if a > 0 && b > 0 {
            (sum, common) = (sum + u32::from(a.abs_diff(b)), common + 1);
        }
    }
    motion::cost(sum, common, known)
}

fn warped(samples: &Map<i16>, place: Vector, vector: Vector) -> i16 {
    let [x, y] = from_fn(|i| place[i] + vector[i].div_euclid(8) - 1);
    let [across, down] = vector.map(|eighths| eighths.rem_euclid(8) as usize);
    let in_row = |row: usize| between(from_fn(|i| samples.at([x + i as i32, y + row as i32])), across);
    between(from_fn(in_row), down)
}

/// The sample that is `eighths` of the way from the second of four to the third. Beside an unknown
/// one, it is the nearer of those two.
fn between(four: [i16; 4], eighths: usize) -> i16 {
    if four.contains(&UNKNOWN) {
        return four[1 + eighths / 4];
    }
    let sum: i32 = (0..4).map(|i| i32::from(CUBIC[eighths][i]) * i32::from(four[i])).sum();
    (((sum + 64) >> 7) as i16).clamp(BLACK, WHITE)
}

fn difference(past: i16, present: i16) -> i16 {
    if past == UNKNOWN || present == UNKNOWN { 0 } else { past - present }
}

fn sums(limits: Limits, differences: &Map<i16>, [x, y]: Vector) -> Sums {
    let [across, down] = limits.spacing.map(|spacing| spacing as i32);
    let taps = |reach: i32| {
        iproduct!(-1..=1, -reach..=reach)
            .map(move |(dy, dx)| differences.at([x + dx * across, y + dy * down]) / TAP_DIVISOR)
    };
    let own = OWN * (differences.at([x, y]) / TAP_DIVISOR).abs();
    [taps(1).sum(), taps(WIDE as i32).sum(), own.max(taps(1).map(i16::abs).sum())]
}

/// Values on a lattice, and zeros beyond it.
#[derive(Default)]
struct Map<T> {
    size: [usize; 2],
    values: Vec<T>,
}

impl<T: Copy + Default> Map<T> {
    fn from_fn(size: [usize; 2], value: impl Fn(Vector) -> T) -> Self {
        let places = iproduct!(0..size[1] as i32, 0..size[0] as i32);
        Self { size, values: places.map(|(y, x)| value([x, y])).collect() }
    }

    fn at(&self, [x, y]: Vector) -> T {
        let [width, height] = self.size.map(|side| side as i32);
        let holds = (0..width).contains(&x) && (0..height).contains(&y);
        if holds { self.values[(y * width + x) as usize] } else { T::default() }
    }
}
