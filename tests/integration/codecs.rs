//! Which codec a container gets, and at what quality.

use crate::support::{BINARY, Scratch, mean_difference, text};

const COPY: &str = "--chain none --region full --overwrite";

#[test]
fn avi_and_quicktime_keep_a_lossless_clip_bit_for_bit() {
    let scratch = Scratch::new();
    let shape = "stream=width,height,sample_aspect_ratio,r_frame_rate,nb_frames";
    for (size, format, coding) in [
        ("201x199", "yuv420p", "ffv1 in.avi"),
        ("201x199", "gray", "rawvideo in.avi"),
        ("4100x17", "gray", "ffv1 in.avi"),
        ("96x64", "bgr0", "ffv1 -level 3 in.mov"),
    ] {
        scratch.clip(size, 12, &format!("-vf fps=30000/1001,setsar=2 -pix_fmt {format} -c:v {coding}"));
        let input = coding.rsplit(' ').next().unwrap();
        let expected = (scratch.probe(input, "v", shape), scratch.pixels(input, format));
        // Each is made from the last, so our own reader is judged too.
        for [from, to] in [[input, "a.avi"], ["a.avi", "b.mov"], ["b.mov", "c.avi"]] {
            assert!(!scratch.run(&format!("process {from} -o {to} {COPY}")).contains("warning"));
            assert_eq!(scratch.probe(to, "v", shape), expected.0, "{coding}: {to}");
            assert!(scratch.pixels(to, format) == expected.1, "{coding}: {to}");
        }
    }
}

#[test]
fn avi_keeps_levels_sound_and_length_and_says_what_it_loses() {
    let scratch = Scratch::new();
    let uneven = "-vf setpts=N*N -fps_mode passthrough";
    scratch.clip("64x48", 6, &format!("-f lavfi -i sine=d=1 {uneven} -c:v mjpeg -c:a flac in.mkv"));
    assert!(scratch.run(&format!("process in.mkv -o out.avi {COPY}")).contains("uneven timestamps"));
    assert!(mean_difference(&scratch.pixels("out.avi", "rgb24"), &scratch.pixels("in.mkv", "rgb24")) < 1.0);
    assert_eq!(scratch.probe("out.avi", "v", "stream=nb_frames"), ["6"]);
    assert!((scratch.times("out.avi", "v")[3] - 0.52).abs() < 0.01);
    let [before, after] = ["in.mkv", "out.avi"].map(|name| scratch.ffmpeg(&format!("-i {name} -f s16le -")));
    assert!(before == after);
}

#[test]
fn a_lossless_clip_stays_so_unless_a_quality_is_given() {
    let scratch = Scratch::new();
    for (size, coding, options, codec, is_exact) in [
        ("64x48", "-qp 0 in.mp4", "-o out.mp4", "h264", true),
        ("64x48", "-qp 0 in.mp4", "-o out.mp4 --crf 16", "h264", false),
        ("64x48", "-c:v libx264 -qp 0 in.ts", "-o out.mov", "ffv1", true),
        ("64x48", "-lossless 1 -deadline realtime in.webm", "-o out.webm", "vp9", true),
        ("64x48", "-deadline realtime in.webm", "-o out.webm", "vp9", false),
        ("64x48", "in.mov", "-o out.mov", "h264", false),
        ("63x47", "in.mov", "-o out.mov", "ffv1", true),
    ] {
        scratch.clip(size, 3, coding);
        let (input, output) = (coding.rsplit(' ').next().unwrap(), options.split(' ').nth(1).unwrap());
        scratch.run(&format!("process {input} {options} {COPY}"));
        assert_eq!(scratch.probe(output, "v", "stream=codec_name"), [codec], "{coding} {options}");
        let same = scratch.pixels(input, "yuv444p") == scratch.pixels(output, "yuv444p");
        assert_eq!(same, is_exact, "{coding} {options}");
    }
}

#[test]
fn crf_trades_size_for_quality_in_lossy_outputs_alone() {
    let scratch = Scratch::new();
    scratch.clip("96x64", 1, "-pix_fmt yuv420p in.y4m");
    for output in ["out.mp4", "out.webm", "out.jpg"] {
        let sizes = ["--crf 4", "", "--crf 51"].map(|crf| {
            scratch.run(&format!("process in.y4m -o {output} {COPY} {crf}"));
            scratch.read(output).len()
        });
        assert!(sizes[0] > sizes[1] && sizes[1] > sizes[2], "{output}: {sizes:?}");
    }
    scratch.refuses("process in.y4m -o out.mkv --crf 20", 2, &["out.mkv", "lossless"]);
    for crf in ["52", "-1", "1.5"] {
        let output =
            scratch.command(BINARY, &format!("process in.y4m -o a.mp4 --crf {crf}")).output().unwrap();
        assert!(output.status.code() == Some(2) && text(&output.stderr).contains("0 (best) to 51"), "{crf}");
    }
    scratch.clip("96x64", 1, "lossy.mp4");
    scratch.run(&format!("process in.y4m lossy.mp4 -o all {COPY} --crf 40"));
    assert!(scratch.pixels("all/in.y4m", "yuv420p") == scratch.pixels("in.y4m", "yuv420p"));
    assert!(scratch.probe("all/lossy.mp4", "v", "format_tags=comment")[0].contains("crf=40"));
}
