//! The configuration file, and the daemon's life as a service.

use super::{Daemon, SIM};
use crate::support::{BINARY, RELEASED, ROOT, Scratch, text, wait_until};

#[test]
fn the_samples_are_valid() {
    let scratch = Scratch::new();
    for name in ["one-scanner.toml", "lab.toml"] {
        std::fs::copy(format!("{ROOT}/samples/{name}"), scratch.path(name)).unwrap();
        scratch.run(&format!("serve --check --config {name}"));
    }
}

#[test]
fn released_settings_are_valid_however_an_editor_saves_them() {
    let scratch = Scratch::new();
    for name in ["one-scanner.toml", "lab.toml"] {
        let plain = std::fs::read_to_string(format!("{RELEASED}/{name}")).unwrap();
        let windows = format!("\u{FEFF}{}", plain.replace('\n', "\r\n"));
        let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
        for saved in [plain.into_bytes(), windows.into_bytes(), utf16] {
            scratch.write(name, saved);
            scratch.run(&format!("serve --check --config {name}"));
        }
    }
}

#[test]
fn the_check_refuses_a_recording_that_cannot_be_written_and_the_unit_has_a_place_for_it() {
    let scratch = Scratch::new();
    std::fs::copy(format!("{ROOT}/samples/one-scanner.toml"), scratch.path("a.toml")).unwrap();
    // Not even root can make a file there.
    std::os::unix::fs::symlink("/proc", scratch.path("recordings")).unwrap();
    scratch.refuses("serve --check --config a.toml", 2, &["cannot record to ./recordings/filtered.mp4"]);
    scratch.refuses("serve --check --sink a.toml/b/c.mp4", 2, &["a.toml: not a directory"]);
    scratch.run("serve --check --config a.toml --recording-dir state");
    assert_eq!(scratch.names(), ["a.toml", "recordings"]);

    let unit = std::fs::read_to_string(format!("{ROOT}/samples/despeckle.service")).unwrap();
    let commands = Vec::from_iter(unit.lines().filter(|line| line.contains("despeckle serve")));
    assert!(
        commands.len() == 2
            && commands.iter().all(|line| line.contains("--recording-dir /var/lib/despeckle"))
    );
}

#[test]
fn a_mistake_gets_its_line_and_the_nearest_key() {
    let scratch = Scratch::new();
    for (last_line, words) in [
        ("fsp = 30", "did you mean 'fps'"),
        ("sinks = [{ uri = 'a.mp4', unfilterd = true }]", "did you mean 'unfiltered'"),
        ("fps = 0", "0.01 to 1000"),
        ("bypass = 'yes'", "bypass needs true or false, without quotes"),
        ("chain = 'tv:sigam=1'", "did you mean 'sigma'"),
        ("sinks = ['rstp://127.0.0.1/a']", "did you mean 'rtsp'"),
        ("sinks = ['a.mp4', 'a.mp4']", "already in use"),
        ("sinks = ['gst:nosuchelement']", "nosuchelement"),
        ("sinks = ['rtsp://0.0.0.0:8554/a']", "needs a secret"),
        ("sinks = ['igtl://0.0.0.0:18944']", "allow_insecure"),
        ("sinks = ['udp://192.0.2.1:5000']", "allow_insecure"),
        ("sinks = ['srt://0.0.0.0:9000?mode=listener']", "passphrase"),
        ("sinks = ['srt://:9000?localaddress=0.0.0.0']", "unknown srt:// parameter"),
        ("sinks = ['srt://:9000?mode=listner']", "did you mean 'listener'"),
        ("sinks = ['srt://:9000', 'srt://:9000']", "already in use"),
        ("sinks = ['rtsp://me:1@0.0.0.0/a']", "at least 8"),
        ("sinks = ['rtsp:/me:hunter@host/a']", "line 5: an address starts with rtsp://"),
        ("secret = 'open-sesame'", "belongs above"),
        ("chain = 918273", "line 5: chain needs text, in quotes"),
        ("min_iterations = '5'", "min_iterations needs a whole number, without quotes"),
        ("min_iterations = -1", "min_iterations needs a whole number from 0"),
        ("sinks = [{uri='a.mp4',max_age_hours='3'}]", "max_age_hours needs a number, without quotes"),
        ("sinks = 'a.mp4'", "sinks needs a list, in square brackets"),
        ("sinks = [{ unfiltered = true }]", "'uri' is missing"),
        ("fps =\u{A0}30", "a no-break space (U+00A0)"),
        ("\u{A0}fps = 30", "a no-break space"),
        ("fps\u{200B} = 30", "an invisible character (U+200B)"),
        ("preset = “standard”", "a curly quote (U+201C)"),
        ("preset = \"standard”", "a curly quote (U+201D)"),
        ("sinks = ['null', ‘a.mp4’]", "a curly quote"),
        ("region = 'unclosed", "string"),
    ] {
        scratch.write(
            "bad.toml",
            format!("version = 1\n[[stream]]\nname = 'a'\nsource = 'sim://'\n{last_line}\n"),
        );
        scratch.refuses("serve --check --config bad.toml", 2, &["bad.toml, line 5", words]);
    }
    scratch.write("bad.toml", "[stream]\nname = 'a'");
    scratch.refuses("serve --check --config bad.toml", 2, &["line 1", "as in [[stream]]"]);
    scratch.write("bad.toml", b"[[stream]]\nsource = 'sim://'\nname = 'Ger\xE4t'");
    scratch.refuses("serve --check --config bad.toml", 2, &["line 3", "not UTF-8"]);
    scratch.refuses("serve --check --config /dev/zero", 2, &["too large"]);
    scratch.write("bad.toml", "version = 2");
    scratch.refuses("serve --check --config bad.toml", 2, &["line 1", "version 2"]);
    scratch.refuses("serve --check --listen 0.0.0.0:8640", 2, &["needs a secret"]);
    scratch.run("serve --check --sink igtl://0.0.0.0:18944 --allow-insecure");
}

#[test]
fn a_reload_restarts_only_what_changed_and_a_bad_one_changes_nothing() {
    let scratch = Scratch::new();
    let stream =
        |name: &str, fps: u32| format!("[[stream]]\nname = '{name}'\nsource = '{SIM}'\nfps = {fps}\n");
    let daemon = Daemon::with_config(
        &scratch,
        &[stream("same", 30), stream("changed", 30), stream("removed", 30)].concat(),
    );
    daemon.wait_for_state("same", "live");
    for name in ["same", "changed"] {
        assert_eq!(daemon.request(&format!("PATCH /api/streams/{name}"), "", r#"{"bypass": true}"#).0, 200);
    }
    scratch.write("config.toml", [stream("added", 30), stream("same", 30), stream("changed", 15)].concat());
    daemon.process.signal("HUP");
    daemon.wait_for_state("added", "live");
    assert!(daemon.stream("removed").is_null());
    assert_eq!(
        ["same", "changed"].map(|name| daemon.log().matches(&format!("{name}: starting")).count()),
        [1, 2]
    );
    assert!(daemon.stream("same")["bypass"] == true && daemon.stream("changed")["bypass"] == true);

    scratch.write("config.toml", "[[straem]]");
    daemon.process.signal("HUP");
    wait_until("the mistake is logged", || daemon.log().contains("line 1: unknown key 'straem'"));
    daemon.wait_for_more("added", "frames_out", 5);
}

#[test]
fn systemd_hears_of_readiness_health_and_the_end() {
    let scratch = Scratch::new();
    let socket = std::os::unix::net::UnixDatagram::bind(scratch.path("notify")).unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    let mut command = scratch.command("sh", "-c");
    command.args(["WATCHDOG_PID=$$ exec \"$0\" serve --listen 127.0.0.1:0", BINARY]);
    let mut daemon = Daemon::spawn(
        &scratch,
        command.env("NOTIFY_SOCKET", scratch.path("notify")).env("WATCHDOG_USEC", "300000"),
    );
    let heard = || {
        let mut message = [0; 64];
        let len = socket.recv(&mut message).unwrap();
        text(&message[..len])
    };
    assert_eq!([heard(), heard()], ["READY=1", "WATCHDOG=1"]);
    daemon.wait_for_state("main", "live");
    daemon.process.signal("INT");
    wait_until("it says that it stops", || heard() == "STOPPING=1");
    assert_eq!(daemon.process.status(), Some(0));
}
