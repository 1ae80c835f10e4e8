//! A clip that has lost frames is refused or salvaged, and one that has not is never taken for damaged.

use rand::prelude::*;

use crate::support::{Scratch, mean_difference};

const PLAIN: &str = "--chain none --region full --no-audio --overwrite";

/// 100 noisy frames at 25 a second, whose mean level rises by 2 with each.
fn numbered(scratch: &Scratch, options: &str, name: &str) {
    let frames = "color=size=96x64:rate=25,format=yuv420p,geq=lum=25+2*N+20*random(1):cb=128:cr=128";
    scratch.ffmpeg(&format!("-f lavfi -i {frames} -frames:v 100 {options} {name}"));
}

fn fill_the_middle(scratch: &Scratch, name: &str, byte: impl FnMut() -> u8) {
    let mut bytes = scratch.read(name);
    let middle = bytes.len() * 45 / 100..bytes.len() * 55 / 100;
    bytes[middle].fill_with(byte);
    scratch.write(name, bytes);
}

#[test]
fn a_hole_is_refused_in_any_container() {
    let (scratch, mut random) = (Scratch::new(), rand_chacha::ChaCha8Rng::seed_from_u64(5));
    for (options, name) in [
        ("", "a.mp4"),
        ("-c:v libx265 -crf 10 -x265-params log-level=none", "hevc.mp4"),
        ("-g 10 -movflags frag_keyframe+empty_moov", "fragments.mp4"),
        ("-c:v prores", "a.mov"),
        ("-q 3", "a.avi"),
        ("-c:v rawvideo", "yuv.avi"),
        ("-c:v mjpeg -strict -1 -seekable 0", "piped.avi"),
        ("", "h264.mkv"),
        ("-q 3", "a.ts"),
        ("-c:v libx264", "a.m2ts"),
        ("-c:v ffv1 -g 1 -cluster_size_limit 1", "a.mkv"),
        ("-c:v libvpx -g 10 -live 1", "a.webm"),
        ("-q 3", "a.flv"),
        ("", "a.mxf"),
        ("-q 2", "a.mpg"),
        ("-q 2", "a.wmv"),
        ("-q 9", "a.ogv"),
        ("", "a.h264"),
    ] {
        numbered(&scratch, options, name);
        let summary = scratch.json(&format!("process {name} -o whole.y4m {PLAIN}"));
        assert!(summary["frames"] == 100 && summary["salvaged"] == false, "{summary}");
        fill_the_middle(&scratch, name, || 0);
        scratch.refuses(&format!("process {name} -o out.y4m {PLAIN}"), 1, &[name, "--salvage"]);
        // A bare stream has no structure for garbage to break.
        if name != "a.h264" {
            fill_the_middle(&scratch, name, || random.random());
            scratch.refuses(&format!("process {name} -o out.y4m {PLAIN}"), 1, &[name]);
        }
    }
}

#[test]
fn salvaged_frames_keep_their_own_times_and_the_loss_is_named() {
    let scratch = Scratch::new();
    for (options, name) in [
        ("-g 1", "a.mp4"),
        ("-c:v mjpeg -strict -1 -q 2", "a.mov"),
        ("-c:v mjpeg -strict -1 -q 2", "a.avi"),
        ("-c:v rawvideo -pix_fmt bgr24", "bitmaps.avi"),
        ("-c:v libx264 -g 1", "a.ts"),
    ] {
        numbered(&scratch, options, name);
        let whole = scratch.pixels(name, "gray");
        fill_the_middle(&scratch, name, || 0);
        let summary = scratch.json(&format!("process {name} -o out.mkv --salvage {PLAIN}"));
        let (frames, times) = (scratch.pixels("out.mkv", "gray"), scratch.times("out.mkv", "v"));
        let numbers = Vec::from_iter(times.iter().map(|time| ((time - times[0]) * 25.0).round() as usize));
        assert!((80..95).contains(&numbers.len()) && numbers.last() == Some(&99), "{name}: {numbers:?}");

        let level = |frames: &[u8], index: usize| {
            mean_difference(&frames[index * 96 * 64..][..96 * 64], &[0; 96 * 64])
        };
        let misplaced =
            |&(index, &number): &(usize, &usize)| (level(&frames, index) - level(&whole, number)).abs() > 1.0;
        // The frame in which the hole begins may be spoilt.
        assert!(numbers.iter().enumerate().filter(misplaced).count() <= 1, "{name}: {numbers:?}");
        let resumed = numbers.windows(2).rfind(|pair| pair[1] > pair[0] + 1).unwrap()[1];
        let is_named =
            summary["warnings"].to_string().contains(&format!("to {:.2} s", resumed as f64 / 25.0));
        assert!(is_named && summary["salvaged"] == true, "{summary}");
    }
}

#[test]
fn packets_that_are_missing_from_a_transport_stream_are_noticed() {
    let (scratch, mut random) = (Scratch::new(), rand_chacha::ChaCha8Rng::seed_from_u64(1));
    numbered(&scratch, "-q 2 -g 1", "in.ts");
    let whole = scratch.read("in.ts");
    let is_inside_a_frame = |packet: usize| whole[188 * packet + 1..][..2] == [1, 0];
    for _ in 0..5 {
        let places = std::iter::repeat_with(|| random.random_range(20..whole.len() / 188 - 20));
        let packet = places.into_iter().find(|&packet| (packet..packet + 3).all(is_inside_a_frame)).unwrap();
        scratch.write("cut.ts", [&whole[..188 * packet], &whole[188 * (packet + 2)..]].concat());
        scratch.refuses("process cut.ts -o out.y4m", 1, &["damaged", "--salvage"]);
    }
}

#[test]
fn gaps_cuts_joins_and_padding_are_no_damage() {
    let scratch = Scratch::new();
    let gap = "-vf select=not(between(n\\,20\\,39)) -fps_mode passthrough";
    for name in ["gap.mp4", "gap.avi", "gap.ts", "gap.mkv"] {
        numbered(&scratch, gap, name);
    }
    numbered(&scratch, &format!("{gap} -c:v rawvideo -pix_fmt bgr24"), "gap-bitmaps.avi");
    numbered(&scratch, "-x264-params open-gop=1:keyint=12:scenecut=0:b-adapt=0", "open.mkv");
    scratch.ffmpeg("-ss 1 -i open.mkv -c copy cut.mp4");
    // A recording that begins between two key frames.
    numbered(&scratch, "-c:v libx264 -g 10", "early.ts");
    scratch.write("late.ts", &scratch.read("early.ts")[188 * 23..]);
    numbered(&scratch, "-c:v libvpx -pass 1 -auto-alt-ref 1 -lag-in-frames 16", "hidden.webm");
    numbered(&scratch, "-c:v libvpx -pass 2 -auto-alt-ref 1 -lag-in-frames 16", "hidden.webm");
    numbered(&scratch, "-c:v libxvid -bf 2", "packed.avi");
    numbered(&scratch, "-flags ildct+ilme", "interlaced.ts");
    numbered(&scratch, "-target pal-vcd", "disc.mpg");
    numbered(&scratch, "-c:v libx264", "first.ts");
    numbered(&scratch, "-c:v libx264 -output_ts_offset 4", "second.ts");
    scratch.write("joined.ts", [scratch.read("first.ts"), scratch.read("second.ts")].concat());
    scratch.write("padded.ts", [scratch.read("first.ts"), vec![0; 1000]].concat());
    scratch.write("trailer.mp4", [scratch.read("gap.mp4"), vec![b'?'; 500]].concat());
    scratch.write("trailer.mkv", [scratch.read("gap.mkv"), b"Saved by a scanner.".repeat(9)].concat());
    scratch.ffmpeg("-f lavfi -i color=black:size=64x48:duration=1 -c:v rawvideo -pix_fmt rgb24 black.mov");
    let names = "gap.mp4 gap.avi gap.ts gap.mkv gap-bitmaps.avi cut.mp4 late.ts hidden.webm packed.avi \
                 interlaced.ts disc.mpg joined.ts padded.ts trailer.mp4 trailer.mkv black.mov";
    for name in names.split(' ') {
        let summary = scratch.json(&format!("process {name} -o out.y4m {PLAIN}"));
        assert_eq!(summary["frames"], scratch.times(name, "v").len(), "{name}");
        assert_eq!(summary["warnings"].to_string().contains("key frame"), name == "late.ts", "{summary}");
    }
}

#[test]
fn joined_segments_with_sound_are_read_to_their_end() {
    let scratch = Scratch::new();
    let options =
        "-f lavfi -i sine=duration=2 -c:v libx264 -g 12 -pix_fmt yuv420p -f hls -hls_time 0.5 list.m3u8";
    scratch.clip("96x64", 50, options);
    let parts = scratch.names().into_iter().filter(|name| name.ends_with(".ts"));
    scratch.write("joined.ts", Vec::from_iter(parts.flat_map(|name| scratch.read(&name))));
    let summary = scratch.json("process joined.ts -o out.mkv --chain none --region full");
    assert!(summary["warnings"] == serde_json::json!([]), "{summary}");
    assert!(scratch.pixels("out.mkv", "yuv420p") == scratch.pixels("joined.ts", "yuv420p"));
    assert!(scratch.times("out.mkv", "a").len().abs_diff(scratch.times("joined.ts", "a").len()) <= 2);

    // A part with other streams makes the demuxer start afresh.
    scratch.clip("96x64", 10, "-c:v libx264 -pix_fmt yuv420p mute.ts");
    scratch.write("mixed.ts", [scratch.read("joined.ts"), scratch.read("mute.ts")].concat());
    assert_eq!(scratch.json("process mixed.ts -o mixed.mkv --chain none --region full")["frames"], 60);
}
