//! Real screens and clips.

use itertools::iproduct;

use super::{PIXELS, assert_taken_whole, changed_by, changes, luma};
use crate::support::{Scratch, evaluate, python, shared};

/// Left, top, right and bottom.
type Patch = [usize; 4];

#[test]
fn real_screens_keep_their_text_calipers_and_flow_in_every_frame() {
    let clips: [(&str, [usize; 2], Patch, &[Patch]); 5] = [
        (
            "brachial_colour_doppler_ge_audio.mov",
            [640, 480],
            [280, 70, 440, 170],
            &[
                [0, 0, 640, 42],
                [513, 0, 640, 480],
                [0, 394, 640, 480],
                [28, 105, 37, 215],
                [190, 130, 280, 133],
            ],
        ),
        (
            "eye_phantom_butterfly_vfr.mp4",
            [776, 1080],
            [200, 620, 600, 800],
            &[[0, 0, 776, 196], [710, 0, 776, 1080], [0, 895, 776, 1080]],
        ),
        (
            "eye_sonosite_frozen_ui_calipers.mp4",
            [960, 720],
            [420, 430, 680, 560],
            &[
                [0, 0, 380, 720],
                [730, 0, 960, 720],
                [0, 645, 960, 720],
                [529, 330, 532, 341],
                [525, 335, 536, 336],
            ],
        ),
        (
            "tongue_philips_1080p60_speech_audio.mp4",
            [1920, 1080],
            [600, 350, 1000, 450],
            &[[0, 0, 1920, 240], [0, 0, 335, 1080], [1470, 0, 1920, 1080], [0, 880, 1920, 1080]],
        ),
        (
            "tongue_ultrasonix_fullrange.avi",
            [680, 480],
            [300, 250, 450, 380],
            // The dark side of the fan lies under three of the ruler's dots.
            &[[0, 0, 40, 130], [0, 238, 36, 480], [17, 151, 22, 156], [16, 177, 23, 184], [17, 204, 22, 209]],
        ),
    ];
    let scratch = Scratch::new();
    for (name, [width, height], tissue, kept) in clips {
        let Some(clip) = shared(&format!("data/video/{name}")) else { return };
        let frames = 300 * PIXELS / (width * height) / 2;
        scratch
            .ffmpeg(&format!("-i {clip} -an -frames:v {frames} -vf setpts=N/25/TB -r 25 -c:v ffv1 in.mkv"));
        for (index, changed) in changes(&scratch, "in.mkv", luma).chunks(width * height).enumerate() {
            let share = |[left, top, right, bottom]: Patch| {
                let count =
                    iproduct!(top..bottom, left..right).filter(|(y, x)| changed[y * width + x]).count();
                count as f64 / ((right - left) * (bottom - top)) as f64
            };
            assert!(share(tissue) > 0.4, "{name}, frame {index}: {}", share(tissue));
            for &patch in kept {
                assert_eq!(share(patch), 0.0, "{name}, frame {index}: {patch:?}");
            }
        }
    }
}

#[test]
fn the_labelled_screens_pass_as_they_are_and_grabbed_and_stamped() {
    let (Some(python), Some(folder)) = (python(), shared("screens")) else { return };
    let code =
        format!("from references import screens\nfor kind in screens.scores('{folder}'): print(*kind)");
    let found = evaluate(&Scratch::new(), &python, &code);
    assert!(found.len() == 6 && found.chunks(2).all(|kind| kind[0] >= 0.97 && kind[1] == 0.0), "{found:?}");
}

#[test]
fn little_tissue_switches_between_filtered_and_raw() {
    let scratch = Scratch::new();
    for name in ["dicom/us_echo_cine_jpeg_ybr422_30f.dcm", "video/tongue_ultrasonix_fullrange.avi"] {
        let Some(clip) = shared(&format!("data/{name}")) else { return };
        scratch.run(&format!("process {clip} -o in.y4m --chain none --overwrite"));
        let (input, size) = (luma(&scratch, "in.y4m"), scratch.probe("in.y4m", "v", "stream=width,height"));
        let changed = changed_by(&scratch, "in.y4m", "");
        let pixels: usize = size.iter().map(|side| side.parse::<usize>().unwrap()).product();
        // Inverting cannot show on mid-grey, and black is no tissue.
        let tells = |at: usize| input[at] > 30 && input[at].abs_diff(127) > 4;
        for start in (pixels..input.len()).step_by(pixels) {
            let both = Vec::from_iter((start..start + pixels).filter(|&at| tells(at) && tells(at - pixels)));
            let filtered = both.iter().filter(|&&at| changed[at]).count();
            let switched = both.iter().filter(|&&at| changed[at] != changed[at - pixels]).count();
            assert!(100 * switched < filtered, "{name}, frame {}: {switched} of {filtered}", start / pixels);
        }
    }
}

#[test]
fn an_x_ray_is_taken_whole() {
    let Some(folder) = shared("data/xray") else { return };
    for name in ["pelvis_ap_adult_normal.jpg", "hip_ap_adult_normal.jpg"] {
        assert_taken_whole(&Scratch::new(), &format!("{folder}/{name}"));
    }
}

#[test]
fn a_noisy_letterboxed_film_is_taken_whole() {
    let (Some(film), scratch) = (shared("data/clean/big_buck_bunny_720p_audio.mp4"), Scratch::new()) else {
        return;
    };
    scratch.ffmpeg(&format!(
        "-i {film} -an -vf framestep=6,scale=480:270,noise=alls=20:allf=t,pad=480:360:0:45 in.y4m"
    ));
    let [auto, full] = ["auto", "full"].map(|region| {
        scratch.run(&format!("process in.y4m -o out.y4m --region {region} --overwrite"));
        luma(&scratch, "out.y4m")
    });
    assert!(auto == full);
}
