//! Text, calipers and colour on the tissue.

use itertools::{iproduct, izip};

use super::{PIXELS, WIDTH, changed_by, luma, screen};
use crate::support::Scratch;

#[test]
fn a_mark_is_kept_from_its_first_frame_and_let_go_with_its_last() {
    let scratch = Scratch::new();
    screen(&scratch, "screen", "--seed 2 --frames 20");
    scratch.run("simulate -o crop.mkv --frames 20");
    let plus =
        |[x, y]: [usize; 2]| (0..13).flat_map(move |i| [(y + 6) * WIDTH + x + i, (y + i) * WIDTH + x + 6]);
    // Each has its place, and its frames.
    let marks = [([200, 100], 3..8), ([410, 121], 6..20), ([371, 300], 11..12), ([200, 100], 14..20)];
    for (name, region) in [("screen.mkv", "auto"), ("crop.mkv", "auto"), ("screen.mkv", "171,80,290,270")] {
        let mut frames = luma(&scratch, name);
        for (place, shown) in marks.clone() {
            iproduct!(shown, plus(place)).for_each(|(frame, at)| frames[frame * PIXELS + at] = 255);
        }
        scratch.write("in.raw", frames);
        scratch.ffmpeg("-f rawvideo -pix_fmt gray -s 640x480 -i in.raw -c:v ffv1 in.mkv");
        let changed = changed_by(&scratch, "in.mkv", &format!("--region {region}"));
        for ((place, _), (frame, changed)) in iproduct!(&marks, changed.chunks(PIXELS).enumerate()) {
            let is_shown = marks.iter().any(|mark| mark.0 == *place && mark.1.contains(&frame));
            let count = plus(*place).filter(|&at| changed[at]).count();
            assert!(
                if is_shown { count == 0 } else { count > 20 },
                "{name}, {region}, {place:?}, frame {frame}: {count}"
            );
        }
    }
}

#[test]
fn doppler_and_text_are_kept_in_any_region_unless_marks_are_to_be_filtered() {
    let scratch = Scratch::new();
    let tissue = screen(&scratch, "grey", "--seed 2 --frames 2");
    scratch.ffmpeg("-i grey.mkv -vf format=yuv420p,drawbox=300:100:40:30:0xd02010:fill in.y4m");
    scratch.ffmpeg(
        "-f lavfi -i color=black:size=640x480,drawbox=180:80:280:260:white:fill -frames:v 1 mask.png",
    );
    let within =
        |columns, rows| Vec::from_iter(iproduct!(rows, columns).map(|(y, x): (usize, usize)| y * WIDTH + x));
    let (flow, all) = (within(300..340, 100..130), within(180..460, 80..340));
    let text = Vec::from_iter(all.iter().copied().filter(|&at| !tissue[at]));
    for (options, is_kept) in [
        ("--region 180,80,280,260", true),
        ("--region mask.png", true),
        ("--region full --marks keep", true),
        ("--region full", false),
        ("--region mask.png --marks filter", false),
        ("--marks filter", false),
    ] {
        let changed = changed_by(&scratch, "in.y4m", options);
        let share =
            |pixels: &[usize]| pixels.iter().filter(|&&at| changed[at]).count() as f64 / pixels.len() as f64;
        assert_eq!([share(&flow), share(&text)], [if is_kept { 0.0 } else { 1.0 }; 2], "{options}");
        assert!(share(&all) > 0.9, "{options}");
    }
    scratch.refuses("process in.y4m -o no.y4m --region full --crop --mask-out no.y4m", 2, &["same file"]);
}

#[test]
fn the_colours_of_a_picture_that_is_no_scan_are_no_doppler() {
    let scratch = Scratch::new();
    scratch.ffmpeg("-f lavfi -i smptebars=size=320x240,noise=alls=12 -frames:v 1 -pix_fmt yuv420p in.y4m");
    let [kept, filtered] = ["keep", "filter"]
        .map(|marks| changed_by(&scratch, "in.y4m", &format!("--region 20,20,280,120 --marks {marks}")));
    let same = izip!(&kept, &filtered).filter(|&(&kept, &filtered)| kept && filtered).count();
    assert!(same > 280 * 120 * 8 / 10, "{same}");
}
