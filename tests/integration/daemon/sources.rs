//! Grabbers, decoders that crash, and files whose clocks jump.

use std::process::Command;

use super::{Daemon, Process, SIM, free_port};
use crate::support::{BINARY, ROOT, Scratch, succeed, text, wait_until};

#[test]
fn a_grabber_keeps_colour_and_follows_the_size_of_its_signal() {
    for kind in ["scaler", "fixed", "usb"] {
        let scratch = Scratch::new();
        scratch.write("signal", "1280x1024");
        let mut command =
            Daemon::preloading(&scratch, "fake_v4l2.c", "--source v4l2:///dev/zero --chain none");
        let daemon = Daemon::spawn(&scratch, command.env("GRABBER", kind));
        for (width, height) in [(1280, 1024), (1024, 768)].into_iter().take(if kind == "usb" { 1 } else { 2 })
        {
            scratch.write("signal", format!("{width}x{height}"));
            daemon.wait_for("main", kind, |stream| stream["state"] == "frozen" && stream["size"][0] == width);
            let log = daemon.log();
            let mode = log.lines().rfind(|line| line.starts_with("grabber: "));
            assert_eq!(mode, Some(&*format!("grabber: YUYV {width}x{height}")), "{kind}");
        }
    }
}

/// The ids of the daemon's children.
fn decoders(daemon: &Daemon<'_>) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", daemon.process.0.id())).unwrap();
    let lists = threads.filter_map(|thread| std::fs::read(thread.ok()?.path().join("children")).ok());
    lists.flat_map(|list| Vec::from_iter(text(&list).split_whitespace().map(str::to_owned))).collect()
}

fn is_running(id: &str) -> bool {
    std::fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| !line.is_empty())
}

#[test]
fn a_decoder_that_crashes_costs_only_its_stream() {
    let (scratch, udp) = (Scratch::new(), format!("udp://127.0.0.1:{}", free_port()));
    scratch.clip("64x48", 5, "-c:v ffv1 clip.mkv");
    let line = format!(
        "-v error -re -f lavfi -i testsrc2=size=64x48 -g 5 -tune zerolatency -c:v libx264 -f mpegts {udp}"
    );
    let _sender = Process::start(&mut scratch.command("ffmpeg", &line));
    for (source, named) in [("clip.mkv", "clip.mkv"), (&udp, "a: source")] {
        let config =
            format!("[[stream]]\nname = 'a'\nsource = '{source}'\n[[stream]]\nname = 'b'\nsource = '{SIM}'");
        let mut daemon = Daemon::with_config(&scratch, &config);
        daemon.wait_for_more("a", "frames_in", 12);
        // Rust's own handler takes the first SIGSEGV that no fault caused, and leaves the next to kill.
        let decoder = decoders(&daemon).remove(0);
        wait_until("the decoder dies", || {
            Command::new("sh").arg("-c").arg(format!("kill -SEGV {decoder}")).output().unwrap();
            !is_running(&decoder)
        });
        let error = format!("{named}: the decoder crashed (signal: 11 (SIGSEGV)");
        wait_until("the crash is logged", || daemon.log().contains(&error));
        for name in ["a", "b"] {
            daemon.wait_for_more(name, "frames_in", 12);
        }

        // Not even a decoder that hangs outlives the daemon.
        let decoder = decoders(&daemon).remove(0);
        succeed(Command::new("sh").arg("-c").arg(format!("kill -STOP {decoder}")));
        daemon.wait_for("a", "silence", |stream| stream["state"] == "lost" && stream["error"].is_string());
        daemon.process.signal("KILL");
        daemon.process.status();
        wait_until("the decoder ends", || !is_running(&decoder));
    }
}

#[test]
fn files_that_are_known_to_crash_decoders_play_or_are_named() {
    let cases = format!("{ROOT}/tests/cases");
    let (scratch, names) = (Scratch::new(), ["crash-ffv1-grey10.mkv", "crash-hevc-grey12.mp4"]);
    let streams = names.map(|name| format!("[[stream]]\nname = '{name}'\nsource = '{cases}/{name}'\n"));
    let daemon = Daemon::with_config(
        &scratch,
        &format!("{}[[stream]]\nname = 'b'\nsource = '{SIM}'", streams.concat()),
    );
    for name in names {
        daemon.wait_for(name, "an answer", |stream| {
            stream["error"].to_string().matches(name).count() == 1 || stream["frames_in"].as_u64() > Some(3)
        });
    }
    daemon.wait_for_more("b", "frames_in", 10);
}

#[test]
fn a_decoded_frame_stays_as_it_is_while_a_sink_holds_it() {
    let scratch = Scratch::new();
    scratch.clip("66x50", 7, "-c:v ffv1 -pix_fmt yuv420p clip.mkv");
    let sink = |held: u32| {
        let pipeline = format!("queue min-threshold-buffers={held} ! avenc_ffv1 slices=1 ! matroskamux");
        format!("{{ uri = 'gst:{pipeline} ! filesink location={held}.mkv', unfiltered = true }}")
    };
    let sinks = [0, 10].map(sink).join(", ");
    let config = format!("[[stream]]\nname = 'a'\nsource = 'clip.mkv'\ntimeout = 60\nsinks = [{sinks}]");
    let mut daemon = Daemon::with_config(&scratch, &config);
    daemon.wait_for_more("a", "frames_out", 40);
    daemon.process.signal("TERM");
    daemon.process.status();
    let clip = scratch.pixels("clip.mkv", "yuv420p");
    let number = |frame: &[u8]| clip.chunks(frame.len()).position(|original| original == frame).unwrap();
    let [at_once, held] = ["0.mkv", "10.mkv"].map(|name| {
        let pixels = scratch.pixels(name, "yuv420p");
        Vec::from_iter(scratch.times(name, "v").into_iter().zip(pixels.chunks(clip.len() / 7).map(number)))
    });
    let in_both = Vec::from_iter(held.iter().filter(|frame| at_once.iter().any(|other| other.0 == frame.0)));
    assert!(in_both.len() > 5 && in_both.iter().all(|frame| at_once.contains(frame)), "{at_once:?} {held:?}");
}

#[test]
fn a_file_plays_on_where_its_timestamps_jump() {
    let scratch = Scratch::new();
    let names = ["jump.mkv", "jump.mp4"];
    scratch.clip("64x48", 10, "-c:v ffv1 even.mkv");
    for name in names {
        scratch.ffmpeg(&format!(
            "-i even.mkv -vf setpts=PTS+gte(N\\,5)*3600/TB -fps_mode passthrough -bf 0 {name}"
        ));
    }
    let stream =
        |name| format!("[[stream]]\nname = '{name}'\nsource = '{name}'\nsinks = ['{name}.d/a.mkv']\n");
    let daemon = Daemon::with_config(&scratch, &names.map(stream).concat());
    for name in names {
        daemon.wait_for_more(name, "frames_in", 25);
        daemon.wait_for(name, "health", |stream| stream["state"] == "live" && stream["error"].is_null());
        assert!(super::segments(&scratch, &format!("{name}.d")).len() < 5);
    }
}

#[test]
fn a_gpu_pins_each_of_a_sources_buffers_once() {
    let (scratch, driver) = (Scratch::new(), crate::cuda::Driver::new(""));
    scratch.clip("96x64", 9, "-pix_fmt gray in.y4m");
    for source in
        ["in.y4m", "gst:videotestsrc is-live=true pattern=snow ! video/x-raw,format=GRAY8,width=96,height=64"]
    {
        scratch.write("pins", "");
        let mut command = scratch
            .command(BINARY, "serve --listen 127.0.0.1:0 --device cuda --chain threshold --region full");
        let daemon = Daemon::spawn(&scratch, driver.under(command.args(["--source", source])));
        daemon.wait_for_more("main", "frames_in", 40);
        let pins = text(&scratch.read("pins"));
        assert!(
            (1..=12).contains(&pins.lines().count()) && pins.lines().all(|len| len == "6144"),
            "{source}: {pins}"
        );
    }
}

#[test]
fn a_gpu_has_run_the_kernels_before_the_first_frame_comes() {
    let (scratch, driver) = (Scratch::new(), crate::cuda::Driver::new(""));
    scratch.write("launches", "");
    let line = format!("serve --listen 127.0.0.1:0 --device cuda --source igtl://127.0.0.1:{}", free_port());
    let _daemon = Daemon::spawn(&scratch, driver.under(&mut scratch.command(BINARY, &line)));
    wait_until("the marks are searched for", || text(&scratch.read("launches")).contains("marks_cut"));
}
