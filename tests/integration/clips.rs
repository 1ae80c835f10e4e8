//! What a clip has besides its pixels survives too.

use crate::support::{BINARY, Scratch, mean_difference, shared, succeed};

const TONE: &str = "-f lavfi -i sine=duration=1:sample_rate=48000";

#[track_caller]
fn assert_same_times(found: &[f64], expected: &[f64], what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    let mut errors = found.iter().zip(expected).map(|(a, b)| (a - found[0]) - (b - expected[0]));
    assert!(errors.all(|error| error.abs() < 0.0011), "{what}: {found:?} against {expected:?}");
}

#[test]
fn uneven_timestamps_pixel_aspect_range_and_settings_are_recorded() {
    let scratch = Scratch::new();
    let uneven = "-vf settb=1/1000,setpts=N*N*7+N*13,setsar=4/3 -fps_mode passthrough -enc_time_base 1/1000";
    for (format, range) in [("yuv420p", "tv"), ("yuvj420p", "pc")] {
        scratch.clip("64x48", 12, &format!("{uneven} -pix_fmt {format} in.mp4"));
        let times = scratch.times("in.mp4", "v");
        for output in ["out.mp4", "out.mkv", "out.webm"] {
            scratch.run(&format!("process in.mp4 -o {output} --chain tv:iterations=3 --overwrite"));
            assert_same_times(&scratch.times(output, "v"), &times, output);
            assert_eq!(scratch.probe(output, "v", "stream=color_range"), [range], "{output}");
            let aspect = scratch.probe(output, "v", "stream=sample_aspect_ratio").remove(0);
            let (x, y) = aspect.split_once(':').unwrap();
            assert!(
                (x.parse::<f64>().unwrap() / y.parse::<f64>().unwrap() - 4.0 / 3.0).abs() < 0.01,
                "{output}"
            );
            let tags = scratch.probe(output, "v", "format_tags:stream_tags").join(" ").replace('\\', "");
            assert!(
                tags.contains(concat!("despeckle ", env!("CARGO_PKG_VERSION"), " chain=tv:iterations=3")),
                "{tags}"
            );
        }
        assert!(scratch.run("process in.mp4 -o out.y4m --overwrite").contains("uneven timestamps are lost"));
        assert_eq!(scratch.probe("out.y4m", "v", "stream=sample_aspect_ratio,color_range"), ["4:3", range]);
    }
}

#[test]
fn a_turned_clip_is_displayed_the_same_way_up() {
    let scratch = Scratch::new();
    scratch.clip("64x48", 2, "-pix_fmt yuv420p flat.mp4");
    for degrees in [90, 180, 270] {
        scratch.ffmpeg("-i flat.mp4 -c copy in.mp4");
        // The track's matrix is patched in place, since FFmpeg's option for it varies by version.
        let mut bytes = scratch.read("in.mp4");
        let matrix = bytes.windows(4).position(|name| name == b"tkhd").unwrap() + 44;
        let (sin, cos) = f64::from(degrees).to_radians().sin_cos();
        for (at, value) in [(0, cos), (4, sin), (12, -sin), (16, cos)] {
            bytes[matrix + at..][..4].copy_from_slice(&((value.round() as i32) << 16).to_be_bytes());
        }
        scratch.write("in.mp4", bytes);
        let expected = scratch.pixels("in.mp4", "yuv420p");
        assert!(expected != scratch.pixels("flat.mp4", "yuv420p"));
        scratch.run("process in.mp4 -o out.mkv --chain none --overwrite");
        assert!(scratch.pixels("out.mkv", "yuv420p") == expected, "{degrees}");
        scratch.run("process in.mp4 -o out.mp4 --chain none --overwrite");
        assert_eq!(scratch.probe("out.mp4", "v", "stream=width"), ["64"]);
        assert!(mean_difference(&scratch.pixels("out.mp4", "yuv420p"), &expected) < 3.0, "{degrees}");
    }
}

#[test]
fn audio_is_copied_where_it_can_be_and_stays_in_step() {
    let scratch = Scratch::new();
    for (codec, input, outputs) in [
        ("aac", "in.mp4", [("out.mp4", "aac"), ("out.mkv", "aac"), ("out.webm", "opus")]),
        ("pcm_s16le", "in.mov", [("out.mp4", "aac"), ("out.mkv", "pcm_s16le"), ("out.webm", "opus")]),
        ("libvorbis", "in.mkv", [("out.mp4", "aac"), ("out.mkv", "vorbis"), ("out.webm", "vorbis")]),
        ("flac", "in.mkv", [("out.mp4", "aac"), ("out.mkv", "pcm_s16le"), ("out.webm", "opus")]),
        ("libopus", "in.mkv", [("out.mp4", "aac"), ("out.mkv", "opus"), ("out.webm", "opus")]),
        ("aac", "in.ts", [("out.mp4", "aac"), ("out.mkv", "aac"), ("out.webm", "opus")]),
    ] {
        // Two streams, which start after the picture does.
        let maps = "-map 0 -map 1 -map 1 -af adelay=400 -c:v libx264 -pix_fmt yuv420p";
        scratch.clip("64x48", 35, &format!("{TONE} {maps} -c:a {codec} {input}"));
        let onset = |file: &str| {
            let samples = scratch.ffmpeg(&format!("-i {file} -map 0:a:1 -ar 48000 -f u8 -"));
            let loud = |sample: &u8| sample.abs_diff(128) > 8;
            let [first, last] = [samples.iter().position(loud), samples.iter().rposition(loud)]
                .map(|at| at.unwrap() as f64 / 48e3);
            assert!((last - first - 1.0).abs() < 0.03, "{input} to {file}: the tone lasts {}", last - first);
            first + scratch.times(file, "a:1")[0] - scratch.times(file, "v")[0]
        };
        let expected = onset(input);
        for (output, stored) in outputs {
            scratch.run(&format!("process {input} -o {output} --overwrite"));
            assert_eq!(scratch.probe(output, "a", "stream=codec_name"), [stored; 2], "{input} to {output}");
            let shift = onset(output) - expected;
            assert!(shift.abs() < 0.03, "{input} to {output}: the sound moved by {shift} s");
        }
    }
    scratch.run("process in.mp4 -o mute.mp4 --no-audio");
    assert!(scratch.probe("mute.mp4", "a", "stream=codec_name").is_empty());
}

#[test]
fn the_inputs_tags_do_not_come_along_with_its_audio() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 2, &format!("{TONE} -metadata title=Smith -metadata:s:a language=deu in.mp4"));
    for output in ["out.mp4", "out.mkv"] {
        scratch.run(&format!("process in.mp4 -o {output} --chain none"));
        assert!(!scratch.read(output).windows(5).any(|bytes| bytes == b"Smith"), "{output}");
        assert!(matches!(&*scratch.probe(output, "a", "stream_tags=language")[0], "deu" | "ger"), "{output}");
    }
}

#[test]
fn a_trimmed_clip_and_a_short_track_are_read_whole() {
    let scratch = Scratch::new();
    scratch.clip("64x48", 75, "-f lavfi -i sine=duration=3 -pix_fmt yuv420p whole.mp4");
    scratch.ffmpeg("-ss 2 -i whole.mp4 -c copy trimmed.mp4");
    scratch.clip("64x48", 150, &format!("{TONE} -pix_fmt yuv420p short-audio.mp4"));
    for input in ["trimmed.mp4", "short-audio.mp4"] {
        scratch.run(&format!("process {input} -o out.mkv --chain none --overwrite"));
        assert!(scratch.pixels("out.mkv", "yuv420p") == scratch.pixels(input, "yuv420p"), "{input}");
        assert!(
            scratch.times("out.mkv", "a").len().abs_diff(scratch.times(input, "a").len()) <= 2,
            "{input}"
        );
    }
}

#[test]
fn interlaced_video_is_filtered_by_field() {
    let scratch = Scratch::new();
    let frame = [[60; 32], [180; 32]].as_flattened().repeat(12);
    for (mode, kept) in [("t", true), ("p", false)] {
        scratch.write(
            "in.y4m",
            [format!("YUV4MPEG2 W32 H24 I{mode} Cmono\nFRAME\n").as_bytes(), &frame].concat(),
        );
        scratch.run("process in.y4m -o out.y4m --chain tv:sigma=3 --overwrite");
        assert_eq!(scratch.read("out.y4m").ends_with(&frame), kept);
        for output in ["mp4", "mkv", "webm"] {
            scratch.run(&format!("process in.y4m -o out.{output} --overwrite"));
        }
    }
}

#[test]
fn any_characters_can_be_in_a_path() {
    use std::os::unix::ffi::OsStrExt;
    let scratch = Scratch::new();
    scratch.clip("32x24", 25, &format!("{TONE} -pix_fmt yuv420p in.mp4"));
    for name in ["a b ! fakesink #1 'x' \"y\" é 100%25 ?=&".as_bytes(), b"latin-\xE9"] {
        let folder = scratch.path("").join(std::ffi::OsStr::from_bytes(name));
        std::fs::create_dir(&folder).unwrap();
        let [input, output] = [".mov", ".mp4"]
            .map(|end| folder.join(std::ffi::OsStr::from_bytes(&[name, end.as_bytes()].concat())));
        std::fs::copy(scratch.path("in.mp4"), &input).unwrap();
        succeed(scratch.command(BINARY, "process -o").arg(&output).arg(&input));
        std::fs::rename(output, scratch.path("out.mp4")).unwrap();
        assert_eq!(scratch.times("out.mp4", "v").len(), 25);
    }
}

#[test]
fn memory_does_not_grow_with_the_clip() {
    let scratch = Scratch::new();
    let peak = |frames| {
        scratch.clip("640x480", frames, "-preset ultrafast -pix_fmt yuv420p in.mp4");
        succeed(
            scratch
                .command("time", "-f %M -o peak")
                .arg(BINARY)
                .args("process in.mp4 -o out.mp4 --overwrite --device cpu".split(' ')),
        );
        crate::support::text(&scratch.read("peak")).parse::<u64>().unwrap()
    };
    let (short, long) = (peak(40), peak(400));
    // The longer clip has 160 MB more of raw frames.
    assert!(long < short + 20_000, "{short} kB, then {long} kB");
}

#[test]
fn real_clips_keep_every_frame_and_its_time() {
    let Some(folder) = shared("data/video") else { return };
    let scratch = Scratch::new();
    for (name, format, audio) in [
        ("brachial_colour_doppler_ge_audio.mov", "yuv420p", 1),
        ("eye_sonosite_frozen_ui_calipers.mp4", "yuv420p", 0),
        ("tongue_philips_1080p60_speech_audio.mp4", "yuv420p", 1),
        ("tongue_ultrasonix_fullrange.avi", "yuvj420p", 0),
    ] {
        std::os::unix::fs::symlink(format!("{folder}/{name}"), scratch.path(name)).unwrap();
        let summary = scratch.json(&format!("process {name} -o out.mp4 --overwrite"));
        assert!((0.5..3.0).contains(&summary["sigma"].as_f64().unwrap()), "{summary}");
        assert_eq!(
            scratch.probe("out.mp4", "v", "stream=codec_name,profile,pix_fmt"),
            ["h264", "High", format]
        );
        assert_eq!(scratch.probe("out.mp4", "a", "stream=codec_name").len(), audio);
        let (found, expected) = (scratch.times("out.mp4", "v"), scratch.times(name, "v"));
        if name.ends_with("avi") {
            // Its packets have no times.
            assert_eq!(found.len(), expected.len());
        } else {
            assert_same_times(&found, &expected, name);
        }
    }
}

#[test]
fn a_clip_that_is_read_and_written_on_threads_fails_whole_and_with_its_first_cause() {
    let scratch = Scratch::new();
    scratch.clip("640x480", 60, "-pix_fmt gray in.y4m");
    let (line, whole) = ("process --chain levels --region full --device cpu", scratch.read("in.y4m"));
    scratch.run(&format!("{line} in.y4m -o out.y4m"));
    assert!(scratch.pixels("out.y4m", "gray") == scratch.pixels("in.y4m", "gray"));

    scratch.write("cut.y4m", &whole[..whole.len() - 1000]);
    scratch.refuses(&format!("{line} cut.y4m -o lost.y4m"), 1, &["cut.y4m"]);
    let mut limited = scratch.command("sh", "-c");
    limited.args([&format!("ulimit -f 4000; exec \"$0\" {line} cut.y4m -o lost.y4m"), BINARY]);
    scratch.refuses_command(&mut limited, 1, &["lost.y4m", "too large"]);
    scratch.refuses("process in.y4m -o lost.y4m --region 700,0,9,9", 1, &["outside the picture"]);
    assert_eq!(scratch.names(), ["cut.y4m", "in.y4m", "out.y4m"]);
}
