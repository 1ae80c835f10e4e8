//! Network sinks, recordings, and sinks that stall or fail.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::{Daemon, Process, SIM, free_port, segments};
use crate::support::{BINARY, Scratch, mean_difference, text, wait_until};

/// Reads a few frames with FFmpeg. Returns the last as grey, or FFmpeg's complaint.
pub(super) fn watch(scratch: &Scratch, input: &str) -> Result<Vec<u8>, String> {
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

/// An RTSP client that does no more than it is told. Its pictures go to a socket that nobody reads.
struct Viewer {
    socket: BufReader<TcpStream>,
    url: String,
    session: String,
}

impl Viewer {
    fn connect(address: &str) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        Self { socket: BufReader::new(socket), url: format!("rtsp://{address}/a"), session: String::new() }
    }

    /// Whether the server agrees.
    fn ask(&mut self, method: &str, path: &str, headers: &str) -> bool {
        let request =
            format!("{method} {}{path} RTSP/1.0\r\nCSeq: 1\r\n{}{headers}\r\n", self.url, self.session);
        // If it has hung up, there is no answer.
        let _ = self.socket.get_mut().write_all(request.as_bytes());
        let head = Vec::from_iter(
            (&mut self.socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
        );
        if let Some(line) = head.iter().find(|line| line.starts_with("Session:")) {
            self.session = format!("{}\r\n", line.split(';').next().unwrap());
        }
        head.first().is_some_and(|status| status.contains(" 200 "))
    }

    fn play(address: &str, drain: &std::net::UdpSocket) -> Option<Self> {
        let (mut viewer, port) = (Self::connect(address), drain.local_addr().unwrap().port());
        let transport = format!("Transport: RTP/AVP;unicast;client_port={port}-{port}\r\n");
        (viewer.ask("SETUP", "/stream=0", &transport) && viewer.ask("PLAY", "", "")).then_some(viewer)
    }
}

#[test]
fn rtsp_clients_that_idle_or_vanish_give_way_and_those_that_watch_do_not() {
    let (scratch, rtsp) = (Scratch::new(), format!("127.0.0.1:{}", free_port()));
    let daemon = Daemon::start(&scratch, &format!("--source {SIM} --chain none --sink rtsp://{rtsp}/a"));
    daemon.wait_for_state("main", "live");
    let drain = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let play = || Viewer::play(&rtsp, &drain);
    let keep_alive = |viewers: &mut [Viewer]| viewers.iter_mut().all(|it| it.ask("GET_PARAMETER", "", ""));
    let fill = |viewers: &mut Vec<Viewer>| {
        while viewers.len() < 16 {
            assert!(keep_alive(viewers));
            viewers.push(play().expect("there is a place"));
        }
    };

    let (mut idle, mut viewers) = (Vec::from_iter((0..16).map(|_| Viewer::connect(&rtsp))), Vec::new());
    fill(&mut viewers);
    assert!(idle.iter_mut().all(|it| it.socket.read(&mut [0]).unwrap() == 0));
    assert!(keep_alive(&mut viewers) && play().is_none());

    // They go without a TEARDOWN, and leave their sessions behind.
    viewers.truncate(1);
    wait_until("their going is noticed", || keep_alive(&mut viewers) && play().is_some());
    fill(&mut viewers);

    // All but the oldest fall silent.
    wait_until("a silent one gives way", || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        keep_alive(&mut viewers[..1]) && play().is_some()
    });
    assert!(keep_alive(&mut viewers[..1]) && !keep_alive(&mut viewers[1..]));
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
    assert!(daemon.stream("main")["sinks"][1]["error"].is_null());
    wait_until("the health shows it", || text(&daemon.get("/healthz").1).starts_with("main: sink a.mkv"));
}
