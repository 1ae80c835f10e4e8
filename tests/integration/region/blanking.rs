//! `--blank-outside` lets nothing out but the scan, and all of that.

use itertools::{iproduct, izip};

use super::{PIXELS, WIDTH, luma, screen};
use crate::support::Scratch;

#[test]
fn a_form_or_a_picture_is_black_from_its_first_frame_on_both_sides_of_a_comparison() {
    let scratch = Scratch::new();
    let tissue = screen(&scratch, "screen", "--seed 1 --frames 12");
    let mut frames = luma(&scratch, "screen.mkv");
    // The menu's digits, dark on a bright form.
    for (frame, y, x) in iproduct!(3..5, 0..480, 0..WIDTH) {
        let is_ink = frames[(50 + y % 160) * WIDTH + x % 100] > 60;
        frames[frame * PIXELS + y * WIDTH + x] = if is_ink { 20 } else { 230 };
    }
    let card = scratch.ffmpeg("-f lavfi -i smptebars=size=640x480 -frames:v 1 -pix_fmt gray -f rawvideo -");
    frames[8 * PIXELS..9 * PIXELS].copy_from_slice(&card);
    scratch.write("in.raw", &frames);
    scratch.ffmpeg("-f rawvideo -pix_fmt gray -s 640x480 -i in.raw -c:v ffv1 in.mkv");

    let summary = scratch.json("process in.mkv -o out.mkv --blank-outside --compare");
    assert!(summary["blanked"] == 3 && summary["warnings"].to_string().contains("all black"), "{summary}");
    // Calipers and labels are no tissue, but lie within it.
    let is_within = |at: usize| {
        let (row, x) = (&tissue[at / WIDTH * WIDTH..][..WIDTH], at % WIDTH);
        row[..=x].contains(&true) && row[x..].contains(&true) && (tissue[at] || at / WIDTH > 150)
    };
    let output = luma(&scratch, "out.mkv");
    for (frame, input, both) in izip!(0.., frames.chunks(PIXELS), output.chunks(2 * PIXELS)) {
        let pair = |at: usize| [0, WIDTH].map(|half| both[at / WIDTH * 2 * WIDTH + half + at % WIDTH]);
        if [3, 4, 8].contains(&frame) {
            assert!(both.iter().all(|&level| level == 0), "frame {frame}");
            continue;
        }
        assert_eq!((0..PIXELS).find(|&at| pair(at) != [0; 2] && !is_within(at)), None, "frame {frame}");
        let cut = (0..PIXELS).filter(|&at| tissue[at] && pair(at)[0] != input[at]).count();
        assert!(cut < 200, "frame {frame}: {cut} pixels of tissue are gone");
    }
}

#[test]
fn a_fade_is_followed_within_half_a_second() {
    let scratch = Scratch::new();
    screen(&scratch, "screen", "--seed 2 --frames 60");
    // In from black, and out to white, as for a form.
    scratch.ffmpeg(
        "-i screen.mkv -vf format=yuv420p,fade=in:0:12,fade=out:32:16:color=white,format=yuv420p in.y4m",
    );
    scratch.run("process in.y4m -o out.y4m --chain none --results out.jsonl");
    assert!(super::outputs::regions(&scratch)[24..32].iter().all(|region| region["view"] == "scan"));
    scratch.run("process in.y4m -o out.y4m --chain none --overwrite --blank-outside");
    let (input, output) = (luma(&scratch, "in.y4m"), luma(&scratch, "out.y4m"));
    let middle = 24 * PIXELS + 100 * WIDTH + 200..24 * PIXELS + 100 * WIDTH + 400;
    assert!(
        input[middle.clone()] == output[middle] && output[59 * PIXELS..].iter().all(|&level| level == 16)
    );
}

#[test]
fn a_tight_crop_is_kept_and_filtered_whole() {
    let scratch = Scratch::new();
    scratch.run("simulate -o in.png --size 300x260");
    scratch.run("process in.png -o out.png --blank-outside --chain none");
    assert!(scratch.pixels("in.png", "gray") == scratch.pixels("out.png", "gray"));
    let region = scratch.json("process in.png -o out.png --overwrite")["region"].take();
    assert!(region["view"] == "scan" && region["share"].as_f64() > Some(0.995), "{region}");
}

#[test]
fn the_dark_parts_of_the_field_are_kept() {
    let scratch = Scratch::new();
    let tissue = screen(&scratch, "screen", "--seed 0 --frames 1");
    let mut frame = luma(&scratch, "screen.mkv");
    // A chamber, and the shadow of a round stone, as black as the background. With square corners, the
    // shadow would pass for a dialog.
    let is_dark = |x: usize, y: usize| {
        x.abs_diff(300).pow(2) + y.abs_diff(170).pow(2) < 1600
            || x.abs_diff(370).pow(2) + 310_usize.saturating_sub(y).pow(2) < 900
    };
    let background = frame[PIXELS - 1];
    (0..PIXELS)
        .filter(|&at| tissue[at] && is_dark(at % WIDTH, at / WIDTH))
        .for_each(|at| frame[at] = background);
    image::GrayImage::from_raw(640, 480, frame).unwrap().save(scratch.path("in.png")).unwrap();
    scratch.run("process in.png -o out.png --blank-outside --mask-out mask.png");
    let missing = izip!(&tissue, scratch.pixels("mask.png", "gray"))
        .filter(|&(&tissue, mask)| tissue && mask == 0)
        .count();
    assert!(missing < 400, "{missing}");
}
