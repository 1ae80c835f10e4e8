//! The region `auto`, on simulated screens and on real ones.

mod blanking;
mod marks;
mod outputs;
mod real;

use std::ops::Range;

use despeckle::{Engine, Format, Lanes, Layout, Picture, Settings};
use itertools::{iproduct, izip};

use crate::support::{Scratch, photograph, python};

/// Strong enough to move nearly every pixel that it is allowed to.
const CHAIN: &str = "--chain tv:sigma=4 --overwrite";
const WIDTH: usize = 640;
const PIXELS: usize = WIDTH * 480;

/// Writes a clip of a screen as `NAME.mkv`, and returns which of its pixels are tissue.
fn screen(scratch: &Scratch, name: &str, options: &str) -> Vec<bool> {
    scratch.run(&format!("simulate --screen -o {name}.mkv --mask {name}.png --overwrite {options}"));
    scratch.pixels(&format!("{name}.png"), "gray").iter().map(|&level| level > 0).collect()
}

fn luma(scratch: &Scratch, file: &str) -> Vec<u8> {
    scratch.ffmpeg(&format!("-i {file} -vf extractplanes=y -fps_mode passthrough -f rawvideo -"))
}

/// Filters `input`, and says for each pixel of each frame whether it changed.
fn changes(scratch: &Scratch, input: &str, read: impl Fn(&Scratch, &str) -> Vec<u8>) -> Vec<bool> {
    let output = if input.ends_with(".png") { "out.png" } else { "out.mkv" };
    scratch.run(&format!("process {input} -o {output} --no-audio {CHAIN}"));
    let (before, after) = (read(scratch, input), read(scratch, output));
    assert_eq!(before.len(), after.len());
    izip!(before, after).map(|(before, after)| before != after).collect()
}

/// For each pixel of each frame, whether it is filtered. On mid-grey that does not show.
fn changed_by(scratch: &Scratch, input: &str, options: &str) -> Vec<bool> {
    scratch
        .run(&format!("process {input} -o out.y4m --chain levels:black=255:white=0 --overwrite {options}"));
    izip!(luma(scratch, input), luma(scratch, "out.y4m")).map(|(before, after)| before != after).collect()
}

/// No pixel but tissue changed, and most of the tissue did.
#[track_caller]
fn assert_only_tissue(changed: &[bool], tissue: &[bool], case: &str) {
    let harmed = izip!(changed, tissue).position(|(&changed, &tissue)| changed && !tissue);
    assert_eq!(harmed, None, "{case}: a pixel of the screen's own changed");
    let count = |flags: &[bool]| flags.iter().filter(|&&flag| flag).count() as f64;
    let share = count(changed) / count(tissue);
    assert!(share > 0.85, "{case}: only {share:.2} of the tissue changed");
}

#[test]
fn any_layout_is_filtered_in_its_tissue_alone_from_the_first_frame() {
    let scratch = Scratch::new();
    let sizes = ["640x480", "801x603", "1280x720"];
    for (seed, size) in (0..30).map(|seed| (seed, sizes[seed / 10])).chain([(31, "1920x1080")]) {
        let tissue = screen(&scratch, "in", &format!("--seed {seed} --size {size} --frames 2"));
        for changed in changes(&scratch, "in.mkv", luma).chunks(tissue.len()) {
            assert_only_tissue(changed, &tissue, &format!("seed {seed}"));
        }
    }
}

#[test]
fn the_region_is_steady_and_follows_each_new_layout_on_any_number_of_lanes() {
    const FRAMES: usize = 12;
    let scratch = Scratch::new();
    // Other probes, other depths of the same probe, and a spectrum that comes and goes.
    let seeds = [0, 10, 20, 5, 2, 12, 22, 7, 4, 3];
    let (mut tissues, mut frames) = (Vec::new(), Vec::new());
    for seed in seeds {
        tissues.push(screen(&scratch, "part", &format!("--seed {seed} --frames {FRAMES}")));
        frames.extend(luma(&scratch, "part.mkv"));
    }
    scratch.write("in.raw", frames);
    scratch.ffmpeg("-f rawvideo -pix_fmt gray -s 640x480 -r 12 -i in.raw -c:v ffv1 in.mkv");
    for (index, changed) in changes(&scratch, "in.mkv", luma).chunks(PIXELS).enumerate() {
        assert_only_tissue(changed, &tissues[index / FRAMES], &format!("frame {index}"));
    }
    scratch.run(&format!("process in.mkv -o lanes.mkv --device cpu,cpu,cpu {CHAIN}"));
    scratch.run(&format!("process in.mkv -o lane.mkv --device cpu {CHAIN}"));
    assert!(luma(&scratch, "lanes.mkv") == luma(&scratch, "lane.mkv"));

    scratch.run("process in.mkv -o blank.mkv --chain none --blank-outside");
    let blanked = luma(&scratch, "blank.mkv");
    for layout in blanked.chunks(FRAMES * PIXELS) {
        let shown = |frame: &[u8]| frame.iter().filter(|&&level| level > 0).count();
        let counts: Vec<_> = layout.chunks(PIXELS).map(shown).collect();
        assert!(counts.iter().all(|count| count.abs_diff(counts[0]) < counts[0] / 100), "{counts:?}");
    }
}

/// Filters one frame that FFmpeg laid out as `format`, through the library.
fn filter_raw(bytes: &[u8], format: gst_video::VideoFormat, woven: bool, settings: Settings) -> Vec<u8> {
    use gst_video::VideoInterlaceMode::{Interleaved, Progressive};
    gst::init().unwrap();
    let info = gst_video::VideoInfo::builder(format, 640, 480);
    let info = info.interlace_mode(if woven { Interleaved } else { Progressive }).build().unwrap();
    let mut buffer = gst::Buffer::from_mut_slice(bytes.to_vec());
    let mut frame = gst_video::VideoFrameRef::from_buffer_ref_writable(buffer.make_mut(), &info).unwrap();
    let mut engine = Engine::new(&Lanes::open(&"auto".parse().unwrap()).unwrap(), settings);
    engine.process(Picture::try_from(&mut frame).unwrap()).unwrap();
    drop(frame);
    buffer.map_readable().unwrap().to_vec()
}

#[test]
fn colour_on_a_tinted_map_is_kept_and_the_outside_is_blanked_in_every_format() {
    use gst_video::VideoFormat::*;
    let scratch = Scratch::new();
    let mut tissue = screen(&scratch, "grey", "--seed 2 --frames 1");
    iproduct!(100..130, 300..340).for_each(|(y, x)| tissue[y * WIDTH + x] = false);
    let paint = "format=rgb24,colorchannelmixer=gg=0.92:bb=0.8,drawbox=300:100:40:30:0x2040e0:fill";
    scratch.ffmpeg(&format!("-i grey.mkv -vf {paint},drawbox=0:440:60:20:red:fill in.png"));
    let formats = [
        (I420, "yuv420p"),
        (Nv12, "nv12"),
        (Y444, "yuv444p"),
        (Y41b, "yuv411p"),
        (Yuy2, "yuyv422"),
        (Uyvy, "uyvy422"),
        (I42210le, "yuv422p10le"),
        (Rgb, "rgb24"),
        (Abgr, "abgr"),
        (Rgba64Le, "rgba64le"),
    ];
    for ((format, name), woven) in iproduct!(formats, [false, true]) {
        let input = scratch.pixels("in.png", name);
        let as_rgb = |bytes: &[u8]| {
            scratch.write("frame.raw", bytes);
            let source = format!("-f rawvideo -pix_fmt {name} -s 640x480 -i frame.raw");
            scratch.ffmpeg(&format!("{source} -sws_flags neighbor -pix_fmt rgb24 -f rawvideo -"))
        };
        let mut settings = Settings::new("tv:sigma=4".parse().unwrap(), "auto".parse().unwrap());
        let (before, after) = (as_rgb(&input), as_rgb(&filter_raw(&input, format, woven, settings.clone())));
        let changed: Vec<_> = izip!(before.chunks(3), after.chunks(3)).map(|(a, b)| a != b).collect();
        assert_only_tissue(&changed, &tissue, name);

        settings.blank_outside = true;
        let blanked = as_rgb(&filter_raw(&input, format, woven, settings));
        let rows = |rows: Range<usize>| 3 * rows.start * WIDTH..3 * rows.end * WIDTH;
        assert!(
            blanked[rows(0..40)].iter().chain(&blanked[rows(420..480)]).all(|&level| level <= 1),
            "{name}"
        );
        let middle = 3 * (115 * WIDTH + 200)..3 * (115 * WIDTH + 440);
        assert_eq!(blanked[middle.clone()], after[middle], "{name}");
    }
}

#[test]
fn deep_grey_and_compressed_screens_keep_their_furniture() {
    let scratch = Scratch::new();
    let tissue = screen(&scratch, "grey", "--seed 6 --frames 6");
    scratch.ffmpeg("-i grey.mkv -frames:v 1 -vf format=gray16le,geq=lum=p(X\\,Y)/16:i=n deep.png");
    let changed = changes(&scratch, "deep.png", |scratch, file| scratch.pixels(file, "gray16le"));
    assert_only_tissue(
        &changed.chunks(2).map(|bytes| bytes[0] | bytes[1]).collect::<Vec<_>>(),
        &tissue,
        "deep",
    );

    let clean = luma(&scratch, "grey.mkv");
    scratch.ffmpeg("-i grey.mkv -c:v libx264 -crf 23 -pix_fmt yuv420p lossy.mp4");
    for changed in changes(&scratch, "lossy.mp4", luma).chunks(PIXELS) {
        // Compression smears the scan area's edge, so a few pixels of background there may go.
        let harmed: Vec<_> = (0..PIXELS).filter(|&at| changed[at] && !tissue[at]).collect();
        let is_background = |at: usize| clean[at] == clean[PIXELS - 1];
        assert!(harmed.len() < 60 && harmed.iter().all(|&at| is_background(at)), "{harmed:?}");
    }
}

#[test]
fn a_faint_blurred_colour_box_on_smooth_tissue_is_kept() {
    let scratch = Scratch::new();
    screen(&scratch, "grey", "--seed 2 --frames 1");
    let smooth =
        "format=gray,split[a][b];[b]crop=300:280:170:70,gblur=sigma=5:sigmaV=1[b];[a][b]overlay=170:70";
    let frame = "drawbox=230:100:60:200:white@0.3:2,gblur=sigma=1,format=yuv420p";
    scratch.ffmpeg(&format!("-i grey.mkv -filter_complex {smooth},{frame} -c:v ffv1 in.mkv"));
    let changed = changes(&scratch, "in.mkv", luma);
    let sides = iproduct!([230, 231, 288, 289], 100..300).chain(iproduct!(230..290, [100, 101, 298, 299]));
    assert_eq!(sides.filter(|(x, y)| changed[y * WIDTH + x]).count(), 0);
    assert!(iproduct!(245..275, 115..200).filter(|(x, y)| changed[y * WIDTH + x]).count() > 1500);
}

#[test]
fn the_outline_is_drawn_just_inside_the_region() {
    let scratch = Scratch::new();
    scratch.ffmpeg("-f lavfi -i color=gray:size=20x10,format=rgb24 -frames:v 1 in.png");
    scratch.run("process in.png -o out.png --chain none --region 2,3,5,4 --draw-region --blank-outside");
    for (at, pixel) in scratch.pixels("out.png", "rgb24").chunks(3).enumerate() {
        let expected = match (at % 20, at / 20) {
            (3..6, 4..6) => [128; 3],
            (2..7, 3..7) => [0, 255, 0],
            _ => [0; 3],
        };
        assert_eq!(pixel, expected, "{at}");
    }
}

#[track_caller]
fn assert_taken_whole(scratch: &Scratch, input: &str) {
    let [auto, full] = ["auto", "full"].map(|region| {
        scratch.run(&format!("process {input} -o out.png --region {region} --draw-region {CHAIN}"));
        scratch.pixels("out.png", "rgb24")
    });
    assert!(auto == full, "{input}");
}

#[test]
fn a_picture_that_is_no_screen_is_taken_whole() {
    let scratch = Scratch::new();
    scratch
        .ffmpeg("-f lavfi -i color=black:size=320x240,drawbox=90:60:120:100:white:fill -frames:v 1 box.png");
    assert_taken_whole(&scratch, "box.png");
    let Some(python) = python() else { return };
    for name in ["astronaut", "camera"] {
        assert_taken_whole(&scratch, &photograph(&python, name));
    }
}

#[test]
fn a_new_probe_leaves_nothing_of_the_old_outline() {
    let scratch = Scratch::new();
    // Five frames of a sector, then five of a linear array.
    let [sector, linear] = [0, 2].map(|seed| {
        let options = format!("--seed {seed} --size 320x240 --frames 5");
        scratch.run(&format!("simulate --screen -o part.y4m --mask mask.png --overwrite {options}"));
        scratch.read("part.y4m")
    });
    let header = linear.iter().position(|&byte| byte == b'\n').unwrap();
    scratch.write("in.y4m", [&sector, &linear[header + 1..]].concat());
    let (allowed, changed) = (scratch.pixels("mask.png", "gray"), changes(&scratch, "in.y4m", luma));
    assert_eq!(changed.len(), 10 * allowed.len());
    for changed in changed.chunks(allowed.len()).skip(5) {
        assert!(
            changed.contains(&true) && izip!(changed, &allowed).all(|(&changed, &may)| may > 0 || !changed)
        );
    }
}

#[test]
fn scraps_of_a_screen_of_any_size_are_survived() {
    let scratch = Scratch::new();
    screen(&scratch, "in", "--seed 4 --frames 1");
    let (whole, lanes) = (luma(&scratch, "in.mkv"), Lanes::open(&"cpu".parse().unwrap()).unwrap());
    let mut settings = Settings::new("tv:sigma=4:iterations=1".parse().unwrap(), "auto".parse().unwrap());
    (settings.draw_region, settings.blank_outside) = (true, true);
    let mut engine = Engine::new(&lanes, settings);
    let sides = [1, 2, 3, 47, 48, 49, 51, 63, 65, 97, 130];
    for (width, height, layout) in iproduct!(sides, sides, [Layout::GRAY8, Layout::YUY2, Layout::RGB]) {
        let format = Format::new(width, height, layout, despeckle::Range::Full).unwrap();
        let bytes = [Layout::GRAY8, Layout::YUY2, Layout::RGB].iter().position(|&l| l == layout).unwrap() + 1;
        // The same engine sees the corner of a pane slide by, now interlaced and now not.
        for (step, corner) in (0..12).map(|step| (step, (20 + 31 * step) * WIDTH + 60 + 37 * step)) {
            let rows = whole[corner.min(340 * WIDTH)..].chunks(WIDTH).take(height);
            let mut pixels: Vec<u8> =
                rows.flat_map(|row| &row[..width]).flat_map(|&v| vec![v; bytes]).collect();
            let picture = Picture::new(&mut pixels, width * bytes, format.interlaced(step % 3 == 1)).unwrap();
            assert!(engine.process(picture).is_ok(), "{width}x{height}");
        }
    }
}

#[test]
fn a_slightly_narrower_scan_is_followed_within_half_a_second() {
    let scratch = Scratch::new();
    screen(&scratch, "wide", "--seed 7 --frames 32");
    let result = scratch.json("process wide.mkv -o out.mkv --chain none");
    let [x, y, width, height] = [0, 1, 2, 3].map(|at| result["region"]["box"][at].as_u64().unwrap());
    let background = luma(&scratch, "wide.mkv")[PIXELS - 1];
    let narrowed = format!(
        "if(gte(N\\,16)*between(X\\,{x}\\,{x}+7)*between(Y\\,{y}\\,{y}+{height})\\,{background}\\,p(X\\,Y))"
    );
    scratch.ffmpeg(&format!("-i wide.mkv -vf geq=lum={narrowed}:i=n -c:v ffv1 in.mkv"));
    scratch.run("process in.mkv -o out.mkv --chain none --overwrite --results out.jsonl");
    let boxes = Vec::from_iter(outputs::regions(&scratch).into_iter().map(|region| region["box"].clone()));
    assert!(boxes[..16].iter().all(|found| *found == result["region"]["box"]), "{boxes:?}");
    assert!(
        boxes[28..].iter().all(|found| *found == serde_json::json!([x + 8, y, width - 8, height])),
        "{boxes:?}"
    );
}

#[test]
fn the_benchmark_checks_its_output_on_a_screen() {
    let result = Scratch::new().json("bench --size 640x480 --seconds 0 --screen --region auto");
    assert_eq!(result["region"], "auto");
}
