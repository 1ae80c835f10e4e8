//! The preset `video`: ordinary film, with noise in all its planes.

use crate::support::{Scratch, shared};

const WIDTH: usize = 320;
const HEIGHT: usize = 180;
const LUMA: usize = WIDTH * HEIGHT;
const FRAME: usize = LUMA * 3 / 2;

fn psnr(a: &[u8], b: &[u8]) -> f64 {
    assert_eq!(a.len(), b.len());
    let squares: f64 = a.iter().zip(b).map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2)).sum();
    10.0 * (255.0 * 255.0 * a.len() as f64 / squares).log10()
}

#[test]
fn it_beats_nlmeans_and_leaves_a_clean_film_alone() {
    let (Some(film), scratch) = (shared("data/clean/big_buck_bunny_720p_audio.mp4"), Scratch::new()) else {
        return;
    };
    // There is a cut before the last frame.
    let cut = format!("crop={WIDTH}:{HEIGHT}:if(lt(n\\,11)\\,400\\,900):400");
    scratch.ffmpeg(&format!("-i {film} -vf {cut} -frames:v 12 clean.y4m"));
    scratch.ffmpeg("-i clean.y4m -vf noise=alls=20:allf=t noisy.y4m");
    let pixels = |name: &str| scratch.pixels(name, "yuv420p");
    scratch.run("process noisy.y4m -o ours.y4m --preset video");
    let (clean, ours) = (pixels("clean.y4m"), pixels("ours.y4m"));
    for strength in [6, 8, 10] {
        scratch.ffmpeg(&format!("-i noisy.y4m -vf nlmeans=s={strength} theirs.y4m"));
        let lead = psnr(&clean, &ours) - psnr(&clean, &pixels("theirs.y4m"));
        assert!(lead > 1.0, "{lead} dB at {strength}");
    }
    scratch.run("process clean.y4m -o same.y4m --preset video");
    assert!(psnr(&clean, &pixels("same.y4m")) > 46.0);

    scratch.run("process noisy.y4m -o stills.y4m --chain dct");
    let stills = pixels("stills.y4m");
    let gain = |frame: usize| {
        let [clean, ours, stills] = [&clean, &ours, &stills].map(|clip| &clip[frame * FRAME..][..FRAME]);
        psnr(clean, ours) - psnr(clean, stills)
    };
    assert!(gain(10) > 1.0 && gain(11) > -0.2, "{} dB before the cut, and {} after", gain(10), gain(11));
}

#[test]
fn only_chroma_whose_pixels_are_all_inside_the_region_changes() {
    let scratch = Scratch::new();
    let source = format!("testsrc2=size={WIDTH}x{HEIGHT},format=yuv420p,noise=alls=20:allf=t");
    scratch.ffmpeg(&format!("-f lavfi -i {source} -frames:v 12 noisy.y4m"));
    scratch.ffmpeg("-i noisy.y4m -vf setfield=tff fields.y4m");
    let noisy = scratch.pixels("noisy.y4m", "yuv420p");
    scratch.ffmpeg(&format!("-f lavfi -i color=s={WIDTH}x{HEIGHT},format=gray,geq=255*between(X\\,41\\,140)*between(Y\\,21\\,120) -frames:v 1 mask.png"));
    // The bounds of the samples that change. In fields, a row of chroma is for two rows that lie apart.
    for (options, expected) in [
        ("noisy.y4m --preset video", Some([0, 0, 159, 89])),
        ("noisy.y4m --preset video --region 41,21,100,100", Some([21, 11, 69, 59])),
        ("noisy.y4m --preset video --region mask.png", Some([21, 11, 69, 59])),
        ("fields.y4m --preset video --region 41,22,100,100", Some([21, 12, 69, 59])),
        ("noisy.y4m --region full", None),
    ] {
        scratch.run(&format!("process {options} -o out.y4m --overwrite"));
        let out = scratch.pixels("out.y4m", "yuv420p");
        for plane in [LUMA..LUMA * 5 / 4, LUMA * 5 / 4..FRAME] {
            let changed = (0..out.len()).filter(|&at| plane.contains(&(at % FRAME)) && out[at] != noisy[at]);
            let places =
                changed.map(|at| at % FRAME - plane.start).map(|at| [at % (WIDTH / 2), at / (WIDTH / 2)]);
            let bounds = places
                .map(|[x, y]| [x, y, x, y])
                .reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])]);
            assert_eq!(bounds, expected, "{options}");
        }
    }
}

#[test]
fn it_takes_all_of_a_scanners_screen() {
    let (Some(clip), scratch) = (shared("data/video/brachial_colour_doppler_ge_audio.mov"), Scratch::new())
    else {
        return;
    };
    scratch.ffmpeg(&format!("-i {clip} -frames:v 1 screen.y4m"));
    let share = |options: &str| {
        scratch.json(&format!("process screen.y4m -o out.y4m --overwrite {options}"))["region"]["share"]
            .as_f64()
            .unwrap()
    };
    assert!(share("") < 0.9);
    assert_eq!([share("--preset video"), share("--preset video --crop")], [1.0; 2]);
}
