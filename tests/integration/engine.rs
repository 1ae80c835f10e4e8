//! The library's API, and how the noise estimate behaves over time.

use despeckle::stages::{Canny, Circles, Draw, Features, Kmeans, Lines, Nlm, Tv};
use despeckle::{
    Batching, Chain, Engine, Error, Format, Frame, Lanes, Layout, Picture, Preset, PushError, Range, Rect,
    Region, Settings, Subsampling,
};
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
    let PushError { frame, error } = engine.push(Grey(vec![7], 1)).unwrap_err();
    assert_eq!((frame.0, error), (vec![7], Error::Full));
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

#[test]
fn typed_stages_make_the_same_chains_as_text() {
    let standard = Tv::default().grain(None).texture(0.35).sharpen(0.5).approximate(true);
    assert_eq!(Chain::empty().then(standard.clone()), Ok(Preset::Standard.into()));
    assert_eq!((Chain::default().get(), Chain::default().get::<Nlm>()), (Some(standard), None));
    let lines = Lines::default().angles(-15..=15).max(3).draw(Draw::Mask);
    let chain = Chain::empty().then(Nlm::default().h(Some(0.1))).and_then(|chain| chain.then(lines));
    assert_eq!(chain, "nlm:h=0.1,lines:angles=-15..15:max=3:draw=mask".parse());

    assert_eq!(Chain::empty().then(Nlm::default().patch(4)), "nlm:patch=4".parse());
    assert!(matches!(Chain::empty().then(Tv::default().texture(f32::NAN)), Err(Error::Setting(_))));
    assert!((0..33).try_fold(Chain::empty(), |chain, _| chain.then(Features::default())).is_err());
}

#[test]
fn findings_are_typed() -> Result<(), Error> {
    let level = |at: usize| match (at % 200, at / 200) {
        (x, y) if x.abs_diff(70).pow(2) + y.abs_diff(80).pow(2) <= 30 * 30 || x >= 150 => 200,
        _ => 40,
    };
    let mut frame = Grey((0..200 * 160).map(level).collect(), 200);
    let bright = frame.0.iter().filter(|&&level| level == 200).count() as u64;
    let chain = Chain::empty()
        .then(Features::default())?
        .then(Kmeans::default().classes(2))?
        .then(Canny::default())?
        .then(Lines::default().votes(100))?
        .then(Circles::default().radius(20..=40))?;
    let report =
        Engine::new(&lanes("cpu"), Settings::new(chain, Region::full())).process(frame.picture()?)?;
    let (&[line], &[circle]) = (report.lines().unwrap(), report.circles().unwrap()) else {
        panic!("{report:?}")
    };
    assert!((line.rho - 149.5).abs() < 1.0 && line.theta.abs() < 1.0, "{line:?}");
    assert!(
        (circle.x - 70.0).hypot(circle.y - 80.0) < 1.0 && (circle.radius - 30.0).abs() < 1.0,
        "{circle:?}"
    );
    assert!((300..450).contains(&report.edge_pixels().unwrap()));
    assert_eq!(report.statistics().map(|it| (it.minimum, it.maximum)), Some((40, 200)));
    assert_eq!(report.classes().map(|it| (it[1].mean, it[1].pixels)), Some((200.0, bright)));
    assert_eq!(report.findings["circles"][0]["r"], circle.radius);
    Ok(())
}

#[test]
fn a_mask_from_memory_is_what_is_filtered_and_reported() -> Result<(), Error> {
    let inside = Vec::from_iter((0..40 * 30).map(|at| at % 40 >= 10 && at / 40 > at % 40 / 2));
    let settings = Settings::new("threshold:level=0".parse()?, Region::from_mask(40, 30, inside.clone())?);
    let mut frame = Grey(vec![9; 40 * 30], 40);
    let report = Engine::new(&lanes("cpu"), settings).process(frame.picture()?)?;
    assert_eq!(Vec::from_iter(frame.0.iter().map(|&level| level == 255)), inside);
    assert_eq!((report.region_mask(), report.filtered_mask()), (inside.clone(), inside.clone()));
    assert_eq!(report.region.bounds, Some(Rect { x: 10, y: 6, width: 30, height: 24 }));

    assert!(Region::from_mask(40, 31, inside).is_err() && Region::from_mask(2, 1, [false; 2]).is_err());
    assert!(Region::from_rect(Rect { x: 0, y: 0, width: 0, height: 1 }).is_err());
    Ok(())
}

#[test]
fn chroma_planes_from_memory_are_filtered() -> Result<(), Error> {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let mut plane = |len: usize| Vec::from_iter((0..len).map(|_| random.random_range(118..138_u8)));
    let (luma, mut u, mut v) = (plane(256 * 192), plane(128 * 96), plane(128 * 96));
    let woven = |u: &[u8], v: &[u8]| Vec::from_iter(u.iter().zip(v).flat_map(|(&u, &v)| [u, v]));
    let roughness =
        |plane: &[u8]| plane.windows(2).map(|pair| u32::from(pair[0].abs_diff(pair[1]))).sum::<u32>();
    let (mut uv, before, [mut first, mut second]) = (woven(&u, &v), roughness(&u), [luma.clone(), luma]);

    let format = Format::new(256, 192, Layout::GRAY8, Range::Full)?;
    let engine = || Engine::new(&lanes("cpu"), Settings::new(Preset::Video.into(), Region::full()));
    let planar = Picture::new(&mut first, 256, format)?;
    engine().process(planar.with_chroma_planes(Subsampling::Yuv420, (&mut u, 128), (&mut v, 128))?)?;
    engine().process(
        Picture::new(&mut second, 256, format)?
            .with_interleaved_chroma(Subsampling::Yuv420, (&mut uv, 256))?,
    )?;
    assert!(roughness(&u) < before / 3 && uv == woven(&u, &v));
    assert!(
        Picture::new(&mut first, 256, format)?
            .with_interleaved_chroma(Subsampling::Yuv444, (&mut uv, 256))
            .is_err()
    );
    Ok(())
}

#[test]
fn a_volume_that_is_pushed_is_measured_whole_and_keeps_its_place_among_other_frames() -> Result<(), Error> {
    let settings = Settings::new("features".parse()?, Region::full());
    let mut engine = Engine::with_depth(&lanes("cpu"), settings.clone(), 2);
    engine.push(Grey(vec![1; 4], 2))?;
    engine.set(settings.clone().with_batching(Batching::Volume(3)));
    engine.push(Grey(vec![10; 4], 2))?;
    assert_eq!(engine.push(Grey(vec![5; 3], 3)).unwrap_err().frame.0, [5; 3]);
    engine.push(Grey(vec![30; 4], 2))?;
    engine.set(settings);
    engine.push(Grey(vec![2; 4], 2))?;
    let seen = |(frame, report): (Grey, despeckle::Report)| (frame.0[0], report.statistics().unwrap().mean);
    let seen: Result<Vec<_>, _> = std::iter::from_fn(|| engine.pop()).map(|done| done.map(seen)).collect();
    assert_eq!(seen?, [(1, 1.0), (10, 20.0), (30, 20.0), (2, 2.0)]);

    engine.set(
        Settings::new("features".parse()?, Region::auto())
            .with_blank_outside(true)
            .with_batching(Batching::Volume(3)),
    );
    assert!(matches!(engine.push(Grey(vec![1; 4], 2)).unwrap_err().error, Error::Setting(_)));
    Ok(())
}

#[test]
fn a_whole_volume_never_leaves_chroma_unfiltered() {
    let scratch = Scratch::new();
    scratch.clip("160x120", 3, "-vf format=yuv420p,noise=alls=20:allf=t in.y4m");
    scratch.run("process in.y4m -o frames.y4m --chain dct");
    scratch.run("process in.y4m -o volume.y4m --chain dct --whole-volume");
    assert!(scratch.pixels("frames.y4m", "yuv420p") == scratch.pixels("volume.y4m", "yuv420p"));
    scratch.refuses("process in.y4m -o no.y4m --chain dct,features --whole-volume", 2, &["chroma"]);
}

#[test]
fn a_whole_volume_shows_its_region_as_other_frames_do() -> Result<(), Error> {
    let settings = Settings::new("features".parse()?, Region::full()).with_draw_region(true);
    let drawn = |batching| {
        let mut engine = Engine::with_depth(&lanes("cpu"), settings.clone().with_batching(batching), 2);
        engine.push(Grey(vec![10; 16], 4)).unwrap();
        engine.pop().unwrap().unwrap().0.0
    };
    let alone = drawn(Batching::None);
    assert!(alone[0] != 10 && alone[5] == 10);
    assert_eq!(drawn(Batching::Volume(1)), alone);
    Ok(())
}

#[test]
fn unrelated_pictures_come_out_as_each_would_alone() -> Result<(), Error> {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let pictures = [1.0, 1.2, 3.0].map(|sigma| noisy(sigma, &mut random).0);
    let settings = Settings::new(Preset::Standard.into(), Region::full());
    let mut alone = pictures.clone().map(|pixels| Grey(pixels, 320));
    alone
        .iter_mut()
        .try_for_each(|it| Engine::new(&lanes("cpu"), settings.clone()).process(it.picture()?).map(drop))?;
    let alone = alone.map(|picture| picture.0).concat();

    let mut engine = Engine::with_depth(&lanes("cpu"), settings.with_batching(Batching::Unrelated), 3);
    let mut stack = pictures.concat();
    engine.process_volume(&mut stack, Format::new(320, 240, Layout::GRAY8, Range::Full)?)?;
    pictures.into_iter().try_for_each(|pixels| engine.push(Grey(pixels, 320)))?;
    let pushed = Vec::from_iter(std::iter::from_fn(|| engine.pop()).flat_map(|done| done.unwrap().0.0));
    assert!(stack == alone && pushed == alone);
    Ok(())
}
