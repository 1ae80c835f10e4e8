//! `temporal` alone against its reference, on clips that reach each of its choices.

use anyhow::{Context, Result, ensure};
use despeckle_engine::frame::{Format, Layout, Plane, Range};
use despeckle_engine::{Engine, Lanes, Picture, Settings};
use despeckle_lab::phantom::Scanner;
use despeckle_system::interrupt;
use itertools::{Itertools, iproduct};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use super::case::{Case, Content, Mismatch, References, Shape};

/// Where each frame is cut from a larger picture: slow and fast pans, each way.
const PAN: [[usize; 2]; 10] =
    [[0, 0], [2, 0], [3, 1], [26, 15], [26, 15], [27, 13], [4, 0], [4, 0], [9, 6], [9, 7]];
const ROOM: [usize; 2] = [28, 16];
/// The frames that are the last one again: all of it, and its left half.
const REPEAT: usize = 4;
const HALF_FROZEN: usize = 7;
const CUT: usize = 8;

pub(super) fn check(lanes: &Lanes) -> Result<String> {
    // With no iterations, `tv` leaves the mean as it is.
    let plain = Case { size: (149, 101), ..Case::new("tv:iterations=0:temporal=0.8") };
    let mut cases = Vec::new();
    for (size, region) in iproduct!([(37, 29), (64, 32), (243, 131)], [Shape::Full, Shape::Mask]) {
        cases.push((Case { size, region, ..plain.clone() }, 1));
    }
    // Enlarged speckle spreads the taps furthest.
    cases.push((Case { size: (1001, 43), ..plain.clone() }, 3));
    cases.push((
        Case { content: Content::Noise, chain: "tv:iterations=0:temporal=1".into(), ..plain.clone() },
        1,
    ));
    for (layout, range, interlaced) in [
        (Layout::GRAY8, Range::Full, true),
        (Layout::GRAY8, Range::Limited, false),
        (Layout::GRAY16, Range::Between(30_000, 34_080), false),
        (Layout::YUY2, Range::Limited, true),
        (Layout::RGBA, Range::Full, false),
    ] {
        cases.push((Case { layout, range, interlaced, region: Shape::Rect, ..plain.clone() }, 1));
    }
    // One engine runs them all, so that whatever a clip leaves behind in it shows in the next.
    let (mut engine, mut worst) = (Engine::new(lanes, Settings::default()), 0.0_f64);
    for (seed, (case, zoom)) in (0..).zip(&cases) {
        interrupt::check()?;
        worst = worst.max(run(&mut engine, case, *zoom, seed).with_context(|| format!("{case:?}"))?);
    }
    Ok(format!(
        "{} clips; at worst {:.3}% of a frame's pixels differ, by one level",
        cases.len(),
        100.0 * worst
    ))
}

fn run(engine: &mut Engine, case: &Case, zoom: usize, seed: u64) -> Result<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let format = Format::new(case.size.0, case.size.1, case.layout, case.range)?.interlaced(case.interlaced);
    let settings = Settings::new(case.chain.parse()?, case.region(&mut random)?);
    engine.set(settings.clone());
    engine.forget();
    let (mut references, mut worst, mut changed) = (References::new(&settings), 0.0_f64, false);
    let mut shares = Vec::new();
    for (index, grey) in clip(case, zoom, &mut random).iter().enumerate() {
        // Mid-grey chroma, since colour would be kept as a mark.
        let mut input =
            Plane::new(vec![128; format.row_bytes() * format.height()], format.row_bytes(), format)?;
        (0..2).for_each(|_| input.set_grey(grey));
        let (mut output, mut expected) = (input.clone(), input.clone());
        let report = engine.process(Picture::new(output.bytes_mut(), format.row_bytes(), format)?)?;
        references.run_on(&report.filtered_areas(), &report, Picture::of(expected.view_mut()))?;
        let mismatch = Mismatch::between(expected.view(), output.view());
        worst = worst.max(mismatch.tolerated().with_context(|| format!("frame {index}"))?);
        shares.push(report.region.share);
        changed |= output.bytes() != input.bytes();
    }
    ensure!(changed, "the past changed nothing");
    ensure!(case.region != Shape::Rect || !shares.iter().all_equal(), "the caliper was not kept");
    Ok(worst)
}

/// A caliper comes and goes in it, which changes the mask wherever marks are kept.
fn clip(case: &Case, zoom: usize, random: &mut ChaCha8Rng) -> Vec<Vec<f32>> {
    let (width, height) = case.size;
    let mut scanner = Scanner::new(width + ROOM[0], height + ROOM[1], random.random());
    let mut frames: Vec<Vec<f32>> = Vec::new();
    for (index, [left, top]) in PAN.into_iter().enumerate() {
        scanner.advance();
        let is_film = matches!(case.content, Content::Noise);
        let picture = if is_film { scanner.truth() } else { scanner.speckled() };
        let level = |(y, x): (usize, usize)| {
            let grey = picture[(y + top) / zoom * (width + ROOM[0]) + (x + left) / zoom] / 2;
            let in_arm = |along: usize, across: usize| along < 13 && across < 1;
            let [dx, dy] = [x.abs_diff(width / 2), y.abs_diff(height / 2)];
            match index {
                REPEAT => frames[index - 1][y * width + x],
                HALF_FROZEN if x < width / 2 => frames[index - 1][y * width + x],
                2..=5 if in_arm(dx, dy / 2) || in_arm(dy, dx / 2) => 255.0,
                _ => {
                    let noise = if is_film { random.random_range(0..24) } else { 0 };
                    f32::from(if index < CUT { grey } else { 150 - grey } + noise)
                }
            }
        };
        frames.push(iproduct!(0..height, 0..width).map(level).collect());
    }
    frames
}
