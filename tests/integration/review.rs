//! Review pages, in headless Chromium. Each test makes pages, and the function of the same name in
//! `review.py` compares what they draw with what FFmpeg decodes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::{BINARY, ROOT, Scratch, python, succeed};

/// As a path it is two folders and a file.
const HOSTILE: &[u8] = b"<!--<script></script><img src=x onerror=alert(1)>/'a\" & #1? 50%: \xff.png";

fn browse(scratch: &Scratch, check: &str) {
    let Some(python) = python() else { return };
    succeed(scratch.command(&python, "-B").arg(format!("{ROOT}/tests/integration/review.py")).arg(check));
}

/// Copies `still.png` to a hostile name in the folder `in`.
fn plant_hostile(scratch: &Scratch) -> std::path::PathBuf {
    let path = scratch.path("in").join(OsStr::from_bytes(HOSTILE));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::copy(scratch.path("still.png"), &path).unwrap();
    path
}

#[test]
fn a_clip_is_shown_exactly_and_in_step() {
    let scratch = Scratch::new();
    scratch.clip("160x120", 12, "-pix_fmt gray -color_range pc -c:v ffv1 even.mkv");
    scratch.ffmpeg("-i even.mkv -vf setpts=N*N/10/TB -fps_mode passthrough -c:v ffv1 in.mkv");
    scratch.run("process in.mkv -o out.mkv --region 40,20,100,80 --chain noise,tv,features --review page.html --results found.jsonl");
    std::fs::create_dir(scratch.path("elsewhere")).unwrap();
    std::fs::rename(scratch.path("page.html"), scratch.path("elsewhere/moved.html")).unwrap();
    browse(&scratch, "a_clip_is_shown_exactly_and_in_step");
}

#[test]
fn a_long_clip_is_thinned_evenly_and_says_so() {
    let scratch = Scratch::new();
    let noise = "color=gray:size=1280x720,format=yuv420p,noise=c0s=100:c0f=t,extractplanes=y";
    scratch.ffmpeg(&format!("-f lavfi -i {noise} -frames:v 45 -color_range pc in.y4m"));
    scratch.run(
        "process in.y4m -o out.y4m --region 101,3,1170,710 --chain gaussian:sigma=0.5 --review page.html",
    );
    assert!(scratch.path("page.html").metadata().unwrap().len() < 100_100_000);
    browse(&scratch, "a_long_clip_is_thinned_evenly_and_says_so");
}

#[test]
fn every_kind_of_picture_is_shown_as_it_is() {
    let scratch = Scratch::new();
    scratch.clip("160x120", 1, "-pix_fmt rgb24 still.png");
    scratch.ffmpeg("-i still.png -vf format=gray16le,lut=c0=val/16+1000 deep.png");
    scratch.ffmpeg("-i still.png -vf format=rgb48le,lutrgb=r=val/16:g=val/16:b=val/16 deep-colour.png");
    scratch.ffmpeg("-i still.png -vf setsar=2 -pix_fmt yuv420p wide.y4m");
    scratch.ffmpeg("-i still.png size-1.png -vf scale=80:100,setsar=1 size-2.png");
    scratch.ffmpeg(
        "-f lavfi -i color=size=160x120,format=gray,geq=200*lt(hypot(X-60\\,Y-50)\\,30) -frames:v 1 disc.png",
    );
    for (name, rest) in [
        ("deep", "deep.png"),
        ("deep-colour", "deep-colour.png"),
        ("wide", "wide.y4m"),
        ("sizes", "size-%d.png"),
        ("disc", "disc.png --chain circles:radius=20..40:max=1:draw=none"),
    ] {
        scratch.run(&format!("process {rest} -o out/{name}-%d.png --region full --review {name}.html"));
    }
    let mut command = scratch.command(BINARY, "process -o out.png --region full --review hostile.html");
    succeed(command.arg(plant_hostile(&scratch)));
    browse(&scratch, "every_kind_of_picture_is_shown_as_it_is");
}

#[test]
fn the_index_links_every_page_and_lists_the_rest() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 1, "still.png");
    plant_hostile(&scratch);
    (0..125)
        .for_each(|number| scratch.write(&format!("in/still-{number:03}.png"), scratch.read("still.png")));
    scratch.write("in/<b>cut.png", &scratch.read("still.png")[..200]);
    scratch.write("in/notes.txt", "These are words.");
    // The second run finds the pages of the first.
    for _ in 0..2 {
        let output = scratch.command(BINARY, "process in -o out --review site/index.html").output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
    }
    std::fs::rename(scratch.path("site"), scratch.path("moved")).unwrap();
    browse(&scratch, "the_index_links_every_page_and_lists_the_rest");
}

#[test]
fn the_index_puts_doubtful_clips_first_and_leads_through_them() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("in")).unwrap();
    scratch.run("simulate --screen --seed 2 --frames 3 -o scan.y4m");
    scratch.ffmpeg(
        "-i scan.y4m -frames:v 1 in/a.png -frames:v 1 in/Mu\u{308}ller.png -frames:v 1 in/Zo\u{eb}.png",
    );
    let menu = "drawbox=x=120:y=40:w=400:h=380:c=black:t=fill";
    scratch.ffmpeg(&format!("-i scan.y4m -vf {menu} -frames:v 1 in/idle.png"));
    scratch.clip("32x24", 1, "in/picture.png");
    let scan = scratch.read("scan.y4m");
    scratch.write("in/short.y4m", &scan[..scan.len() / 2]);
    scratch.run("process in -o out --chain gaussian --salvage --review index.html");
    browse(&scratch, "the_index_puts_doubtful_clips_first_and_leads_through_them");
}

#[test]
fn values_are_the_files_own_and_drawings_are_not_removed() {
    let scratch = Scratch::new();
    scratch.clip("160x120", 2, "-pix_fmt yuv420p in.y4m");
    for (name, rest) in [
        ("plain", "-o plain.y4m --chain tv"),
        ("drawn", "-o drawn.y4m --chain tv,canny,lines --draw-region"),
        ("lossy", "-o lossy.mp4 --chain tv"),
    ] {
        scratch.run(&format!("process in.y4m {rest} --region 40,20,100,80 --review {name}.html"));
    }
    let Some(python) = python() else { return };
    succeed(scratch.command(&python, "-B").arg(format!("{ROOT}/tests/integration/review_inputs.py")));
    for name in ["ct.dcm", "inverted.dcm", "scaled.nii", "float.nii"] {
        scratch.run(&format!("process {name} -o out-{name} --chain gaussian --review {name}.html"));
    }
    browse(&scratch, "values_are_the_files_own_and_drawings_are_not_removed");
}

#[test]
fn a_review_leaves_a_rotated_output_as_it_is() {
    let scratch = Scratch::new();
    scratch.clip("64x48", 2, "-pix_fmt yuv420p stored.mp4");
    scratch.ffmpeg("-i stored.mp4 -c copy -metadata:s:v rotate=90 in.mp4");
    scratch.run("process in.mp4 -o plain.mp4");
    scratch.run("process in.mp4 -o reviewed.mp4 --review page.html");
    assert_eq!(scratch.probe("reviewed.mp4", "v", "stream=width"), ["64"]);
    // The container has the time at which it was written.
    let stream = |name| scratch.ffmpeg(&format!("-i {name} -c copy -f h264 -"));
    assert_eq!(stream("reviewed.mp4"), stream("plain.mp4"));
    assert_eq!(scratch.pixels("reviewed.mp4", "gray"), scratch.pixels("plain.mp4", "gray"));
}

#[test]
fn a_page_replaces_nothing_unasked() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 1, "in.png");
    scratch.write("page.html", "mine");
    scratch.refuses("process in.png -o out.png --review page.html", 1, &["page.html", "--overwrite"]);
    assert_eq!(scratch.read("page.html"), b"mine");
}
