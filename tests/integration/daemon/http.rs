//! The routes and their guards.

use std::net::TcpStream;

use super::{Daemon, SIM, free_port};
use crate::support::{Scratch, text, wait_until};

#[test]
fn a_patch_changes_the_filter_and_nothing_else() {
    let scratch = Scratch::new();
    let daemon = Daemon::start(&scratch, &format!("--source {SIM}"));
    let patch = |body: &str| daemon.request("PATCH /api/streams/main", "", body).0;
    assert_eq!(patch(r#"{"chain": "tv:iterations=3"}"#), 200);
    for (body, status) in [
        (r#"{"source": "sim://"}"#, 400),
        (r#"{"region": "mask.png", "bypass": true}"#, 400),
        (r#"{"chain": "vt", "bypass": true}"#, 400),
        (r#"{"chain": "tv:iterations=100,tv:iterations=100"}"#, 400),
        (r#"{"chain": "tv", "preset": "standard"}"#, 400),
        ("{", 400),
        (&" ".repeat(5000), 413),
    ] {
        assert_eq!(patch(body), status, "{body}");
    }
    let stream = daemon.stream("main");
    assert!(
        stream["chain"] == "tv:iterations=3:sigma=auto:grain=1:texture=0:temporal=0:sharpen=0:approximate=0"
            && stream["bypass"] == false
            && stream["preset"].is_null()
    );
    assert_eq!(patch(r#"{"preset": "standard"}"#), 200);
    assert_eq!(daemon.stream("main")["iterations"], 15);
    assert_eq!(daemon.request("PATCH /api/streams/other", "", "{}").0, 404);
}

#[test]
fn other_hosts_and_origins_are_refused() {
    let scratch = Scratch::new();
    let daemon = Daemon::with_config(
        &scratch,
        &format!("allowed_hosts = ['proxy.test']\n[[stream]]\nname = 'a'\nsource = '{SIM}'"),
    );
    for (headers, status) in [
        ("Host: localhost:1\r\nOrigin: http://localhost:1\r\n", 200),
        ("Host: proxy.test\r\nOrigin: https://proxy.test\r\n", 200),
        ("Host: [::1]:8640\r\n", 200),
        ("Host: other.test\r\n", 403),
        ("Host: 127.0.0.1.other.test\r\n", 403),
        ("Origin: http://other.test\r\n", 403),
        ("Origin: http://127.0.0.1:1\r\n", 403),
        ("Origin: null\r\n", 403),
    ] {
        assert_eq!(daemon.request("GET /api/streams", headers, "").0, status, "{headers}");
    }
}

#[test]
fn a_secret_guards_every_route_and_no_password_is_shown() {
    let scratch = Scratch::new();
    let (closed, srt) = (free_port(), free_port());
    let config = format!(
        "secret = 'open-sesame'\n[[stream]]\nname = 'a'\nsource = 'rtsp://me:hunter-one@127.0.0.1:{closed}/x'\n\
         sinks = ['srt://127.0.0.1:{srt}?mode=listener&passphrase=hunter-two-long', 'gst:filesink location=/no/password=hunter-three']"
    );
    let mut daemon = Daemon::with_config(&scratch, &config);
    for path in ["/", "/api/streams", "/metrics", "/healthz", "/api/streams/a/preview.jpg", "/nothing"] {
        for headers in ["", "Authorization: Bearer open-sesam\r\n", "Authorization: Basic !\r\n"] {
            assert_eq!(daemon.request(&format!("GET {path}"), headers, "").0, 401, "{path} {headers}");
        }
    }
    // That is "x:open-sesame".
    assert_eq!(daemon.request("GET /", "Authorization: Basic eDpvcGVuLXNlc2FtZQ==\r\n", "").0, 200);
    daemon.headers = "Authorization: Bearer open-sesame\r\n".into();
    daemon.wait_for("a", "errors", |stream| {
        stream["error"].is_string() && stream["sinks"][1]["error"].is_string()
    });
    let shown = [daemon.log(), text(&daemon.get("/api/streams").1), text(&daemon.get("/metrics").1)].concat();
    assert!(!shown.contains("hunter") && !shown.contains("sesame"), "{shown}");
}

#[test]
fn a_name_stays_text_in_the_metrics() {
    let scratch = Scratch::new();
    let daemon = Daemon::with_config(&scratch, &format!("[[stream]]\nname = 'a\"}} 1\\'\nsource = '{SIM}'"));
    daemon.wait_for_state("a\"} 1\\", "live");
    let metrics = text(&daemon.get("/metrics").1);
    assert!(metrics.contains("despeckle_state{stream=\"a\\\"} 1\\\\\",state=\"live\"} 1\n"), "{metrics}");
}

#[test]
fn clients_are_limited_and_idle_ones_are_let_go() {
    let scratch = Scratch::new();
    let daemon = Daemon::start(&scratch, &format!("--source {SIM}"));
    let _idle: Vec<_> = (0..64).map(|_| TcpStream::connect(&daemon.address).unwrap()).collect();
    assert_eq!(daemon.get("/").0, 503);
    wait_until("there is room again", || daemon.get("/").0 == 200);
}
