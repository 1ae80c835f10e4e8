//! `/healthz` and the metrics say so when something is broken.

use std::process::Command;

use super::{Daemon, SIM};
use crate::cuda::Driver;
use crate::support::{BINARY, ROOT, Scratch, skipped, succeed, text, wait_until};

/// The value of the first sample that starts with `despeckle_` and `name`.
fn metric(daemon: &Daemon<'_>, name: &str) -> f64 {
    let metrics = text(&daemon.get("/metrics").1);
    let line = metrics.lines().find(|line| line.starts_with(&format!("despeckle_{name}")));
    line.and_then(|line| line.rsplit(' ').next()?.parse().ok()).unwrap_or_else(|| panic!("{name}: {metrics}"))
}

#[track_caller]
fn wait_for_health(daemon: &Daemon<'_>, status: u16, words: &str) {
    wait_until(words, || {
        let found = daemon.get("/healthz");
        found.0 == status && text(&found.1).contains(words)
    });
}

#[test]
fn frames_that_pass_unfiltered_are_unhealthy_unless_that_was_chosen() {
    let scratch = Scratch::new();
    let daemon = Daemon::start(&scratch, &format!("--source {SIM} --region 900,0,9,9"));
    let gauges = || ["healthy", "filter_up", "bypass"].map(|name| metric(&daemon, name));
    wait_for_health(&daemon, 503, "main: frames pass unfiltered");
    wait_until("they are counted", || metric(&daemon, "frames_failed_total") > 2.0);
    assert_eq!(gauges(), [0.0; 3]);
    daemon.request("PATCH /api/streams/main", "", r#"{"bypass": true}"#);
    wait_for_health(&daemon, 200, "healthy");
    assert_eq!(gauges(), [1.0; 3]);
}

#[test]
fn a_recording_that_fails_is_unhealthy_and_counts_its_drops_until_it_recovers() {
    let scratch = Scratch::new();
    scratch.write("rec", "in the way");
    let daemon = Daemon::start(&scratch, &format!("--source {SIM} --sink rec/a.mp4"));
    wait_for_health(&daemon, 503, "main: sink rec/a.mp4: rec");
    wait_until("drops are counted", || metric(&daemon, "sink_dropped_total") > 20.0);
    assert_eq!(metric(&daemon, "sink_up"), 0.0);
    std::fs::remove_file(scratch.path("rec")).unwrap();
    wait_for_health(&daemon, 200, "healthy");
}

#[test]
fn a_sink_that_stalls_is_unhealthy() {
    let scratch = Scratch::new();
    let sink = "gst:identity sleep-time=600000000 ! fakesink";
    let daemon = Daemon::with_config(
        &scratch,
        &format!("[[stream]]\nname = 'a'\nsource = '{SIM}'\nsinks = ['{sink}']"),
    );
    wait_for_health(&daemon, 503, "a: sink gst:identity: it takes no frames");
}

#[test]
fn a_lost_device_is_unhealthy_though_its_streams_go_on() {
    let scratch = Scratch::new();
    let daemon = Daemon::start(&scratch, &format!("--source {SIM} --device cpu,cpu --fail-lane 0:10"));
    wait_until("the lane is taken out", || daemon.log().contains("taken out"));
    wait_until("the stream goes on", || metric(&daemon, "healthy") == 1.0);
    wait_for_health(&daemon, 503, "a device has failed; now on cpu");
    assert_eq!(["device_lost", "device_info{device=\"cpu ("].map(|name| metric(&daemon, name)), [1.0; 2]);
}

fn on_mock<'a>(scratch: &'a Scratch, driver: &Driver) -> Daemon<'a> {
    let line = format!("serve --listen 127.0.0.1:0 --source {SIM} --region full");
    Daemon::spawn(scratch, driver.under(&mut scratch.command(BINARY, &line)))
}

#[test]
fn a_card_that_was_full_is_taken_back() {
    let (scratch, driver) = (Scratch::new(), Driver::new(""));
    scratch.write("full", "");
    let daemon = on_mock(&scratch, &driver);
    wait_for_health(&daemon, 503, "a device has failed; now on cpu");
    wait_until("the stream goes on", || metric(&daemon, "healthy") == 1.0);
    assert!(!scratch.path("launches").exists());
    scratch.write("launches", "");
    std::fs::remove_file(scratch.path("full")).unwrap();
    wait_for_health(&daemon, 200, "healthy");
    assert_eq!(["device_lost", "device_info{device=\"cuda:0"].map(|name| metric(&daemon, name)), [0.0, 1.0]);
    let probed = scratch.read("launches").len();
    wait_until("the stream is on the card", || scratch.read("launches").len() > 3 * probed);
}

#[test]
fn the_simulated_scanner_runs_without_pinned_memory() {
    let (scratch, driver) = (Scratch::new(), Driver::new("-DPINS=0"));
    let daemon = on_mock(&scratch, &driver);
    daemon.wait_for_more("main", "frames_in", 5);
    wait_for_health(&daemon, 200, "healthy");
    assert_eq!(
        ["frames_failed_total", "device_info{device=\"cuda:0"].map(|name| metric(&daemon, name)),
        [0.0, 1.0]
    );
}

#[test]
fn a_panic_in_a_stage_frees_nothing_early_and_leaves_nothing_to_the_next_frame() {
    let (scratch, driver) = (Scratch::new(), Driver::new("-DPANIC"));
    let daemon = on_mock(&scratch, &driver);
    wait_until("frames fail", || metric(&daemon, "frames_failed_total") > 3.0);
    assert!(daemon.log().contains("panicked") && !daemon.log().contains("misuse"));
}

#[test]
fn promtool_accepts_the_metrics() {
    let promtool = format!("{ROOT}/target/promtool");
    if !std::path::Path::new(&promtool).exists() {
        return skipped("there is no promtool; run scripts/setup --dev");
    }
    let scratch = Scratch::new();
    let stream = |name| format!("[[stream]]\nname = '{name}'\nsource = '{SIM}'\nsinks = ['null', 'null']\n");
    let daemon = Daemon::with_config(&scratch, &["a", "b\"} \\"].map(stream).concat());
    wait_for_health(&daemon, 200, "healthy");
    assert!(metric(&daemon, "latency_seconds{stream=\"a\",quantile=\"0.99\"}") > 0.0);
    assert_eq!(metric(&daemon, "device_lost"), 0.0);
    scratch.write("metrics", daemon.get("/metrics").1);
    succeed(
        Command::new(promtool)
            .args(["check", "metrics"])
            .stdin(std::fs::File::open(scratch.path("metrics")).unwrap()),
    );
}
