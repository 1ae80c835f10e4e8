//! The stages against outside implementations, and against shapes that were drawn.

use image::{GrayImage, Luma};
use rand::prelude::*;
use serde_json::Value;

use crate::support::{Scratch, evaluate, mean_difference, photograph, python};

/// Runs `chain` on all of `input`, into `out.png`, and returns the first frame's results.
fn process(scratch: &Scratch, input: &str, chain: &str) -> Value {
    scratch.run(&format!(
        "process {input} -o out.png --results out.jsonl --overwrite --region full --chain {chain}"
    ));
    serde_json::from_slice(&scratch.read("out.jsonl")).unwrap()
}

fn numbers<const N: usize>(item: &Value, keys: [&str; N]) -> [f64; N] {
    keys.map(|key| item[key].as_f64().unwrap_or_else(|| panic!("no {key} in {item}")))
}

#[test]
fn filters_agree_with_opencv_and_scipy() {
    let Some(python) = python() else { return };
    let scratch = Scratch::new();
    scratch.run("simulate -o in.png --size 301x203");
    let sobel = "np.minimum(np.hypot(cv2.Sobel(f, cv2.CV_64F, 1, 0), cv2.Sobel(f, cv2.CV_64F, 0, 1)), 255)";
    // SciPy's own estimate of the noise counts the black that it pads with.
    let variance = "(lambda m: m(f ** 2.0) / m(f * 0 + 1.0) - (m(f * 1.0) / m(f * 0 + 1.0)) ** 2)";
    let wiener = format!(
        "signal.wiener(f * 1.0, 5, {variance}(lambda a: signal.correlate(a, np.ones((5, 5)), 'same')).mean())"
    );
    for (chain, peer, border, most) in [
        ("gaussian:sigma=1.5", "cv2.GaussianBlur(f, (0, 0), 1.5)", 5, 1.0),
        ("sobel", sobel, 1, 0.51),
        ("bilateral:spatial=3:range=30", "cv2.bilateralFilter(f, 0, 30, 3)", 5, 1.0),
        ("wiener:size=5", &wiener, 2, 0.51),
        ("threshold:level=100", "cv2.threshold(f, 100, 255, cv2.THRESH_BINARY)[1]", 0, 0.0),
        ("levels:black=30:white=200:gamma=2", "255 * np.clip((f - 30.0) / 170, 0, 1) ** 0.5", 0, 0.51),
        ("canny:sigma=0:low=120:high=330:draw=mask", "cv2.Canny(f, 120, 330, L2gradient=True)", 0, 0.0),
        ("canny:sigma=0:low=200:high=200:draw=mask", "cv2.Canny(f, 200, 200, L2gradient=True)", 0, 0.0),
    ] {
        process(&scratch, "in.png", chain);
        let code = format!(
            "import cv2; from scipy import signal\nf, b = load('in.png'), {border}\npeer = 1.0 * {peer}\n\
             print(abs(peer - load('out.png'))[b:203 - b, b:301 - b].max(), peer.std(), abs(peer - f).mean())"
        );
        let found = evaluate(&scratch, &python, &code);
        assert!(found[0] <= most && found[1] > 10.0 && found[2] > 3.0, "{chain}: {found:?}");
    }
}

#[test]
fn the_approximation_is_near_the_exact_iterations() {
    let scratch = Scratch::new();
    scratch.run("simulate -o in.png --size 301x203");
    let input = scratch.pixels("in.png", "gray");
    for (iterations, most) in [(1, 0.2), (5, 0.2), (15, 0.06), (30, 0.2), (31, 0.0)] {
        let [exact, approximate] = [0, 1].map(|flag| {
            let chain =
                format!("tv:iterations={iterations}:grain=auto:texture=0.35:sharpen=0.5:approximate={flag}");
            process(&scratch, "in.png", &chain);
            scratch.pixels("out.png", "gray")
        });
        let share = mean_difference(&exact, &approximate) / mean_difference(&exact, &input);
        assert!(share <= most && (share > 0.0) == (most > 0.0), "{iterations} iterations: {share}");
    }
}

#[test]
fn features_agree_with_scipy_inside_the_region() {
    let Some(python) = python() else { return };
    let scratch = Scratch::new();
    scratch.run("simulate -o in.png --size 301x203");
    scratch.run("process in.png -o out.png --results out.jsonl --region 20,30,200,100 --chain features");
    let found: Value = serde_json::from_slice(&scratch.read("out.jsonl")).unwrap();
    let code = "from scipy import stats\nf = load('in.png')[30:130, 20:220].ravel()\np = np.bincount(f) / f.size\n\
        print(f.min(), f.max(), f.mean(), f.var(), stats.skew(f * 1.0), stats.kurtosis(f * 1.0), p @ p, stats.entropy(p, base=2))";
    let keys = ["minimum", "maximum", "mean", "variance", "skewness", "kurtosis", "energy", "entropy"];
    for (ours, theirs) in numbers(&found["features"], keys).into_iter().zip(evaluate(&scratch, &python, code))
    {
        assert!((ours - theirs).abs() <= 1e-9 * theirs.abs(), "{ours} against {theirs}");
    }
}

#[test]
fn nlm_is_as_good_as_opencv_at_its_best() {
    let Some(python) = python() else { return };
    let (scratch, camera) = (Scratch::new(), photograph(&python, "camera"));
    let code = format!(
        "import cv2\nclean = load('{camera}')\n\
         noisy = np.clip(clean + np.random.default_rng(0).normal(0, 20, clean.shape), 0, 255).round().astype(np.uint8)\n\
         cv2.imwrite('in.png', noisy)\n\
         print(max(cv2.PSNR(clean, cv2.fastNlMeansDenoising(noisy, None, h, 7, 21)) for h in range(14, 25, 2)))"
    );
    let best = evaluate(&scratch, &python, &code)[0];
    process(&scratch, "in.png", "nlm");
    let [ours] = numbers(&scratch.json(&format!("metrics {camera} out.png")), ["psnr"]);
    assert!(ours > best - 0.2, "{ours} against {best}");
}

#[test]
fn kmeans_finds_three_groups_of_levels() {
    let scratch = Scratch::new();
    GrayImage::from_fn(90, 40, |x, y| Luma([[20, 90, 200][x as usize / 30] + 6 * (y % 2) as u8]))
        .save(scratch.path("in.png"))
        .unwrap();
    let classes = process(&scratch, "in.png", "kmeans:classes=3")["kmeans"].clone();
    let found =
        Vec::from_iter(classes.as_array().unwrap().iter().map(|class| numbers(class, ["mean", "pixels"])));
    assert_eq!(found, [[23.0, 1200.0], [93.0, 1200.0], [203.0, 1200.0]]);
    assert_eq!(scratch.pixels("out.png", "gray")[..90], [[23; 30], [93; 30], [203; 30]].concat());
}

/// A stroke, or else a filled shape, where `distance` is zero; in noise of 12 levels.
fn drawn(scratch: &Scratch, random: &mut impl Rng, stroke: Option<f64>, distance: impl Fn(f64, f64) -> f64) {
    let picture = GrayImage::from_fn(400, 300, |x, y| {
        let distance = distance(x.into(), y.into());
        let cover = stroke.map_or(0.5 - distance, |width| width / 2.0 + 0.5 - distance.abs()).clamp(0.0, 1.0);
        Luma([(60.0 + 150.0 * cover + random.random_range(-21.0..21.0)) as u8])
    });
    picture.save(scratch.path("in.png")).unwrap();
}

#[test]
fn drawn_lines_and_circles_are_found_once_and_within_a_pixel() {
    let (scratch, mut random) = (Scratch::new(), rand_chacha::ChaCha8Rng::seed_from_u64(5));
    for stroke in [None, Some(1.5), Some(3.0)].repeat(6) {
        let (x, y, radius) = (
            random.random_range(120.0..280.0),
            random.random_range(110.0..190.0),
            random.random_range(14.0..95.0),
        );
        let theta: f64 = random.random_range(0.0..179.0);
        let (sin, cos) = theta.to_radians().sin_cos();
        drawn(&scratch, &mut random, stroke, |at_x, at_y| (at_x - x) * cos + (at_y - y) * sin);
        let found = process(&scratch, "in.png", "lines,circles");
        let [rho, angle] = numbers(&found["lines"][0], ["rho", "theta"]);
        assert!(
            (rho - x * cos - y * sin).abs() < 1.0 && (angle - theta).abs() < 0.3,
            "{theta}, {stroke:?}: {found}"
        );
        assert!(found["lines"][1].is_null() && found["circles"][0].is_null(), "{found}");
        let elsewhere = format!("lines:angles={}..{}", theta as i32 + 10, theta as i32 + 170);
        assert!(process(&scratch, "in.png", &elsewhere)["lines"][0].is_null());

        drawn(&scratch, &mut random, stroke, |at_x, at_y| (at_x - x).hypot(at_y - y) - radius);
        let found = process(&scratch, "in.png", "circles");
        let [at_x, at_y, r] = numbers(&found["circles"][0], ["x", "y", "r"]);
        assert!(
            (at_x - x).hypot(at_y - y) < 1.0 && (r - radius).abs() < 1.0,
            "{x}, {y}, {radius}, {stroke:?}: {found}"
        );
        assert!(found["circles"][1].is_null(), "{found}");
    }
}

#[test]
fn a_thick_ring_keeps_its_centre() {
    let (scratch, mut random) = (Scratch::new(), rand_chacha::ChaCha8Rng::seed_from_u64(6));
    for (width, radius) in itertools::iproduct!([4.0, 5.0, 6.0, 7.0, 8.0, 10.0], [30.0, 70.0]) {
        drawn(&scratch, &mut random, Some(width), |x, y| (x - 201.0).hypot(y - 150.0) - radius);
        let found = process(&scratch, "in.png", "circles");
        let [x, y, r] = numbers(&found["circles"][0], ["x", "y", "r"]);
        assert!(
            (x - 201.0).hypot(y - 150.0) < 1.0 && (r - radius).abs() < width / 2.0 + 1.0,
            "{width}: {found}"
        );
    }
}

#[test]
fn blank_frames_find_nothing_and_a_frame_of_edges_overflows_nothing() {
    let scratch = Scratch::new();
    for level in [0, 128] {
        GrayImage::from_pixel(320, 240, Luma([level])).save(scratch.path("in.png")).unwrap();
        scratch.run("process in.png -o out.png --results out.jsonl --overwrite --chain canny,lines:votes=1,circles:share=0.05");
        let expected = concat!(
            r#"{"version":1,"frame":0,"time":0.0,"region":{"view":"picture","box":[0,0,320,240],"share":1.0},"#,
            r#""canny":{"pixels":0},"lines":[],"circles":[]}"#
        );
        assert_eq!(crate::support::text(&scratch.read("out.jsonl")), expected);
    }
    GrayImage::from_fn(900, 700, |x, _| Luma([if x % 6 < 3 { 0 } else { 255 }]))
        .save(scratch.path("in.png"))
        .unwrap();
    let found = process(&scratch, "in.png", "canny:sigma=0,lines:max=200,circles:radius=3..40");
    assert!(
        found["canny"]["pixels"].as_u64() > Some(890 * 700 / 3) && found["lines"][0]["votes"] == 700,
        "{}",
        found["canny"]
    );
}

#[test]
fn a_screen_with_no_scan_finds_nothing_and_says_why() {
    let scratch = Scratch::new();
    scratch.run("simulate -o screen.png --screen");
    scratch.ffmpeg("-i screen.png -vf crop=70:200:0:40,pad=320:240:0:0:0x161616 menu.png");
    assert!(
        scratch
            .run("process menu.png -o out.png --results out.jsonl --chain lines")
            .contains("--region full")
    );
    assert!(crate::support::text(&scratch.read("out.jsonl")).ends_with(r#""lines":[]}"#));
}

#[test]
fn findings_keep_off_a_screens_text_and_outline_and_come_in_colour() {
    let scratch = Scratch::new();
    scratch.run("simulate -o in.png --screen");
    scratch.ffmpeg("-i in.png -pix_fmt rgb24 colour.png");
    let screen = |chain: &str| {
        scratch.run(&format!("process colour.png -o out.png --overwrite --chain {chain}"));
        scratch.pixels("out.png", "rgb24")
    };
    let (before, drawn, region) =
        (screen("none"), screen("canny,lines:votes=20"), screen("levels:black=255"));
    let pixels = itertools::izip!(before.chunks(3), drawn.chunks(3), region.chunks(3));
    let changed = Vec::from_iter(pixels.filter(|(before, drawn, _)| before != drawn));
    assert!(changed.iter().all(|(_, _, region)| *region == [0; 3]));
    assert!(
        [[0, 255, 0], [255, 0, 255]].iter().all(|colour| changed.iter().any(|(_, drawn, _)| drawn == colour))
    );

    // The only step in this picture is the mask's own outline.
    GrayImage::from_fn(200, 200, |x, y| Luma([200 * u8::from(x + y > 150)]))
        .save(scratch.path("mask.png"))
        .unwrap();
    scratch
        .run("process mask.png -o out.png --results out.jsonl --overwrite --region mask.png --chain canny");
    assert!(crate::support::text(&scratch.read("out.jsonl")).ends_with(r#"{"pixels":0}}"#));
}

#[test]
fn strips_give_one_lanes_result_and_results_have_a_line_for_each_frame() {
    let scratch = Scratch::new();
    scratch.clip("320x241", 3, "-pix_fmt yuv420p in.y4m");
    let run = |options: &str| {
        let chain = "gaussian,canny:low=10,lines,circles:share=0.3,features";
        scratch.run(&format!("process in.y4m -o out.y4m --results out.jsonl --overwrite --region full --chain {chain} {options}"));
        (scratch.read("out.y4m"), crate::support::text(&scratch.read("out.jsonl")))
    };
    let (pixels, results) = run("--device cpu");
    assert!(run("--device cpu,cpu,cpu --split strips") == (pixels, results.clone()));
    let lines: Vec<Value> = results.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines.len() == 3
            && lines[2]["frame"] == 2
            && lines[2]["time"] == 0.08
            && lines[2]["lines"][0].is_object()
    );

    scratch.refuses("process in.y4m -o new.y4m --results out.jsonl", 1, &["out.jsonl", "--overwrite"]);
    scratch.refuses("process in.y4m -o new.y4m --results in.y4m --overwrite", 2, &["--results"]);
}
