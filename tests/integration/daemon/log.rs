//! The log's levels, and where it is written.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use super::{Daemon, Process, SIM, free_port};
use crate::support::{BINARY, Scratch, text, wait_until};

#[test]
fn debug_shows_formats_clients_and_the_decoder_but_no_password() {
    let (scratch, closed, igtl) = (Scratch::new(), free_port(), free_port());
    let config = format!(
        "[[stream]]\nname = 'a'\nsource = '{SIM}'\nsinks = ['igtl://:{igtl}']\n\
         [[stream]]\nname = 'b'\nsource = 'rtsp://me:hunter-one@127.0.0.1:{closed}/x'"
    );
    scratch.write("config.toml", config);
    let daemon = Daemon::start(&scratch, "--config config.toml --log-level debug");
    wait_until("a client connects", || std::net::TcpStream::connect(("127.0.0.1", igtl)).is_ok());
    for words in ["debug: a: the source delivers video/x-raw", " joined", " left", "decodes rtsp://me:***@"] {
        wait_until(words, || daemon.log().contains(words));
    }
    assert!(!daemon.log().contains("hunter"));
}

#[test]
fn the_variable_sets_the_level_and_the_journal_gets_priorities() {
    let scratch = Scratch::new();
    scratch.write("log", "");
    let log = scratch.path("log").metadata().unwrap();
    let mut command = scratch.command(BINARY, "serve --listen 127.0.0.1:0 --device cpu --source missing.mp4");
    command.env("DESPECKLE_LOG", "error").env("JOURNAL_STREAM", format!("{}:{}", log.dev(), log.ino()));
    let daemon = Daemon::spawn(&scratch, &mut command);
    wait_until("the error is logged", || daemon.log().contains("missing.mp4"));
    assert!(daemon.log().lines().all(|line| line.starts_with("<3>despeckle: main: source: ")));
}

#[test]
fn an_unknown_level_is_refused_unless_the_option_replaces_it() {
    let scratch = Scratch::new();
    let mut command = scratch.command(BINARY, "serve --check");
    scratch.refuses_command(command.env("DESPECKLE_LOG", "loud"), 2, &["DESPECKLE_LOG", "'loud'"]);
    let output = command.args(["--log-level", "warn"]).output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
}

#[test]
fn the_daemon_runs_and_stops_cleanly_when_nobody_reads_its_log() {
    let (scratch, port) = (Scratch::new(), free_port());
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = scratch.command(BINARY, &format!("serve --listen {port} --source {SIM}"));
    let mut daemon = Process::start(command.stdout(Stdio::null()).stderr(closed));
    wait_until("it listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    daemon.signal("TERM");
    assert_eq!(daemon.status(), Some(0));
}
