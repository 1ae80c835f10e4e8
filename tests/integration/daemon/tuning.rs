//! Changes to a running stream: over HTTP and by a reload, and how they are kept.

use std::io::Read;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{Daemon, SIM, free_port, segments};
use crate::support::{Scratch, text, wait_until};

const PATCH: &str = "PATCH /api/streams/a";
const SAVE: &str = "POST /api/streams/a/save";

#[test]
fn corners_bound_the_filter_and_no_path_is_taken() {
    let scratch = Scratch::new();
    scratch.clip("160x120", 1, "mask.png");
    scratch.clip("160x120", 1, "-vf setsar=2 -pix_fmt gray still.y4m");
    let daemon = Daemon::start(&scratch, "--source still.y4m --name a --chain threshold:level=255");
    daemon.wait_for("a", "a frame", |stream| stream["pixel_aspect"] == 2.0);
    for region in [r#""mask.png""#, "[[0,0],[9,9]]", "[[-1,0],[9,0],[0,9]]", r#""200,0,9,9""#, "7"] {
        assert_eq!(
            daemon.send(PATCH, &format!(r#"{{"region": {region}, "bypass": true}}"#)).0,
            400,
            "{region}"
        );
    }
    let (_, stream) =
        daemon.send(PATCH, r#"{"region": [[20, 10], [120.2, 10], [20, 110]], "marks": "filter"}"#);
    assert_eq!(
        (&stream["region_setting"], &stream["unsaved"]),
        (&json!("20,10 120,10 20,110"), &json!(["region", "marks"]))
    );
    daemon.wait_for("a", "the region", |stream| stream["region"]["box"] == json!([20, 10, 99, 99]));
    daemon.wait_for_more("a", "frames_in", 3);
    let mask = image::load_from_memory(&daemon.get("/api/streams/a/region.png").1).unwrap().into_luma8();
    let (before, after) = (daemon.snapshot("a", "?unfiltered=1"), daemon.snapshot("a", "?unfiltered=0"));
    for (x, y, level) in after.enumerate_pixels() {
        let is_inside = x >= 20 && y >= 10 && x + y < 129;
        assert_eq!(
            (mask[(x, y)][0] > 0, level[0]),
            (is_inside, if is_inside { 0 } else { before[(x, y)][0] })
        );
    }
    let (_, stream) = daemon.send("POST /api/streams/a/revert", "");
    assert_eq!((&stream["region_setting"], &stream["unsaved"]), (&json!("auto"), &json!([])));
}

#[test]
fn a_stream_that_blanks_can_only_be_narrowed() {
    let scratch = Scratch::new();
    let stream = |name, region| {
        format!("[[stream]]\nname='{name}'\nsource='{SIM}'\nregion='{region}'\nblank_outside=true\n")
    };
    let daemon = Daemon::with_config(&scratch, &(stream("a", "20,20,50,50") + &stream("b", "auto")));
    for (name, body, status) in [
        ("a", r#"{"region": "full"}"#, 403),
        ("a", r#"{"region": "auto"}"#, 403),
        ("a", r#"{"region": "20,20,51,50"}"#, 403),
        ("a", r#"{"blank_outside": false}"#, 400),
        ("a", r#"{"region": [[20, 20], [70, 20], [20, 70]]}"#, 200),
        ("a", r#"{"region": "20,20,50,50"}"#, 200),
        ("b", r#"{"region": "0,0,160,120"}"#, 403),
    ] {
        assert_eq!(daemon.send(&format!("PATCH /api/streams/{name}"), body).0, status, "{body}");
    }
}

#[test]
fn a_frame_from_before_the_blanking_is_not_repeated() {
    let scratch = Scratch::new();
    let source = "gst:videotestsrc pattern=white is-live=true ! video/x-raw,framerate=1/100";
    let file = |keys: &str| {
        format!("[[stream]]\nname='a'\nsource='{source}'\nfps=30\ntimeout=100\nregion='0,0,9,9'\n{keys}")
    };
    let daemon = Daemon::with_config(&scratch, &file(""));
    daemon.wait_for("a", "repeats", |stream| stream["repeated"].as_u64() > Some(0));
    assert!(daemon.snapshot("a", "")[(99, 99)][0] > 200);
    scratch.write("config.toml", file("blank_outside=true"));
    daemon.process.signal("HUP");
    wait_until("it is black", || {
        ["", "?unfiltered"].iter().all(|query| daemon.snapshot("a", query)[(99, 99)][0] == 0)
    });
    assert_eq!(daemon.stream("a")["frames_in"], 1);
}

#[test]
fn a_save_changes_only_its_keys_in_any_encoding() {
    let file = |chain: &str, more: &str| {
        format!(
            "# Ger\u{e4}t\r\n[[stream]]\r\nname = 'other'\r\nsource = '{SIM}'\r\n\r\n[[stream]]\r\nname = 'a'\r\n\
             # Why\r\n{chain}   # calm\r\nsource = '{SIM}'\r\n{more}\r\n[[stream.sinks]]\r\nuri = 'null'\r\n# End\r\n"
        )
    };
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| format!("\u{FEFF}{text}").into(),
        |text| text.chars().map(|letter| letter as u8).collect(),
        |text| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for encode in encodings {
        let scratch = Scratch::new();
        scratch.write("real.toml", encode(&file("preset = 'gentle'", "")));
        std::fs::set_permissions(scratch.path("real.toml"), PermissionsExt::from_mode(0o640)).unwrap();
        std::os::unix::fs::symlink("real.toml", scratch.path("link.toml")).unwrap();
        let daemon = Daemon::start(&scratch, "--config link.toml");
        daemon.send(PATCH, r#"{"chain": "gaussian", "region": "1,2,30,40"}"#);
        assert_eq!(daemon.send(SAVE, "").1["unsaved"], json!([]));
        let expected = file("chain = \"gaussian:sigma=1\"", "region = \"1,2,30,40\"\r\n");
        assert!(scratch.read("real.toml") == encode(&expected), "{}", text(&scratch.read("real.toml")));
        assert_eq!(scratch.path("real.toml").metadata().unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(daemon.get("/api/config.toml").0, 404);

        daemon.send(PATCH, r#"{"preset": "smooth", "region": "full"}"#);
        scratch.write("real.toml", expected.replace("# Why", "blank_outside = true"));
        assert!(daemon.send(SAVE, "").1["error"].as_str().unwrap().contains("reload"));
        scratch.write("real.toml", "half an edit [");
        assert_eq!((daemon.send(SAVE, "").0, &scratch.read("real.toml")[..]), (409, &b"half an edit ["[..]));
        assert_eq!(scratch.names(), ["link.toml", "log", "real.toml"]);
    }
}

#[test]
fn flags_become_a_file_with_the_tuning_and_no_password() {
    let scratch = Scratch::new();
    let srt = format!("srt://127.0.0.1:{}?mode=listener&passphrase=hunter-two-long", free_port());
    let mut daemon = Daemon::start(
        &scratch,
        &format!("--source {SIM} --name a --fps 20 --start manual --sink a.mkv {srt}"),
    );
    daemon.send(PATCH, r#"{"preset": "gentle", "marks": "filter"}"#);
    assert_eq!(daemon.send(SAVE, "").0, 409);
    let file = text(&daemon.get("/api/config.toml").1);
    daemon.process.signal("TERM");
    assert!(daemon.process.status() == Some(0) && daemon.log().contains("not saved: chain=tv"));
    assert!(!file.contains("hunter"), "{file}");
    let stream = Daemon::with_config(&scratch, &file.replace("=***", "=hunter-two-long")).stream("a");
    assert_eq!(
        [&stream["preset"], &stream["marks"], &stream["recording"]],
        [&json!("gentle"), &json!("filter"), &json!(false)]
    );
}

#[test]
fn a_reload_of_the_tuning_keeps_the_clients_and_what_it_does_not_touch() {
    let (scratch, port) = (Scratch::new(), free_port());
    let file = |keys: &str| {
        format!("[[stream]]\nname='a'\nsource='{SIM}'\nsinks=['igtl://127.0.0.1:{port}']\n{keys}")
    };
    let daemon = Daemon::with_config(&scratch, &file(""));
    daemon.wait_for_state("a", "live");
    let mut client = TcpStream::connect(("127.0.0.1", port)).unwrap();
    daemon.send(PATCH, r#"{"preset": "gentle"}"#);
    scratch.write("config.toml", file("region='8,8,99,99'\ndraw_region=true"));
    daemon.process.signal("HUP");
    daemon.wait_for("a", "the region", |stream| stream["region"]["box"] == json!([8, 8, 99, 99]));
    client.read_exact(&mut vec![0; 30 * 160 * 120]).unwrap();
    assert_eq!(daemon.log().matches("a: starting").count(), 1);

    scratch.write("config.toml", file("fps=10"));
    daemon.process.signal("HUP");
    wait_until("it restarts", || daemon.log().matches("reloaded").count() == 2);
    let stream = daemon.stream("a");
    assert_eq!([&stream["preset"], &stream["unsaved"]], [&json!("gentle"), &json!(["chain"])]);
}

#[test]
fn recordings_wait_for_their_signal_and_their_start_and_name_their_settings() {
    let scratch = Scratch::new();
    let sinks = ["mkv", "mp4", "ts", "igs.mha"]
        .map(|end| format!("{{uri='manual/a.{end}', start='manual'}}"))
        .join(",");
    let config =
        format!("[[stream]]\nname='a'\nsource='late.y4m'\nchain='gaussian'\nsinks=['auto/a.mkv',{sinks}]");
    let daemon = Daemon::with_config(&scratch, &config);
    let wait_for_states = |[auto, manual]: [&str; 2]| {
        daemon.wait_for("a", manual, |stream| {
            (0..5).all(|sink| {
                stream["sinks"][sink]["recording"]["state"] == if sink == 0 { auto } else { manual }
            })
        });
    };
    daemon.wait_for_more("a", "frames_out", 5);
    wait_for_states(["waiting", "off"]);
    assert!(segments(&scratch, "auto").is_empty());
    scratch.clip("64x48", 9, "-pix_fmt yuv420p early.y4m");
    std::fs::rename(scratch.path("early.y4m"), scratch.path("late.y4m")).unwrap();
    wait_for_states(["recording", "off"]);
    assert!(
        segments(&scratch, "manual").is_empty()
            && daemon.stream("a")["sinks"][1]["recording"]["free_bytes"].is_u64()
    );

    daemon.send(PATCH, r#"{"recording": true}"#);
    wait_for_states(["recording"; 2]);
    daemon.wait_for_more("a", "frames_in", 30);
    daemon.send(PATCH, r#"{"chain": "wiener"}"#);
    wait_until("new segments begin", || segments(&scratch, "manual").len() == 8);
    daemon.wait_for_more("a", "frames_in", 5);
    daemon.send(PATCH, r#"{"recording": false}"#);
    wait_for_states(["recording", "off"]);
    let files = segments(&scratch, "manual");
    let naming = |chain: &str| files.iter().filter(|file| text(&scratch.read(file)).contains(chain)).count();
    assert_eq!(
        [files.len(), naming("chain=gaussian:sigma=1 region=auto"), naming("chain=wiener")],
        [8, 4, 4]
    );
    assert!(
        files
            .iter()
            .filter(|file| !file.ends_with(".igs.mha"))
            .all(|file| !scratch.times(file, "v").is_empty())
    );
}

#[test]
fn small_things_in_the_api_are_right() {
    let scratch = Scratch::new();
    let mut daemon = Daemon::with_config(
        &scratch,
        &format!("secret='s\u{e9}same ouvre'\n[[stream]]\nname='a'\nsource='{SIM}'"),
    );
    daemon.headers = "Authorization: Bearer s\u{e9}same ouvre\r\n".into();
    for (request, status) in
        [("PUT /api/streams/a", 405), ("GET /nothing", 404), ("GET /api/streams/%FF", 400)]
    {
        let (found, body) = daemon.send(request, "");
        assert!(found == status && body["error"].is_string(), "{request}");
    }
    daemon.wait_for("a", "the grain", |stream| stream["estimates"]["grain"].as_f64() >= Some(1.0));
    let highest = daemon.send("GET /api/streams/a/limits", "").1["steps"][0]["iterations"].as_f64().unwrap();
    let set = |iterations| daemon.send(PATCH, &format!(r#"{{"chain": "tv:iterations={iterations}"}}"#)).0;
    assert_eq!([set(highest), set(highest + 1.0)], [200, 400]);
    assert_eq!(daemon.send(PATCH, r#"{"recording": true}"#).0, 400);
}
