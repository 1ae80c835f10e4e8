//! What `process` says of the region, and `--mask-out` and `--crop`.

use itertools::{iproduct, izip};
use serde_json::{Value, json};

use super::{PIXELS, WIDTH, changed_by, luma, screen};
use crate::support::{Scratch, text};

/// From each line of `out.jsonl`.
pub(super) fn regions(scratch: &Scratch) -> Vec<Value> {
    let region = |line| serde_json::from_str::<Value>(line).unwrap()["region"].take();
    text(&scratch.read("out.jsonl")).lines().map(region).collect()
}

fn bounds(mask: &[u8], width: usize) -> [usize; 4] {
    let places = || (0..mask.len()).filter(|&at| mask[at] > 0);
    let [x, y] = [places().map(|at| at % width).min().unwrap(), places().next().unwrap() / width];
    [
        x,
        y,
        places().map(|at| at % width).max().unwrap() + 1 - x,
        places().next_back().unwrap() / width + 1 - y,
    ]
}

/// Three frames of a small sector, and then three of a larger linear scan. Returns their tissue.
fn two_probes(scratch: &Scratch) -> [Vec<bool>; 2] {
    let tissues =
        [("a", 5), ("b", 2)].map(|(name, seed)| screen(scratch, name, &format!("--seed {seed} --frames 3")));
    scratch.ffmpeg("-i a.mkv -i b.mkv -filter_complex concat,format=yuv420p in.y4m");
    tissues
}

#[test]
fn the_masks_and_the_reports_agree_with_what_was_filtered() {
    let scratch = Scratch::new();
    let tissues = two_probes(&scratch);
    let changed = changed_by(&scratch, "in.y4m", "--results out.jsonl --mask-out mask.mkv");
    let masks = luma(&scratch, "mask.mkv");
    assert!(masks.len() == 6 * PIXELS && masks.iter().all(|level| [0, 255].contains(level)));
    for (frame, region, mask, changed) in
        izip!(0.., regions(&scratch), masks.chunks(PIXELS), changed.chunks(PIXELS))
    {
        let tissue = &tissues[frame / 3];
        let count = |test: &dyn Fn(usize) -> bool| (0..PIXELS).filter(|&at| test(at)).count();
        assert_eq!((&region["view"], &region["box"]), (&json!("scan"), &json!(bounds(mask, WIDTH))));
        assert_eq!(count(&|at| changed[at] && mask[at] == 0), 0);
        assert!(200 * count(&|at| tissue[at] && mask[at] == 0) < count(&|at| tissue[at]), "frame {frame}");
        let share = count(&|at| changed[at]) as f64 / PIXELS as f64;
        assert!((0.98..1.001).contains(&(share / region["share"].as_f64().unwrap())), "{share}, {region}");
    }

    let summary = scratch.json("process in.y4m -o out.y4m --overwrite --mask-out all.png");
    let union = Vec::from_iter((0..PIXELS).map(|at| masks[at] | masks[5 * PIXELS + at]));
    assert!(scratch.pixels("all.png", "gray") == union);
    assert_eq!(
        (&summary["region"]["box"], &summary["warnings"]),
        (&json!(bounds(&union, WIDTH)), &json!([]))
    );
    scratch.run("process in.y4m -o out.y4m --overwrite --mask-out masks/%d.png");
    assert!(scratch.pixels("masks/%d.png", "gray") == masks);
    scratch.refuses("process in.y4m -o new.y4m --mask-out all.png", 1, &["all.png", "exists"]);
    scratch.refuses("process in.y4m -o new.y4m --mask-out mask.txt", 2, &["--mask-out"]);
}

#[test]
fn one_crop_holds_the_scan_of_every_frame_and_changes_no_pixel() {
    let scratch = Scratch::new();
    two_probes(&scratch);
    scratch.run("process in.y4m -o whole.y4m --mask-out whole.png");
    let summary = scratch.json("process in.y4m -o part.y4m --crop --mask-out part.png");
    let [x, y, width, height] = [0, 1, 2, 3].map(|at| summary["crop"][at].as_u64().unwrap() as usize);
    let tight = bounds(&scratch.pixels("whole.png", "gray"), WIDTH);
    assert!(
        [x, y] == [tight[0], tight[1]].map(|at| at / 2 * 2)
            && width - tight[2] <= 2
            && height - tight[3] <= 2
    );
    for (kind, format) in [("y4m", "yuv420p"), ("png", "gray")] {
        scratch.ffmpeg(&format!("-i whole.{kind} -vf crop={width}:{height}:{x}:{y} expected.{kind}"));
        assert!(
            scratch.pixels(&format!("part.{kind}"), format)
                == scratch.pixels(&format!("expected.{kind}"), format)
        );
    }
    scratch.run("process a.mkv -o sweep.mha --chain none");
    scratch.refuses("process sweep.mha -o part.mha --crop", 1, &["geometry"]);
}

#[test]
fn the_box_of_a_rotated_clip_is_given_upright() {
    let scratch = Scratch::new();
    screen(&scratch, "upright", "--seed 7 --frames 2");
    let expected = scratch.json("process upright.mkv -o out.mkv")["region"]["box"].take();
    for (turn, degrees) in [("transpose=1", 90), ("transpose=2", 270), ("hflip,vflip", 180)] {
        scratch.ffmpeg(&format!("-i upright.mkv -vf {turn} -crf 5 -pix_fmt yuv420p turned.mp4"));
        scratch.ffmpeg(&format!("-i turned.mp4 -c copy -metadata:s:v rotate={degrees} in.mp4"));
        let found = scratch.json("process in.mp4 -o out.mp4 --overwrite")["region"]["box"].take();
        let is_near = |at: usize| found[at].as_u64().unwrap().abs_diff(expected[at].as_u64().unwrap()) <= 4;
        assert!((0..4).all(is_near), "{degrees}: {found} against {expected}");
    }
}

#[test]
fn idle_frames_are_counted_and_warned_of() {
    let scratch = Scratch::new();
    let tissue = screen(&scratch, "screen", "--seed 2 --frames 6");
    let mut frames = luma(&scratch, "screen.mkv");
    // From the fifth frame on, the screen's menu stands where the scan was.
    for (frame, y, x) in iproduct!(4..6, 40..420, 120..520) {
        frames[frame * PIXELS + y * WIDTH + x] = frames[y * WIDTH + x % 100];
    }
    assert!(tissue[200 * WIDTH + 300]);
    scratch.write("in.raw", frames);
    scratch.ffmpeg("-f rawvideo -pix_fmt gray -s 640x480 -i in.raw -c:v ffv1 in.mkv");
    let summary = scratch.json("process in.mkv -o out.mkv --results out.jsonl");
    assert_eq!(regions(&scratch)[4], json!({ "view": "idle", "box": [0, 0, 0, 0], "share": 0.0 }));
    assert_eq!((&summary["idle"], &summary["region"]["view"]), (&json!(2), &json!("scan")));
    assert!(summary["warnings"].to_string().contains("in 2 of 6 frames"), "{summary}");
}
