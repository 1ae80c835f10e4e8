//! What the presets remove, and what they must keep. `--nocapture` shows the figures.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use despeckle::{Chain, Engine, Format, Lanes, Layout, Picture, Range, Settings};
use itertools::{Itertools, iproduct, izip};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use crate::support::{Scratch, evaluate, python, shared};

const SIDE: usize = 256;
type Frame = Vec<u8>;

/// Speckled frames of the simulator's phantom, and their truth.
fn simulate(seed: u64, frames: usize) -> [Vec<Frame>; 2] {
    let scratch = Scratch::new();
    scratch.run(&format!(
        "simulate -o a%d.png --truth b%d.png --size {SIDE}x{SIDE} --frames {frames} --seed {seed}"
    ));
    let read = |name: String| image::open(scratch.path(&name)).unwrap().into_luma8().into_raw();
    ["a", "b"].map(|clip| (0..frames).map(|index| read(format!("{clip}{index}.png"))).collect())
}

fn filter(chain: &str, clip: &[Frame]) -> Vec<Frame> {
    let chain = Chain::preset(chain).or_else(|_| chain.parse()).unwrap();
    let lanes = Lanes::open(&"cpu".parse().unwrap()).unwrap();
    let mut engine = Engine::new(&lanes, Settings::new(chain, "full".parse().unwrap()));
    let (mut clip, format) = (clip.to_vec(), Format::new(SIDE, SIDE, Layout::GRAY8, Range::Full).unwrap());
    for frame in &mut clip {
        engine.process(Picture::new(frame, SIDE, format).unwrap()).unwrap();
    }
    clip
}

fn mean_where(frame: &[u8], chosen: impl Fn(f64, f64) -> bool) -> f64 {
    let places = iproduct!(0..SIDE, 0..SIDE).filter(|&(y, x)| chosen(x as f64, y as f64));
    let levels = places.map(|(y, x)| f64::from(frame[y * SIDE + x])).collect_vec();
    levels.iter().sum::<f64>() / levels.len() as f64
}

fn rms(a: &[u8], b: &[u8]) -> f64 {
    (a.iter().zip(b).map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2)).sum::<f64>() / a.len() as f64).sqrt()
}

#[test]
fn presets_keep_the_contrast_of_the_smallest_cyst_and_of_the_points() {
    let stills = (100..124).map(|seed| simulate(seed, 1)[0].clone()).collect_vec();
    // The mean inside the targets' own outline, less that of a ring around them.
    let contrast = |frames: &[Vec<Frame>], centres: &[f64], radius: f64| {
        let distance = |x: f64, y: f64| {
            centres
                .iter()
                .map(|centre| (x / SIDE as f64 - centre).hypot(y / SIDE as f64 - 0.65))
                .fold(1.0, f64::min)
        };
        let of = |frame: &Frame| {
            mean_where(frame, |x, y| distance(x, y) < radius)
                - mean_where(frame, |x, y| (0.035..0.05).contains(&distance(x, y)))
        };
        frames.iter().flatten().map(of).sum::<f64>()
    };
    for preset in ["standard", "smooth"] {
        let filtered = stills.iter().map(|still| filter(preset, still)).collect_vec();
        for (name, centres, radius) in [("cyst", &[0.33][..], 0.025), ("points", &[0.68, 0.78, 0.88], 0.008)]
        {
            let kept = contrast(&filtered, centres, radius) / contrast(&stills, centres, radius);
            println!("{preset} keeps {:.1}% of the {name}", 100.0 * kept);
            // A point here is only 3 or 4 deviations high, as the highest peaks of speckle are.
            assert!((0.8..1.1).contains(&kept), "{preset}, {name}: {kept}");
        }
    }
}

#[test]
fn sharpen_steepens_a_border_with_no_halo_and_leaves_even_tissue() {
    let mut random = ChaCha8Rng::seed_from_u64(4);
    let level = |y: usize| 120.0 + 50.0 * ((y as f64 - 127.5) / 4.0).tanh();
    let clip =
        [(0..SIDE * SIDE).map(|at| (level(at / SIDE) + random.random_range(-12.0..12.0)) as u8).collect()];
    for stage in ["tv:grain=2:texture=0.2", "speckle:strength=3"] {
        let [plain, sharp] = [0, 1].map(|by| filter(&format!("{stage}:sharpen={by}"), &clip).remove(0));
        let row = |frame: &Frame, row: usize| mean_where(frame, |_, y| y == row as f64);
        let slope = |frame: &Frame| row(frame, 129) - row(frame, 126);
        assert!(slope(&sharp) > 1.08 * slope(&plain), "{stage}: {} {}", slope(&sharp), slope(&plain));
        assert!((100..156).all(|y| (68.0..171.0).contains(&row(&sharp, y))), "{stage}");
        assert!(rms(&plain[..100 * SIDE], &sharp[..100 * SIDE]) < 0.3, "{stage}");
    }
}

#[test]
fn a_smooth_picture_of_high_contrast_gets_no_stripes() {
    let mut random = ChaCha8Rng::seed_from_u64(5);
    let level = |y: usize| 128.0 + 110.0 * (y as f64 / 12.0).sin();
    let clip =
        [(0..SIDE * SIDE).map(|at| (level(at / SIDE) + random.random_range(-5.0..5.0)) as u8).collect()];
    let filtered = filter(ALONE, &clip).remove(0);
    let stripe = |y: usize| {
        let [even, odd] =
            [0.0, 1.0].map(|parity| mean_where(&filtered, |x, row| row == y as f64 && x % 2.0 == parity));
        (even - odd).abs()
    };
    let worst = (0..SIDE).step_by(5).map(stripe).fold(0.0, f64::max);
    assert!(worst < 0.3, "{worst}");
}

#[test]
fn even_tissue_gets_no_false_spots() {
    let Some(python) = python() else { return };
    for (options, most) in [
        ("--preset standard", 5.0),
        ("--preset smooth", 5.0),
        ("--preset gentle", 5.0),
        ("--chain speckle:texture=0", 15.0),
    ] {
        let code = format!(
            "from references import artefacts; print(artefacts.false_spots('--region full {options}'))"
        );
        let spots = evaluate(&Scratch::new(), &python, &code);
        assert!(spots[0] <= most, "{options}: {spots:?}");
    }
}

#[test]
fn real_scans_stay_in_focus() {
    let (Some(python), Some(screens)) = (python(), shared("screens")) else { return };
    for preset in ["--preset standard", "--preset smooth"] {
        let code = format!(
            "from references import artefacts\n\
             scans = artefacts.real_scans('--region full {preset}', '{screens}')\n\
             print(*np.median(scans, 0), np.percentile(scans[:, 1], 10))"
        );
        let figures = evaluate(&Scratch::new(), &python, &code);
        // Roughness, edges, halo, points, lesions, and the edges of the worst tenth.
        let limits = [0.45..0.56, 0.99..1.1, 0.0..0.001, 0.85..1.05, 0.88..1.05, 0.95..1.1];
        assert!(
            figures.iter().zip_eq(limits).all(|(figure, limits)| limits.contains(figure)),
            "{preset}: {figures:?}"
        );
    }
}

const COARSE_TV: &str = "tv:grain=auto";
const ALONE: &str = "speckle:texture=0";
const TEMPORAL: &str = "speckle:texture=0:temporal=0.8";

/// The share of the last scene that shows in the present one, beyond what a single frame gives.
fn ghost([last, present]: [&Frame; 2], alone: &Frame, temporal: &Frame) -> f64 {
    let difference = |a: &u8, b: &u8| f64::from(*a) - f64::from(*b);
    let pairs =
        izip!(last, present, temporal, alone).map(|(a, b, c, d)| (difference(a, b), difference(c, d)));
    let (shown, whole) =
        pairs.fold((0.0, 0.0), |sums, (change, trace)| (sums.0 + change * trace, sums.1 + change * change));
    shown / whole
}

#[test]
fn a_fast_valve_leaves_no_ghost() {
    let [mut clip, mut truth] = simulate(7, 10);
    // A leaflet 4 pixels thick and 12 dB bright, which jumps 11 pixels a frame.
    let truth_at_rest = truth[0].clone();
    truth.fill(truth_at_rest);
    for frames in [&mut clip, &mut truth] {
        for (index, y, x) in iproduct!(0..10, 0..4, 40..220) {
            let level = &mut frames[index][(70 + 11 * index + y + x / 8) * SIDE + x];
            *level = level.saturating_add(55);
        }
    }
    let (alone, temporal) = (filter(ALONE, &clip), filter(TEMPORAL, &clip));
    let worst =
        (1..10).map(|i| ghost([&truth[i - 1], &truth[i]], &alone[i], &temporal[i])).fold(0.0, f64::max);
    println!("{:.1}% of the valve lingers", 100.0 * worst);
    assert!(worst < 0.03, "{worst}");
}

#[test]
fn a_cut_leaves_no_ghost() {
    let ([mut clip, mut truth], [after, truth_after]) = (simulate(8, 6), simulate(9, 1));
    clip.push(after[0].iter().rev().copied().collect());
    truth.push(truth_after[0].iter().rev().copied().collect());
    let (alone, temporal) = (filter(ALONE, &clip), filter(TEMPORAL, &clip));
    let lingers = ghost([&truth[5], &truth[6]], &alone[6], &temporal[6]);
    println!("{:.1}% of the scene before a cut lingers", 100.0 * lingers);
    assert!(lingers < 0.03, "{lingers}");
    assert!(rms(&temporal[6], &truth[6]) < 1.02 * rms(&alone[6], &truth[6]));
}

#[test]
fn past_frames_bring_the_picture_nearer_the_truth_and_a_repeat_counts_once() {
    let [clip, truth] = simulate(10, 10);
    let (alone, temporal) = (filter(ALONE, &clip), filter(TEMPORAL, &clip));
    assert_eq!(temporal[0], alone[0]);
    assert!(rms(&temporal[9], &truth[9]) < 0.96 * rms(&alone[9], &truth[9]));

    let thrice = filter(TEMPORAL, &clip.iter().flat_map(|frame| [frame; 3]).cloned().collect_vec());
    for (once, copies) in temporal.iter().zip(thrice.chunks(3)) {
        assert!(copies.iter().all(|copy| rms(copy, once) < 0.1));
    }
}

#[test]
fn past_frames_calm_the_flicker_of_tissue_that_slides() {
    // The simulator's own sway has its turning point in these frames.
    let frames = simulate(12, 10)[0].split_off(2);
    let slid = |frame: &Frame, by: usize| {
        frame.chunks(SIDE).flat_map(|row| row.iter().cycle().skip(by).take(SIDE)).copied().collect_vec()
    };
    let clip = frames.iter().enumerate().map(|(index, frame)| slid(frame, 3 * index)).collect_vec();
    let flicker = |chain: &str| {
        let filtered = filter(chain, &clip);
        rms(&slid(&filtered[4], 3), &filtered[5])
    };
    for chain in ["tv:grain=auto:texture=0.3", "speckle"] {
        let left = flicker(&format!("{chain}:temporal=0.8")) / flicker(chain);
        println!("{:.0}% of the flicker is left with {chain}", 100.0 * left);
        assert!(left < 0.7, "{chain}: {left}");
    }
}

#[test]
fn flat_areas_stay_as_they_are() {
    let mut clip = simulate(11, 1)[0].clone();
    for (y, level) in [(0, 0), (64, 255), (192, 90)] {
        clip[0][y * SIDE..][..48 * SIDE].fill(level);
    }
    for preset in ["standard", "smooth"] {
        let filtered = filter(preset, &clip);
        for y in [0, 88, 216] {
            assert_eq!(filtered[0][y * SIDE..][..SIDE], clip[0][y * SIDE..][..SIDE], "{preset}, row {y}");
        }
    }
}

/// The PSNR of the last frame that `chain` makes of a folder's numbered frames, against its `truth.png`.
fn psnr(folder: &Path, chain: &str) -> f64 {
    let frames = (0..).map(|index| folder.join(format!("{index:03}.png"))).take_while(|path| path.exists());
    let read = |path: PathBuf| image::open(path).unwrap().into_luma8().into_raw();
    let filtered = filter(chain, &frames.map(read).collect_vec());
    20.0 * (255.0 / rms(filtered.last().unwrap(), &read(folder.join("truth.png")))).log10()
}

/// These are the three pictures of the next test that show the phantom.
#[test]
fn the_phantom_scores_above_its_floors() {
    let Some(python) = python() else { return };
    // The point spread function, the range in dB and the seed; the frames; and the floors in dB.
    for (scanner, frames, floors) in [
        ("(0.8, 1.5), 55, 100", 1, [(COARSE_TV, 27.5), (ALONE, 32.6)]),
        ("(1.3, 2.8), 50, 101", 1, [(COARSE_TV, 26.9), (ALONE, 31.4)]),
        ("(1.0, 2.0), 55, 106", 12, [(ALONE, 32.8), (TEMPORAL, 33.3)]),
    ] {
        let scratch = Scratch::new();
        let code = format!("from references.speckle import *; save(bmode(phantom(), {scanner}), {frames})");
        evaluate(&scratch, &python, &code);
        for (chain, floor) in floors {
            let found = psnr(&scratch.path(""), chain);
            assert!(found >= floor, "{scanner}, {chain}: {found}");
        }
    }
}

#[test]
fn the_shared_pictures_score_above_their_floors() {
    let Some(folder) = shared("quality").map(PathBuf::from) else { return };
    let peers: BTreeMap<String, BTreeMap<String, f64>> =
        serde_json::from_slice(&std::fs::read(folder.join("peers.json")).unwrap()).unwrap();
    // Each picture's PSNR, and its lead over BM3D.
    let scores = |chain: &str, kind: &str| {
        let cases = peers.iter().filter(|(name, _)| name.starts_with(kind));
        let pairs = cases.map(|(name, peers)| (psnr(&folder.join(name), chain), peers["BM3D, downsampled"]));
        pairs.map(|(ours, theirs)| [ours, ours - theirs]).collect_vec()
    };
    let mean = |scores: &[[f64; 2]], column: usize| {
        scores.iter().map(|row| row[column]).sum::<f64>() / scores.len() as f64
    };
    assert!(mean(&scores(COARSE_TV, "still"), 0) >= 28.2);
    let stills = scores(ALONE, "still");
    assert!(mean(&stills, 1) >= 0.8 && stills.iter().all(|row| row[1] >= -0.3), "{stills:?}");
    assert!(mean(&scores(TEMPORAL, "clip"), 1) >= 2.0);
}

#[test]
fn metrics_need_no_reference_for_a_cyst() {
    let scratch = Scratch::new();
    scratch.run("simulate -o in.png --truth truth.png --size 400x400");
    scratch.run("process in.png -o out.png --preset smooth");
    let places = "--target 208,152,28 --background 130,200,200,24 --edge 320,152,36";
    let [before, after, truth] =
        ["in", "out", "truth"].map(|name| scratch.json(&format!("metrics {name}.png {places}")));
    let number = |measures: &serde_json::Value, key: &str| measures[key].as_f64().unwrap();
    for key in ["gcnr", "cnr", "enl"] {
        assert!(number(&after, key) > 1.8 * number(&before, key), "{key}: {before} {after}");
    }
    // The lesion is 6 dB down, in a range of 55.
    assert!(
        (number(&truth, "contrast") + 6.0 * 255.0 / 55.0).abs() < 4.0 && number(&truth, "gcnr") == 1.0,
        "{truth}"
    );
    assert!(number(&after, "edge_width") < 2.0 * number(&truth, "edge_width"), "{after} {truth}");
    assert!(before.get("psnr").is_none());
    assert_eq!(scratch.json(&format!("metrics truth.png out.png {places}"))["cnr"], after["cnr"]);
    scratch.refuses("metrics in.png --background 900,900,5", 1, &["in.png", "background", "400x400"]);
}
