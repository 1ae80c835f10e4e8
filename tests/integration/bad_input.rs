//! Each fault gets one clear message and a non-zero exit, and leaves nothing behind.

use std::process::Stdio;

use rand::prelude::*;

use crate::support::{BINARY, Scratch, succeed, text, wait_until};

#[test]
fn files_that_are_no_video() {
    let scratch = Scratch::new();
    scratch.write("empty.mp4", "");
    scratch.write("text.mp4", "These are the minutes of the meeting.\n".repeat(50));
    scratch.write("tiny.mp4", [1, 2, 3]);
    scratch.write("zeros.mp4", [0; 5000]);
    scratch.ffmpeg("-f lavfi -i sine=duration=0.2 sound.wav");
    scratch.ffmpeg("-f lavfi -i sine=duration=0.2 sound.mp4");
    succeed(&mut scratch.command("mkfifo", "pipe.mp4"));
    for (input, cause) in [
        ("missing.mp4", "No such file"),
        ("%03d.png", "no file matches"),
        ("empty.mp4", "empty"),
        ("text.mp4", "not a video"),
        ("tiny.mp4", "not a video"),
        ("zeros.mp4", "not a video"),
        ("sound.wav", "no video"),
        ("sound.mp4", "no video"),
        ("pipe.mp4", "not a regular file"),
    ] {
        scratch.refuses(&format!("process {input} -o new/out.mp4"), 1, &[input, cause]);
    }
}

#[test]
fn wrong_settings() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 2, "in.y4m");
    for (options, status, words) in [
        ("-o out.mp4 --chain vt", 2, "did you mean 'tv'"),
        ("-o out.mp4 --chain tv:sigam=2", 2, "did you mean 'sigma'"),
        ("-o out.mp4 --chain tv:iterations=1001", 2, "0 to 1000"),
        ("-o out.mp4 --preset standrad", 2, "did you mean 'standard'"),
        ("-o out.mp4 --device gpu", 2, "unknown device"),
        ("-o out.mp4 --region 1,2,3", 2, "X,Y,W,H"),
        ("-o out.mp4 --region 32,0,5,5", 1, "outside the picture"),
        ("-o out.mp4 --device cuda:99", 1, "cannot use CUDA"),
        ("-o out.mp5", 2, "did you mean 'mp4'"),
        ("-o out.png", 1, "number them"),
        ("in.y4m -o out.mp4", 2, "go into a folder"),
    ] {
        scratch.refuses(&format!("process in.y4m {options}"), status, &[words]);
    }
}

#[test]
fn frames_that_are_too_large() {
    let scratch = Scratch::new();
    scratch.write("in.y4m", "YUV4MPEG2 W4000000000 H4000000000\nFRAME\n");
    image::GrayImage::new(16_385, 2).save(scratch.path("in.png")).unwrap();
    scratch.clip("16386x2", 1, "-c:v ffv1 in.mkv");
    for input in ["in.y4m", "in.png", "in.mkv"] {
        scratch.refuses(&format!("process {input} -o out.mkv"), 1, &[input, "16384"]);
    }
    image::GrayImage::new(16_384, 2).save(scratch.path("in.png")).unwrap();
    scratch.run("process in.png -o out.png");
}

#[test]
fn a_frame_rate_that_would_outrun_the_clock() {
    let scratch = Scratch::new();
    scratch.write("in.y4m", "YUV4MPEG2 W2 H2 F1:2147483647 Cmono\n".to_owned() + &"FRAME\n1234".repeat(12));
    scratch.refuses("process in.y4m -o out.y4m", 1, &["in.y4m", "frame rate"]);
}

#[test]
fn nothing_is_replaced_unasked_and_an_input_never() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 2, "in.y4m");
    scratch.clip("32x24", 2, "%d.png");
    let original = scratch.read("in.y4m");
    std::os::unix::fs::symlink("in.y4m", scratch.path("soft.y4m")).unwrap();
    std::fs::hard_link(scratch.path("in.y4m"), scratch.path("hard.y4m")).unwrap();
    for line in [
        "in.y4m -o ./in.y4m",
        "in.y4m -o soft.y4m",
        "soft.y4m -o hard.y4m",
        "in.y4m -o .",
        "%d.png -o %d.png",
        "2.png -o %d.png",
        "1.png -o 2.png --region 2.png",
    ] {
        scratch.refuses(&format!("process {line} --overwrite"), 1, &["is an input"]);
    }
    scratch.refuses("process in.y4m -o %d.png", 1, &["--overwrite"]);
    scratch.write("out.mkv", "precious");
    scratch.refuses("process in.y4m -o out.mkv", 1, &["out.mkv", "--overwrite"]);
    scratch.write("cut.y4m", &original[..original.len() - 1]);
    scratch.refuses("process cut.y4m -o out.mkv --overwrite", 1, &["truncated"]);
    assert_eq!((scratch.read("out.mkv"), scratch.read("in.y4m")), (b"precious".to_vec(), original));
}

#[test]
fn a_truncated_file_never_passes_as_whole() {
    let scratch = Scratch::new();
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(7);
    for (options, name) in [
        ("", "a.mp4"),
        ("-g 1 -movflags faststart", "b.mp4"),
        ("-g 5 -movflags frag_keyframe+empty_moov", "c.mp4"),
        ("-g 1", "a.mkv"),
        ("-live 1 -c:v libvpx", "a.webm"),
        ("-c:v mjpeg", "a.avi"),
        ("", "a.ts"),
        ("", "a.flv"),
        ("", "a.mxf"),
        ("", "a.mpg"),
        ("-s 720x576", "a.dv"),
        ("", "a.wmv"),
        ("", "a.ogv"),
        ("", "a.y4m"),
        ("-frames:v 1", "a.png"),
        ("-frames:v 1", "a.jpg"),
        ("-frames:v 1 -pix_fmt gray", "a.tif"),
    ] {
        scratch.clip("96x64", 20, &format!("-pix_fmt yuv420p {options} {name}"));
        scratch.run(&format!("process {name} -o whole.y4m --overwrite"));
        let bytes = scratch.read(name);
        for _ in 0..3 {
            // An odd length cannot fall between two packets of a transport stream.
            scratch.write(
                &format!("cut-{name}"),
                &bytes[..random.random_range(bytes.len() / 4..bytes.len() * 9 / 10) | 1],
            );
            scratch.refuses(&format!("process cut-{name} -o out.mkv"), 1, &[name]);
        }
    }
    for name in ["b.mp4", "a.mkv", "a.y4m"] {
        let bytes = scratch.read(name);
        scratch.write(name, &bytes[..bytes.len() * 3 / 4]);
        let summary = scratch.json(&format!("process {name} -o out.mkv --salvage --overwrite"));
        assert!((1..20).contains(&summary["frames"].as_u64().unwrap()), "{summary}");
        assert!(summary["warnings"].to_string().contains("truncated"), "{summary}");
    }
}

#[test]
fn random_damage_ends_in_success_or_an_error_and_never_in_a_crash() {
    let scratch = Scratch::new();
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(3);
    for (frames, name) in
        [(5, "in.mp4"), (5, "in.mkv"), (2, "in.y4m"), (1, "in.png"), (1, "in.jpg"), (1, "in.tif")]
    {
        scratch.clip("32x24", frames, name);
        let original = scratch.read(name);
        for round in 0..8 {
            let mut bytes = original.clone();
            let reach = if round % 2 == 0 { 64 } else { bytes.len() };
            (0..3).for_each(|_| bytes[random.random_range(0..reach)] = random.random());
            scratch.write(name, bytes);
            let output = scratch.command(BINARY, &format!("process {name} -o out.mkv")).output().unwrap();
            assert!(matches!(output.status.code(), Some(0 | 1)), "{name} {round}: {}", text(&output.stderr));
            assert_eq!(std::fs::remove_file(scratch.path("out.mkv")).is_ok(), output.status.success());
        }
    }
}

#[test]
fn a_codec_that_cannot_be_had_is_named_and_no_package_is_advised() {
    let scratch = Scratch::new();
    for (options, name, codec) in
        [("-c:v ljpeg -pix_fmt bgr24", "in.avi", "LJPG"), ("-c:v avrp", "in.mov", "AVrp")]
    {
        scratch.clip("64x48", 2, &format!("{options} {name}"));
        let output = scratch.command(BINARY, &format!("process {name} -o out.y4m")).output().unwrap();
        let said = text(&output.stderr);
        assert!(
            output.status.code() == Some(1) && said.contains(codec) && !said.contains("install"),
            "{said}"
        );
    }
}

#[test]
fn a_disk_that_takes_no_more() {
    let scratch = Scratch::new();
    scratch.clip("320x240", 60, "in.y4m");
    // GStreamer's own cache must not be what hits the limit.
    scratch.run("process in.y4m -o warm.mkv");
    for output in ["out.mp4", "out.mkv", "out.webm", "out.y4m", "out/%d.png"] {
        let mut command = scratch.command("sh", "-c");
        command.args(["ulimit -f 40 && exec \"$0\" process in.y4m -o \"$1\"", BINARY, output]);
        scratch.refuses_command(&mut command, 1, &[output]);
    }
}

#[test]
fn a_missing_codec_names_its_package() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 2, "-pix_fmt yuv420p in.mp4");
    scratch.clip("32x24", 2, "in.y4m");
    let system =
        text(&succeed(&mut scratch.command("pkg-config", "--variable=pluginsdir gstreamer-1.0")).stdout);
    let plugins = Scratch::new();
    for name in
        ["coreelements", "app", "playback", "typefindfunctions", "videoconvertscale", "isomp4", "matroska"]
    {
        let file = format!("libgst{name}.so");
        std::os::unix::fs::symlink(format!("{system}/{file}"), plugins.path(&file)).unwrap();
    }
    for (line, package) in [
        ("in.mp4 -o out.y4m", "libav"),
        ("in.y4m -o out.mp4", "plugins-ugly"),
        ("in.y4m -o out.mkv", "libav"),
        ("in.y4m -o out.webm", "plugins-good"),
    ] {
        let mut command = scratch.command(BINARY, &format!("process {line}"));
        command
            .env("GST_PLUGIN_SYSTEM_PATH_1_0", plugins.path(""))
            .env("GST_REGISTRY_1_0", plugins.path("registry"));
        scratch.refuses_command(&mut command, 1, &[&format!("gstreamer1.0-{package}")]);
    }
}

#[test]
fn a_stub_or_an_old_driver_means_the_cpu_or_an_error() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 1, "in.png");
    let driver = |init: u32, version: u32| {
        let rest = ["cuDeviceGetCount", "cuGetErrorString", "cuCtxCreate_v3", "cuMemAllocAsync"]
            .map(|name| format!("int {name}() {{ return 34; }}"));
        format!(
            "int cuInit() {{ return {init}; }} int cuDriverGetVersion(int* v) {{ *v = {version}; return 0; }} {}",
            rest.join(" ")
        )
    };
    for (source, why) in [
        (String::new(), "lacks cuInit"),
        (driver(34, 12_040), "stub"),
        (driver(0, 11_040), "CUDA 11.4"),
        (driver(803, 12_040), "803"),
    ] {
        scratch.write("driver.c", source);
        succeed(&mut scratch.command("cc", "-shared -fPIC driver.c -o libcuda.so"));
        let command = |device: &str| {
            let mut command =
                scratch.command(BINARY, &format!("process in.png -o out.png --overwrite --device {device}"));
            command.env("LD_LIBRARY_PATH", scratch.path(""));
            command
        };
        scratch.refuses_command(&mut command("cuda"), 1, &[why]);
        let said = text(&succeed(&mut command("auto")).stderr);
        let lines: Vec<_> = said.lines().collect();
        assert!(lines.len() == 2 && lines[0].contains(why) && lines[1].contains("on cpu"), "{said}");
    }
}

#[test]
fn an_interrupt_stops_the_work_and_cleans_up() {
    let scratch = Scratch::new();
    scratch.clip("640x480", 200, "-preset ultrafast in.mp4");
    for (signal, output) in [("-INT", "out.mp4"), ("-TERM", "out/%d.png")] {
        let line = format!("process in.mp4 -o {output} --chain tv:iterations=1000:sigma=2 --device cpu");
        let mut child = scratch.command(BINARY, &line).stderr(Stdio::null()).spawn().unwrap();
        let writing =
            |name: &String| scratch.path(name).read_dir().is_ok_and(|mut files| files.next().is_some());
        wait_until("a frame is written", || scratch.names().iter().any(writing));
        succeed(scratch.command("sh", "-c").arg(format!("kill {signal} {}", child.id())));
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_eq!(scratch.names(), ["in.mp4"]);
    }
}

#[test]
fn one_bad_input_does_not_stop_the_others() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 2, "good.avi");
    let output = scratch.command(BINARY, "process bad.avi good.avi -o out").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stderr).ends_with("1 of 2 inputs failed"));
    assert_eq!(scratch.times("out/good.avi", "v").len(), 2);
}
