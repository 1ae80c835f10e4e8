//! Whose files a recording deletes, and who may read its own.

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use super::{Daemon, SIM, segments};
use crate::support::{BINARY, Scratch, text, wait_until};

fn make_old(scratch: &Scratch, name: &str) {
    let long_ago = SystemTime::now() - Duration::from_secs(1_000_000);
    std::fs::File::open(scratch.path(name)).unwrap().set_modified(long_ago).unwrap();
}

fn config(sinks: &[&str], keys: &str) -> String {
    let sinks = String::from_iter(sinks.iter().map(|uri| format!("{{ uri = '{uri}', {keys} }},")));
    format!("[[stream]]\nname = 'a'\nsource = '{SIM}'\nsinks = [{sinks}]")
}

#[test]
fn a_sink_deletes_what_it_wrote_before_a_kill_and_nothing_else() {
    let scratch = Scratch::new();
    let ours = ["n/%05d.mp4", "n/room1%03d.ts", "n/a.mkv", "n/a.ts"];
    let mut daemon = Daemon::with_config(
        &scratch,
        &config(&[&ours[..], &["n/room12%03d.ts"]].concat(), "segment_seconds = 1"),
    );
    wait_until("there are segments", || segments(&scratch, "n").len() >= 15);
    daemon.process.signal("KILL");
    daemon.process.status();
    // A segment that was killed before its header has no tag, and no frame either.
    let (stubs, written): (Vec<_>, Vec<_>) =
        segments(&scratch, "n").into_iter().partition(|name| scratch.read(name).len() < 2000);
    stubs.iter().for_each(|name| std::fs::remove_file(scratch.path(name)).unwrap());
    let (mut kept, mut doomed): (Vec<_>, Vec<_>) =
        written.into_iter().partition(|name| name.starts_with("n/room12"));

    // As version 0.1.0 tagged them. Only a name with a time says which sink that was.
    for name in ["n/a-20200101000000.mkv", "n/00900.mp4"] {
        let muxer = if name.ends_with("mp4") { "mp4mux" } else { "matroskamux" };
        let line = format!(
            "-q videotestsrc num-buffers=9 ! x264enc ! taginject tags=comment=despeckle-0.1.0 ! {muxer} ! filesink location={name}"
        );
        crate::support::succeed(&mut scratch.command("gst-launch-1.0", &line));
        (if name.ends_with("mp4") { &mut kept } else { &mut doomed }).push(name.to_owned());
    }
    for name in ["n/20240317.mp4", "n/00901.mp4", "n/a-20200101000001.mkv", "n/a-notes.mkv", "n/a.mkv"] {
        scratch.write(name, "someone's");
        kept.push(name.to_owned());
    }
    std::fs::copy(scratch.path("n/00000.mp4"), scratch.path("n/00902.mp4")).unwrap();
    kept.push("n/00902.mp4".to_owned());
    kept.iter().chain(&doomed).for_each(|name| make_old(&scratch, name));

    let daemon = Daemon::with_config(&scratch, &config(&ours, "max_age_hours = 24"));
    for name in &doomed {
        wait_until(&format!("{name} is deleted"), || {
            daemon.log().contains(&format!("deleted ./{name}, for max_age"))
        });
    }
    wait_until("the count goes on", || scratch.path("n/00903.mp4").exists());
    daemon.wait_for_more("a", "frames_out", 40);
    assert!(kept.iter().all(|name| scratch.path(name).exists()), "{kept:?}");
    assert_eq!(daemon.log().matches("deleted").count(), doomed.len());
    assert_eq!(daemon.log().matches("the limits leave alone").count(), 3);
}

#[test]
fn limits_hold_and_a_segment_that_cannot_be_deleted_stops_nothing() {
    for limit in ["max_megabytes = 0.3", "max_age_hours = 0.0002, segment_seconds = 1"] {
        let scratch = Scratch::new();
        scratch.write("config.toml", config(&["r/%03d.mkv"], limit));
        let daemon = Daemon::spawn(
            &scratch,
            &mut Daemon::preloading(&scratch, "undeletable.c", "--config config.toml"),
        );
        wait_until("later segments are deleted", || daemon.log().contains("deleted ./r/002.mkv"));
        assert!(scratch.path("r/000.mkv").exists() && !scratch.path("r/001.mkv").exists());
        // The warning comes when the round of deleting is over.
        let sink = || daemon.stream("a")["sinks"][0].clone();
        wait_until("it warns", || sink()["warning"].to_string().contains("cannot delete ./r/000.mkv"));
        assert!(sink()["error"].is_null());
        assert_eq!(daemon.log().matches("cannot delete").count(), 1);
        assert!(text(&daemon.get("/metrics").1).contains("%03d.mkv\"} 0\n# HELP despeckle_latency"));
    }
}

#[test]
fn recordings_and_their_new_folders_are_private() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("open")).unwrap();
    std::fs::set_permissions(scratch.path("open"), PermissionsExt::from_mode(0o755)).unwrap();
    let sinks = "new/deep/%d.mp4 new/deep/%d.ts open/%d.mkv 'gst:filesink location=open/own.raw'";
    let mut command = scratch.command("sh", "-c");
    command.args([
        &format!("umask 0 && exec \"$0\" serve --listen 127.0.0.1:0 --source '{SIM}' --sink {sinks}"),
        BINARY,
    ]);
    let _daemon = Daemon::spawn(&scratch, &mut command);
    let files = ["new/deep/0.mp4", "new/deep/0.ts", "open/0.mkv", "open/own.raw"];
    wait_until("they are written", || files.iter().all(|name| scratch.path(name).exists()));
    let mode = |name| scratch.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(files.map(mode), [0o600; 4]);
    assert_eq!(["new", "new/deep", "open"].map(mode), [0o700, 0o700, 0o755]);
}
