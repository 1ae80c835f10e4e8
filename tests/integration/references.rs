//! Agreement with the references in `tests/references`, and with scikit-image.

use crate::support::{Scratch, evaluate, photograph, python, shared};

/// Simulated speckle, a simulated screen, and a photograph.
fn pictures(scratch: &Scratch, python: &str) -> [&'static str; 3] {
    scratch.run("simulate -o speckle.png --size 301x203");
    scratch.run("simulate -o screen.png --size 640x480 --screen");
    std::fs::copy(photograph(python, "camera"), scratch.path("camera.png")).unwrap();
    ["speckle.png", "screen.png", "camera.png"]
}

fn assert_tv_matches(scratch: &Scratch, python: &str, picture: &str) {
    for (sigma, iterations, masked) in [(2.0, 15, false), (0.7, 50, false), (4.0, 15, true)] {
        let (width, height) = image::image_dimensions(scratch.path(picture)).unwrap();
        let inside = |x: u32, y: u32| !masked || x.abs_diff(width / 2) < y && !(x + 3 * y).is_multiple_of(41);
        image::GrayImage::from_fn(width, height, |x, y| [255 * u8::from(inside(x, y))].into())
            .save(scratch.path("mask.png"))
            .unwrap();
        let region = if masked { "mask.png" } else { "full" };
        scratch.run(&format!("process {picture} -o out.png --overwrite --region {region} --marks filter --chain tv:sigma={sigma}:iterations={iterations}"));
        let code = format!(
            "from references import to_bytes, tv\n\
             d = abs(to_bytes(tv.denoise(load('{picture}'), {sigma}, {iterations}, load('mask.png') > 0)) - load('out.png').astype(int))\n\
             print(d.max(), (d > 0).mean())"
        );
        let found = evaluate(scratch, python, &code);
        assert!(found[0] <= 1.0 && found[1] <= 0.002, "{picture}, sigma {sigma}: {found:?}");
    }
}

fn assert_noise_matches(scratch: &Scratch, python: &str, picture: &str) {
    let summary = scratch.json(&format!("process {picture} -o out.png --overwrite --region full --chain tv"));
    let found = summary["sigma"].as_f64().unwrap();
    let code = format!("from references import noise; print(noise.sigma(load('{picture}')))");
    let expected = evaluate(scratch, python, &code)[0];
    assert!((found / expected - 1.0).abs() < 0.01, "{picture}: {found} against {expected}");
}

#[test]
fn tv_matches_its_definition() {
    let (Some(python), scratch) = (python(), Scratch::new()) else { return };
    for picture in pictures(&scratch, &python) {
        assert_tv_matches(&scratch, &python, picture);
    }
}

#[test]
fn the_noise_of_a_still_matches_its_definition() {
    let (Some(python), scratch) = (python(), Scratch::new()) else { return };
    for picture in pictures(&scratch, &python) {
        assert_noise_matches(&scratch, &python, picture);
    }
}

#[test]
fn both_match_on_a_real_screen() {
    let clip = shared("data/video/brachial_colour_doppler_ge_audio.mov");
    let (Some(python), Some(clip), scratch) = (python(), clip, Scratch::new()) else { return };
    scratch.ffmpeg(&format!("-i {clip} -frames:v 1 -pix_fmt gray screen.png"));
    assert_tv_matches(&scratch, &python, "screen.png");
    assert_noise_matches(&scratch, &python, "screen.png");
}

#[test]
fn metrics_match_scikit_image() {
    let Some(python) = python() else { return };
    let scratch = Scratch::new();
    scratch.run("simulate -o b.png --truth a.png --size 131x77");
    let code = "from skimage import metrics\n\
        a, b = load('a.png').astype(float), load('b.png').astype(float)\n\
        print(metrics.peak_signal_noise_ratio(a, b, data_range=255))\n\
        print(metrics.structural_similarity(a, b, data_range=255, gaussian_weights=True, use_sample_covariance=False))\n\
        print((a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum()))";
    let (found, expected) = (scratch.json("metrics a.png b.png"), evaluate(&scratch, &python, code));
    for (index, measure) in ["psnr", "ssim", "ncc"].into_iter().enumerate() {
        assert!(
            (found[measure].as_f64().unwrap() - expected[index]).abs() < 1e-9,
            "{found} against {expected:?}"
        );
    }
}
