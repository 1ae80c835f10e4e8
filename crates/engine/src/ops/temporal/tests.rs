//! What the reference must achieve. The self-test holds the tuned paths to it.

use itertools::iproduct;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use super::Settings;
use super::reference::Temporal;
use crate::frame::{Bitmap, Rect};
use crate::scene::Area;

const SIDE: usize = 128;
const SPREAD: f32 = 8.0;

type Frame = Vec<f32>;

fn frame(mut level: impl FnMut(f32, f32) -> f32) -> Frame {
    iproduct!(0..SIDE, 0..SIDE).map(|(y, x)| level(x as f32, y as f32)).collect()
}

/// Detail at several scales, so that no shift but the true one matches.
fn scenery(x: f32, y: f32) -> f32 {
    let waves = [[0.05, 0.02], [-0.04, 0.11], [0.23, 0.07], [0.13, -0.37], [0.71, 0.29], [-0.31, 0.83]];
    128.0 + waves.into_iter().map(|[across, down]| 14.0 * (across * x + down * y).sin()).sum::<f32>()
}

fn noisy(clean: &[f32], seed: usize) -> Frame {
    let mut random = ChaCha8Rng::seed_from_u64(seed as u64);
    let mut normal = || (0..3).map(|_| random.random_range(-1.0..1.0)).sum::<f32>();
    clean.iter().map(|level| (level + SPREAD * normal()).round()).collect()
}

fn rms(a: &[f32], b: &[f32]) -> f32 {
    (a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>() / a.len() as f32).sqrt()
}

fn field(y: usize, row_step: usize) -> Area {
    Area { rect: Rect { x: 0, y, width: SIDE, height: SIDE }, row_step, mask: None }
}

#[derive(Default)]
struct Stream(Temporal);

impl Stream {
    fn run(&mut self, area: &Area, follows: bool, mut grey: Frame) -> Frame {
        self.0.run(area, Settings { weight: 0.8, spread: SPREAD, grain: [1.0; 2], follows }, &mut grey);
        grey
    }

    fn next(&mut self, grey: Frame) -> Frame {
        self.run(&field(0, 1), true, grey)
    }

    /// After some frames of still scenery.
    fn settled() -> Self {
        let mut stream = Self::default();
        (0..6).for_each(|seed| drop(stream.next(noisy(&frame(scenery), seed))));
        stream
    }
}

#[test]
fn noise_falls_through_pans_and_zooms() {
    for (pan, zoom) in [([0.0, 0.0], 0.0), ([2.4, -0.6], 0.0), ([-9.5, 5.0], 0.0), ([0.0, 0.0], 0.01)] {
        let (mut stream, mut left) = (Stream::default(), 1.0);
        for index in 0..8 {
            let (time, scale) = (index as f32, 1.0 + zoom * index as f32);
            let clean = frame(|x, y| scenery(x * scale + pan[0] * time, y * scale + pan[1] * time));
            left = rms(&stream.next(noisy(&clean, index)), &clean) / SPREAD;
        }
        assert!(left < 0.6, "{left} of the noise is left in a pan of {pan:?} and a zoom of {zoom}");
    }
}

#[test]
fn the_second_frame_counts_as_much_as_the_first() {
    let (mut stream, clean) = (Stream::default(), frame(scenery));
    let [first, second] = [0, 1].map(|seed| noisy(&clean, seed));
    assert_eq!(stream.next(first.clone()), first);
    let mean = Vec::from_iter(first.iter().zip(&second).map(|(a, b)| (a + b) / 2.0));
    assert!(rms(&stream.next(second), &mean) < 0.15 * SPREAD);
}

#[test]
fn a_cut_takes_nothing_from_the_past() {
    let after = noisy(&frame(|x, y| scenery(y + 300.0, -x)), 9);
    assert_eq!(Stream::settled().next(after.clone()), after);
}

#[test]
fn a_frame_that_does_not_follow_starts_afresh() {
    let input = noisy(&frame(scenery), 9);
    assert_eq!(Stream::settled().run(&field(0, 1), false, input.clone()), input);
}

#[test]
fn a_lone_point_appears_at_once() {
    let (mut input, middle) = (noisy(&frame(scenery), 9), SIDE * SIDE / 2 + SIDE / 2);
    input[middle] = 255.0;
    assert_eq!(Stream::settled().next(input)[middle], 255.0);
}

#[test]
fn a_frozen_frame_stands_still_and_counts_once() {
    let [frozen, thawed] = [9, 10].map(|seed| noisy(&frame(scenery), seed));
    let (mut once, mut often) = (Stream::settled(), Stream::settled());
    let shown = once.next(frozen.clone());
    assert!(rms(&shown, &frozen) > 0.5 * SPREAD);
    (0..5).for_each(|_| assert_eq!(often.next(frozen.clone()), shown));
    assert_eq!(often.next(thawed.clone()), once.next(thawed));
}

#[test]
fn marks_neither_change_nor_count() {
    let is_mark = |index: usize, at: usize| (2..5).contains(&index) && (at % SIDE + 3 * index) % 40 < 3;
    // The first is faint enough to be trusted, if it were taken for tissue.
    let [faint, black] = [|level: f32| level + 6.0, |_| 0.0].map(|mark| {
        let mut stream = Stream::default();
        Vec::from_iter((0..7).flat_map(|index| {
            let mut input = noisy(&frame(|x, y| scenery(x + 1.5 * index as f32, y)), index);
            let mut kept = Bitmap::new([SIDE; 2]);
            for (at, level) in input.iter_mut().enumerate() {
                if is_mark(index, at) { *level = mark(*level) } else { kept.set(at % SIDE, at / SIDE) }
            }
            let output = stream.run(&field(0, 1).narrowed_to(&kept), true, input.clone());
            assert!((0..input.len()).all(|at| !is_mark(index, at) || output[at] == input[at]));
            (0..input.len()).filter(move |&at| !is_mark(index, at)).map(move |at| output[at])
        }))
    });
    assert_eq!(faint, black);
}

#[test]
fn each_field_has_its_own_past_until_a_progressive_frame() {
    let input = |parity: usize, index: usize| noisy(&frame(scenery), 2 * index + parity);
    let (mut woven, mut apart) = (Stream::default(), <[Stream; 2]>::default());
    for (index, parity) in iproduct!(0..3, 0..2) {
        let output = woven.run(&field(parity, 2), true, input(parity, index));
        assert_eq!(output, apart[parity].next(input(parity, index)));
    }
    woven.next(input(0, 3));
    assert_eq!(woven.run(&field(1, 2), true, input(1, 4)), input(1, 4));
}
