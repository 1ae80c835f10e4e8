//! The configuration file, and the daemon's life as a service.

use super::{Daemon, SIM};
use crate::support::{BINARY, ROOT, Scratch, text, wait_until};

#[test]
fn the_samples_are_valid() {
    let scratch = Scratch::new();
    for name in ["one-scanner.toml", "lab.toml"] {
        std::fs::copy(format!("{ROOT}/samples/{name}"), scratch.path(name)).unwrap();
        scratch.run(&format!("serve --check --config {name}"));
    }
}

#[test]
fn a_mistake_gets_its_line_and_the_nearest_key() {
    let scratch = Scratch::new();
    for (last_line, words) in [
        ("fsp = 30", "did you mean 'fps'"),
        ("sinks = [{ uri = 'a.mp4', unfilterd = true }]", "did you mean 'unfiltered'"),
        ("fps = 0", "0.01 to 1000"),
        ("bypass = 'yes'", "expected a boolean"),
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
        ("chain = 918273", "line 5: this has the wrong type; expected a string"),
        ("region = 'unclosed", "string"),
    ] {
        scratch.write(
            "bad.toml",
            format!("version = 1\n[[stream]]\nname = 'a'\nsource = 'sim://'\n{last_line}\n"),
        );
        scratch.refuses("serve --check --config bad.toml", 2, &["bad.toml, line 5", words]);
    }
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
    assert!(daemon.stream("same")["bypass"] == true && daemon.stream("changed")["bypass"] == false);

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
