//! About a thousand places that tell, for almost no cost, when the layout needs another look.
//!
//! A layout changes all at once, and tissue, traces and clocks change all the time. So each sentinel
//! learns how restless its own place is, and the alarm is raised when many are surprised in one frame.

use std::hint::black_box;

use super::outline::reach;
use crate::frame::{Bitmap, Codec, PlaneRef, round, with_codec};
use crate::scene::spread_evenly;

/// Sentinels anywhere in the frame; and rows, and columns, on which they flank the outline.
const ANYWHERE: usize = 640;
const CROSSINGS: usize = 56;
/// For each [`Post`], how many surprises raise the alarm. Fewer come with a clock or a blinking label.
const ALARM: [f32; 3] = [12.0, 10.0, 6.0];
/// So does a jump in this share of those inside. Where tissue has lately jumped nearly as much, as speckle
/// does under a fast probe, it takes more, up to the second.
const JUMPED: [f32; 2] = [0.25, 0.4];
/// After this many alarms that changed nothing, it takes other levels to raise one.
const ALARMS_IN_A_ROW: u32 = 3;
/// The share of what was learnt that lasts to the next frame.
const MEMORY: f32 = 0.98;
/// No place is so restless that a step of twice this is no surprise.
const MOST_UNREST: f32 = 40.0;
/// A level within this of the background is that background, and one that is twice as far is not.
const SAME: u8 = 5;
/// Frames for which an echo must have lasted, for its going to be a surprise.
const LASTING: u8 = 8;

#[derive(Clone, Copy, PartialEq)]
enum Post {
    Inside,
    Outside,
    /// Beside the outline, on either side.
    Rim,
}

struct Sentinel {
    pixel: [usize; 2],
    post: Post,
    is_inside: bool,
    /// Just inside the outline: the level just outside it.
    background: Option<u8>,
    last: u8,
    /// Its level at the last detection.
    examined: u8,
    /// The largest step of late.
    unrest: f32,
    /// Frames since it was last at the background's level.
    lit_for: u8,
    /// A detection has seen it change, and left it outside.
    is_excused: bool,
}

/// What the sentinels make of a frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    /// Since the last detection, this share of what is inside the outline has changed.
    Moved(f32),
    /// Since the last detection, something has appeared outside it.
    Strays,
    Alarm,
    /// An alarm like the last few, with the same levels in other places, as in a picture that is all noise.
    Restless,
}

#[derive(Default)]
pub(super) struct Sentinels {
    sentinels: Vec<Sentinel>,
    /// For each [`Post`], the most surprises in one frame of late.
    usual: [f32; 3],
    usual_jumped: f32,
    levels: Vec<u8>,
    /// Since the last frame with no alarm, how many have had one, and the sorted levels of the latest.
    alarms: (u32, Vec<u8>),
}

/// The mean of three pixels in a row.
#[inline(always)]
fn level(plane: PlaneRef<'_>, pixel: [usize; 2]) -> u8 {
    with_codec!(plane.format(), codec => level_by(codec, plane, pixel))
}

#[inline(always)]
fn level_by<const BYTES: usize, const N: usize>(
    codec: Codec<BYTES, N>,
    plane: PlaneRef<'_>,
    [x, y]: [usize; 2],
) -> u8 {
    let (row, x) = (plane.row(y), x.clamp(1, plane.width() - 2));
    ((round(codec.grey(row, x - 1)) + round(codec.grey(row, x)) + round(codec.grey(row, x + 1))) / 3) as u8
}

impl Sentinels {
    /// `outline` has all that is expected to move.
    pub fn post(plane: PlaneRef<'_>, outline: &Bitmap) -> Self {
        let (size, mut sentinels) = (outline.size(), Vec::new());
        let mut add = |pixel, post, background: Option<u8>| {
            let (last, is_inside) = (level(plane, pixel), outline.get(pixel));
            let (unrest, lit_for) = (if is_inside { MOST_UNREST / 2.0 } else { 2.0 }, LASTING);
            let (examined, is_excused) = (last, false);
            sentinels.push(Sentinel {
                pixel,
                post,
                is_inside,
                background,
                last,
                examined,
                unrest,
                lit_for,
                is_excused,
            });
        };
        for pixel in spread_evenly(size).take(ANYWHERE) {
            add(pixel, if outline.get(pixel) { Post::Inside } else { Post::Outside }, None);
        }
        let (gap, bounds) = (reach(size) + 1, outline.bounds());
        for (side, n, bounds) in itertools::iproduct!(0..2, 0..CROSSINGS, bounds) {
            let (first, len) = [(bounds.y, bounds.height), (bounds.x, bounds.width)][side];
            let line = first + (2 * n + 1) * len / (2 * CROSSINGS);
            let pixel = |along| if side == 0 { [along, line] } else { [line, along] };
            let holds = |along| outline.get(pixel(along));
            for along in
                (gap..size[side].saturating_sub(gap)).filter(|&at| holds(at - 1) != holds(at)).take(4)
            {
                let (before, after) = (along - gap, along + gap - 1);
                let (inner, outer) = if holds(along) { (after, before) } else { (before, after) };
                if holds(inner) && !holds(outer) {
                    add(pixel(inner), Post::Rim, Some(level(plane, pixel(outer))));
                    add(pixel(outer), Post::Rim, None);
                }
            }
        }
        Self { sentinels, ..Self::default() }
    }

    /// For each, the first of the three pixels that it reads.
    pub fn first_pixels(&self, width: usize) -> impl Iterator<Item = [usize; 2]> {
        self.sentinels.iter().map(move |&Sentinel { pixel: [x, y], .. }| [x.clamp(1, width - 2) - 1, y])
    }

    pub fn watch(&mut self, plane: PlaneRef<'_>) -> Verdict {
        // A fresh frame is in no cache. In a loop that does nothing else, many of the misses overlap.
        let (bytes, stride, step) = (plane.bytes(), plane.stride(), plane.format().layout.pixel_bytes());
        black_box(
            self.sentinels
                .iter()
                .fold(0, |all, &Sentinel { pixel: [x, y], .. }| all | bytes[y * stride + x * step]),
        );
        self.levels.clear();
        with_codec!(plane.format(), codec => {
            self.levels.extend(self.sentinels.iter().map(|sentinel| level_by(codec, plane, sentinel.pixel)));
        });
        let (mut surprises, mut inside, mut jumped, mut moved, mut strays) = ([0.0_f32; 3], 0, 0, 0, 0);
        for (sentinel, &now) in self.sentinels.iter_mut().zip(&self.levels) {
            let since_detection = now.abs_diff(sentinel.examined);
            inside += usize::from(sentinel.is_inside);
            jumped += usize::from(sentinel.is_inside & (now.abs_diff(sentinel.last) > 40));
            moved += usize::from(sentinel.is_inside & (since_detection > 16 + sentinel.examined / 4));
            strays += usize::from(!sentinel.is_inside & !sentinel.is_excused & (since_detection > 2 * SAME));
            surprises[sentinel.post as usize] += f32::from(sentinel.is_surprised_by(now));
        }
        let jumped = jumped as f32 / inside.max(1) as f32;
        let mut is_alarmed = jumped > (1.4 * self.usual_jumped).clamp(JUMPED[0], JUMPED[1]);
        self.usual_jumped = jumped.max(MEMORY * self.usual_jumped).max(0.01);
        for (usual, surprises, least) in itertools::izip!(&mut self.usual, surprises, ALARM) {
            is_alarmed |= surprises >= least + (1.5 * *usual).min(2.0 * least);
            *usual = surprises.max(MEMORY * *usual);
        }
        self.alarms.0 = if is_alarmed { self.alarms.0.saturating_add(1) } else { 0 };
        match () {
            () if is_alarmed && self.has_the_same_levels() && self.alarms.0 > ALARMS_IN_A_ROW => {
                Verdict::Restless
            }
            () if is_alarmed => Verdict::Alarm,
            () if strays >= 3 => Verdict::Strays,
            () => Verdict::Moved(moved as f32 / inside.max(1) as f32),
        }
    }

    /// Whether this frame's levels are distributed as those of the last one that had an alarm.
    fn has_the_same_levels(&mut self) -> bool {
        self.levels.sort_unstable();
        let distance: usize =
            self.levels.iter().zip(&self.alarms.1).map(|(now, then)| usize::from(now.abs_diff(*then))).sum();
        std::mem::swap(&mut self.levels, &mut self.alarms.1);
        distance <= usize::from(SAME) * self.sentinels.len()
    }

    /// The last frame is being examined. If the outline stays, what has changed outside it is no tissue.
    pub fn note_detection(&mut self) {
        for sentinel in &mut self.sentinels {
            sentinel.is_excused |= sentinel.last.abs_diff(sentinel.examined) > 2 * SAME;
            sentinel.examined = sentinel.last;
        }
    }
}

impl Sentinel {
    #[inline(always)]
    fn is_surprised_by(&mut self, now: u8) -> bool {
        let last = std::mem::replace(&mut self.last, now);
        if let Some(background) = self.background {
            let is_dark = now.abs_diff(background) < SAME;
            let lit_for = std::mem::replace(&mut self.lit_for, 0);
            self.lit_for = if is_dark { 0 } else { lit_for.saturating_add(1) };
            return is_dark && lit_for >= LASTING && last.abs_diff(background) > 2 * SAME;
        }
        let (step, usual) = (f32::from(now.abs_diff(last)), self.unrest);
        // The floor keeps it from becoming denormal, which is slow.
        self.unrest = step.max(MEMORY * usual).clamp(0.5, MOST_UNREST);
        step > 2.0 * usual + 6.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::{Format, Layout, Plane, Range};

    #[test]
    fn endless_noise_stops_raising_the_alarm_until_something_else_is_shown() {
        let (format, mut state) = (Format::new(100, 100, Layout::GRAY8, Range::Full).unwrap(), 1_u32);
        let mut frame = |brightest: u32| {
            let level = |_| {
                state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                ((state >> 24) * brightest / 255) as u8
            };
            Plane::new(Vec::from_iter((0..100 * 100).map(level)), 100, format).unwrap()
        };
        let mut sentinels = Sentinels::post(frame(255).view(), &Bitmap::new([100, 100]).inverted());
        let alarms = [255, 255, 255, 255, 255, 255, 90]
            .map(|top| sentinels.watch(frame(top).view()) == Verdict::Alarm);
        assert_eq!(alarms, [true, true, true, false, false, false, true]);
    }

    #[test]
    fn tissue_that_keeps_jumping_raises_the_alarm_once_unless_much_more_jumps() {
        let format = Format::new(100, 100, Layout::GRAY8, Range::Full).unwrap();
        let frame = |bright_rows: usize| {
            let pixels =
                Vec::from_iter((0..100 * 100).map(|at| if at / 100 < bright_rows { 144 } else { 100 }));
            Plane::new(pixels, 100, format).unwrap()
        };
        let mut sentinels = Sentinels::post(frame(0).view(), &Bitmap::new([100, 100]).inverted());
        let alarms =
            [30, 30, 0, 0, 30, 0, 60].map(|rows| sentinels.watch(frame(rows).view()) == Verdict::Alarm);
        assert_eq!(alarms, [true, false, false, false, false, false, true]);
    }
}
