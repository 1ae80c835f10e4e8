//! Network sinks, recordings, and sinks that stall or fail.

use std::net::TcpStream;

use super::{Daemon, Process, SIM, free_port};
use crate::support::{BINARY, Scratch, mean_difference, text, wait_until};

/// Reads a few frames with FFmpeg. Returns the last as grey, or FFmpeg's complaint.
fn watch(scratch: &Scratch, input: &str) -> Result<Vec<u8>, String> {
    let line = format!(
        "40 ffmpeg -v error -analyzeduration 1500000 {input} -frames:v 5 -pix_fmt gray -f rawvideo -"
    );
    let output = scratch.command("timeout", &line).output().unwrap();
    if output.status.success() && !output.stdout.is_empty() {
        Ok(output.stdout[output.stdout.len() / 5 * 4..].to_vec())
    } else {
        Err(text(&output.stderr))
    }
}

/// The segments in `folder`, in order.
fn segments(scratch: &Scratch, folder: &str) -> Vec<String> {
    let entries = scratch.path(folder).read_dir().into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display())).collect();
    names.sort();
    names
}

#[test]
fn ffmpeg_gets_the_picture_by_rtsp_srt_and_udp() {
    let scratch = Scratch::new();
    scratch.run("simulate -o still.png --size 160x120");
    let [rtsp, srt, udp] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
    let config = format!(
        "[[stream]]\nname = 'a'\nsource = 'still.png'\nsinks = ['rtsp://{rtsp}/after', \
         {{ uri = 'rtsp://me:sesame@{rtsp}/before', unfiltered = true }}, 'srt://{srt}?mode=listener', 'udp://{udp}']"
    );
    let daemon = Daemon::with_config(&scratch, &config);
    daemon.wait_for_state("a", "frozen");
    for (input, query) in [
        (format!("-rtsp_transport tcp -i rtsp://{rtsp}/after"), ""),
        (format!("-rtsp_transport udp -i rtsp://{rtsp}/after"), ""),
        (format!("-i rtsp://me:sesame@{rtsp}/before"), "?unfiltered"),
        (format!("-i srt://{srt}"), ""),
        (format!("-i udp://{udp}"), ""),
    ] {
        let difference =
            mean_difference(&watch(&scratch, &input).expect(&input), &daemon.snapshot("a", query));
        assert!(difference < 3.0, "{input}: {difference}");
    }
    for login in ["", "me:wrong@"] {
        assert!(watch(&scratch, &format!("-i rtsp://{login}{rtsp}/before")).unwrap_err().contains("401"));
    }
    let other = Scratch::new();
    let relay = Daemon::start(&other, &format!("--source rtsp://me:sesame@{rtsp}/before"));
    relay.wait_for_more("main", "frames_in", 10);
}

#[test]
fn a_reload_sends_rtsp_clients_away_and_serves_new_ones() {
    let (scratch, rtsp) = (Scratch::new(), format!("rtsp://127.0.0.1:{}/a", free_port()));
    let config = |fps| format!("[[stream]]\nname = 'a'\nsource = '{SIM}'\nfps = {fps}\nsinks = ['{rtsp}']");
    let mut daemon = Daemon::with_config(&scratch, &config(30));
    daemon.wait_for_state("a", "live");
    let line = format!(
        "-v error -analyzeduration 500000 -rtsp_transport tcp -i {rtsp} -threads 1 -update 1 seen.png"
    );
    let mut client = Process::start(&mut scratch.command("ffmpeg", &line));
    wait_until("the client watches", || scratch.path("seen.png").exists());
    scratch.write("config.toml", config(20));
    daemon.process.signal("HUP");
    client.status();
    wait_until("the new stream is served", || watch(&scratch, &format!("-i {rtsp}")).is_ok());
    daemon.process.signal("TERM");
    assert_eq!(daemon.process.status(), Some(0));
    assert!(!daemon.log().contains("cannot listen"));
}

#[test]
fn rtsp_clients_are_limited() {
    use std::io::Read;
    let (scratch, rtsp) = (Scratch::new(), format!("127.0.0.1:{}", free_port()));
    let daemon = Daemon::start(&scratch, &format!("--source {SIM} --sink rtsp://{rtsp}/a"));
    daemon.wait_for_state("main", "live");
    let mut clients: Vec<_> = (0..17).map(|_| TcpStream::connect(&rtsp).unwrap()).collect();
    clients[16].set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
    assert_eq!(clients[16].read(&mut [0]).unwrap(), 0);
    drop(clients);
    wait_until("there is room again", || watch(&scratch, &format!("-i rtsp://{rtsp}/a")).is_ok());
}

#[test]
fn stalled_clients_and_sinks_cost_only_themselves_and_do_not_hold_up_the_end() {
    let scratch = Scratch::new();
    let [rtsp, igtl] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let sinks = format!(
        "['gst:identity sleep-time=600000000 ! fakesink', 'igtl://{igtl}', 'rtsp://{rtsp}/a', 'rec/a.mp4']"
    );
    let mut daemon = Daemon::with_config(
        &scratch,
        &format!("[[stream]]\nname = 'a'\nsource = 'sim://?size=320x240'\nsinks = {sinks}"),
    );
    daemon.wait_for_state("a", "live");
    let _never_reads = TcpStream::connect(&igtl).unwrap();
    let line = format!(
        "-v error -analyzeduration 500000 -rtsp_transport tcp -i rtsp://{rtsp}/a -threads 1 -update 1 first.png"
    );
    let stalled = Process::start(&mut scratch.command("ffmpeg", &line));
    wait_until("the client watches", || scratch.path("first.png").exists());
    stalled.signal("STOP");
    daemon.wait_for("a", "the stalled sinks drop", |stream| {
        (0..2).all(|sink| stream["sinks"][sink]["dropped"].as_u64() > Some(60))
    });
    watch(&scratch, &format!("-rtsp_transport tcp -i rtsp://{rtsp}/a")).unwrap();

    daemon.process.signal("TERM");
    assert_eq!(daemon.process.status(), Some(0));
    assert!(scratch.times(&segments(&scratch, "rec")[0], "v").len() > 60);
}

#[test]
fn recordings_play_after_a_kill_and_both_pictures_have_the_same_times() {
    let scratch = Scratch::new();
    let sink = |path: &str, unfiltered: bool| {
        format!("{{ uri = '{path}', segment_seconds = 3, unfiltered = {unfiltered} }},")
    };
    let sinks = [
        sink("after/a.mkv", false),
        sink("before/%03d.mkv", true),
        sink("mp4/a.mp4", false),
        sink("ts/a.ts", false),
    ]
    .concat();
    let mut daemon = Daemon::with_config(
        &scratch,
        &format!("[[stream]]\nname = 'a'\nsource = '{SIM}'\nsinks = [{sinks}]"),
    );
    wait_until("a second segment begins", || segments(&scratch, "mp4").len() >= 2);
    daemon.wait_for_more("a", "frames_out", 45);
    daemon.process.signal("KILL");
    daemon.process.status();
    for folder in ["after", "before", "mp4", "ts"] {
        for segment in &segments(&scratch, folder)[..2] {
            let output = scratch
                .command(
                    "ffmpeg",
                    &format!("-v quiet -i {segment} -pix_fmt gray -fps_mode passthrough -f rawvideo -"),
                )
                .output();
            assert!(output.unwrap().stdout.len() >= 10 * 160 * 120, "{segment}");
        }
    }
    let [after, before] = ["after", "before"].map(|folder| segments(&scratch, folder).remove(0));
    assert_eq!(before, "before/000.mkv");
    assert_eq!(scratch.times(&after, "v"), scratch.times(&before, "v"));
    assert!(scratch.pixels(&after, "gray") != scratch.pixels(&before, "gray"));
}

#[test]
fn limits_remove_the_oldest_segments_and_nothing_else() {
    let scratch = Scratch::new();
    for folder in ["size", "age"] {
        std::fs::create_dir(scratch.path(folder)).unwrap();
        for name in ["a-20200101000000.mkv", "a-notes.mkv", "a.mkv", "b-20200101000000.mkv"] {
            scratch.write(&format!("{folder}/{name}"), "old");
        }
    }
    let sinks = "[{ uri = 'size/a.mkv', max_megabytes = 0.5 }, { uri = 'age/a.mkv', max_age_hours = 0.0005, segment_seconds = 1 }]";
    let daemon =
        Daemon::with_config(&scratch, &format!("[[stream]]\nname = 'a'\nsource = '{SIM}'\nsinks = {sinks}"));
    daemon.wait_for_more("a", "frames_out", 200);
    for folder in ["size", "age"] {
        let names = segments(&scratch, folder);
        assert!((4..=12).contains(&names.len()) && !names[0].contains("2020"), "{names:?}");
        assert_eq!(
            names[names.len() - 3..],
            ["a-notes.mkv", "a.mkv", "b-20200101000000.mkv"].map(|name| format!("{folder}/{name}"))
        );
    }
}

#[test]
fn a_full_disk_stops_the_recording_and_nothing_else() {
    let scratch = Scratch::new();
    // GStreamer's own cache must not be what hits the limit.
    scratch.run("serve --check");
    let mut command = scratch.command("sh", "-c");
    command.args([
        &format!(
            "ulimit -f 200 && exec \"$0\" serve --listen 127.0.0.1:0 --source '{SIM}' --sink a.mkv null"
        ),
        BINARY,
    ]);
    let daemon = Daemon::spawn(&scratch, &mut command);
    daemon.wait_for("main", "the recording fails", |stream| stream["sinks"][0]["error"].is_string());
    daemon.wait_for_more("main", "frames_out", 30);
    assert!(daemon.stream("main")["sinks"][1]["error"].is_null() && daemon.get("/healthz").0 == 200);
}
