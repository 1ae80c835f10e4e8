//! The library's API, and how the noise estimate behaves over time.

use despeckle::{Engine, Error, Format, Frame, Lanes, Layout, Picture, Range, Settings};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use crate::support::{Scratch, shared};

struct Grey(Vec<u8>, usize);

impl Frame for Grey {
    fn picture(&mut self) -> Result<Picture<'_>, Error> {
        let format = Format::new(self.1, self.0.len() / self.1, Layout::GRAY8, Range::Full)?;
        Picture::new(&mut self.0, self.1, format)
    }
}

fn lanes(device: &str) -> Lanes {
    Lanes::open(&device.parse().unwrap()).unwrap()
}

/// The estimate for each frame.
fn sigmas(frames: impl Iterator<Item = Grey>) -> Vec<f32> {
    let settings = Settings::new("tv:iterations=0".parse().unwrap(), "full".parse().unwrap());
    let mut engine = Engine::new(&lanes("cpu"), settings);
    frames.map(|mut frame| engine.process(frame.picture().unwrap()).unwrap().sigma.unwrap()).collect()
}

/// A ramp with the model's own noise.
fn noisy(sigma: f32, random: &mut ChaCha8Rng) -> Grey {
    let level = |at: usize| {
        let clean = 80.0 + (at % 320) as f32 / 5.0;
        (clean + clean.sqrt() * sigma * random.sample::<f32, _>(rand_distr::StandardNormal) + 0.5) as u8
    };
    Grey((0..320 * 240).map(level).collect(), 320)
}

fn largest_step(sigmas: &[f32]) -> f32 {
    sigmas.windows(2).map(|pair| (pair[1] / pair[0] - 1.0).abs()).fold(0.0, f32::max)
}

#[test]
fn the_estimate_is_steady_in_a_scene_and_follows_a_cut_at_once() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let scenes = [1.0, 3.0, 0.0, 0.6];
    let found =
        sigmas(scenes.into_iter().flat_map(|sigma| [sigma; 60]).map(|sigma| noisy(sigma, &mut random)));
    for (found, truth) in found.chunks(60).zip(scenes) {
        // A scene without noise gives nothing to count, which takes a few frames to be sure of.
        let settled = &found[if truth == 0.0 { 6 } else { 1 }..];
        assert!(settled.iter().all(|sigma| (sigma - truth).abs() <= 0.1 * truth), "{truth}: {found:?}");
        assert!(largest_step(settled) < 0.01, "{truth}: {found:?}");
    }
}

#[test]
fn the_estimate_follows_a_slow_change_smoothly() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let found = sigmas((0..400).map(|frame| noisy(1.0 + frame.min(300) as f32 / 300.0, &mut random)));
    assert!((found[399] - 2.0).abs() < 0.2 && largest_step(&found) < 0.02, "{found:?}");
}

#[test]
fn the_estimate_does_not_pump_on_real_clips() {
    let Some(folder) = shared("data/video") else { return };
    let scratch = Scratch::new();
    for clip in std::fs::read_dir(folder).unwrap() {
        let name = clip.as_ref().unwrap().file_name().into_string().unwrap();
        std::os::unix::fs::symlink(clip.unwrap().path(), scratch.path(&name)).unwrap();
        let size: Vec<usize> =
            scratch.probe(&name, "v", "stream=width,height").iter().map(|n| n.parse().unwrap()).collect();
        let found = sigmas(
            scratch
                .pixels(&name, "gray")
                .chunks(size[0] * size[1])
                .map(|frame| Grey(frame.to_vec(), size[0])),
        );
        assert!(largest_step(&found) < 0.02, "{name}: {found:?}");
    }
}

#[test]
fn frames_leave_in_order_whatever_they_cost_and_the_queue_is_bounded() {
    let mut engine = Engine::with_depth(
        &lanes("cpu,cpu,cpu"),
        Settings::new("tv:sigma=2".parse().unwrap(), Default::default()),
        3,
    );
    let widths = [900, 5, 40];
    for width in widths {
        engine.push(Grey(vec![100; width * width], width)).unwrap();
    }
    assert!(engine.push(Grey(vec![0], 1)).is_err());
    let order: Vec<_> = std::iter::from_fn(|| engine.pop()).map(|done| done.unwrap().0.1).collect();
    assert_eq!(order, widths);
}

#[test]
fn a_malformed_frame_is_an_error_and_the_engine_goes_on() {
    let format = Format::new(641, 3, Layout::GRAY8, Range::Full).unwrap();
    assert!(Picture::new(&mut [0; 1928], 644, format).is_err());
    assert!(Picture::new(&mut [0; 1929], 640, format).is_err());
    assert!(Picture::new(&mut [0; 1929], usize::MAX, format).is_err());
    assert!(Picture::new(&mut [0; 1929], 644, format).is_ok());

    let mut engine = Engine::with_depth(&lanes("cpu"), Settings::default(), 1);
    assert!(engine.push(Grey(Vec::new(), 4)).is_err());
    engine.push(Grey(vec![9; 16], 4)).unwrap();
    assert_eq!(engine.pop().unwrap().unwrap().0.0, [9; 16]);
}
