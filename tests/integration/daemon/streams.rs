//! Sources, pacing, the signal, overload and failed lanes.

use super::{Daemon, Process, SIM, free_port};
use crate::support::{BINARY, Scratch, shared, wait_until};

fn is_card(picture: &image::GrayImage) -> bool {
    let share = |level: u8| {
        picture.iter().filter(|found| found.abs_diff(level) < 20).count() as f64 / picture.len() as f64
    };
    share(32) > 0.9 && share(220) > 0.003
}

#[test]
fn network_sources_are_followed_through_absence_death_and_a_new_size() {
    let scratch = Scratch::new();
    for (scheme, ours, theirs) in [("udp", "", "?pkt_size=1316"), ("srt", "?mode=caller", "?mode=listener")] {
        let address = format!("{scheme}://127.0.0.1:{}", free_port());
        let config = format!(
            "[[stream]]\nname = 'a'\nsource = '{address}{ours}'\n[[stream]]\nname = 'b'\nsource = '{SIM}'"
        );
        let daemon = Daemon::with_config(&scratch, &config);
        daemon.wait_for_state("a", "lost");
        for (width, height) in [(320, 240), (200, 150)] {
            assert_eq!(daemon.get("/healthz").0, 503);
            let line = format!(
                "-v error -re -f lavfi -i testsrc2=size={width}x{height} -g 10 -c:v libx264 -tune zerolatency -f mpegts {address}{theirs}"
            );
            let sender = Process::start(&mut scratch.command("ffmpeg", &line));
            daemon.wait_for("a", "live", |stream| stream["state"] == "live" && stream["size"][0] == width);
            assert!(!is_card(&daemon.snapshot("a", "")) && daemon.get("/healthz").0 == 200);
            drop(sender);
            daemon.wait_for_state("a", "lost");
            daemon.wait_for_more("a", "frames_out", 3);
            let card = daemon.snapshot("a", "?unfiltered");
            assert!(
                is_card(&card) && card.dimensions() == (width, height) && is_card(&daemon.snapshot("a", ""))
            );
            assert_eq!(daemon.stream("b")["state"], "live");
        }
    }
}

#[test]
fn a_sweep_plays_as_a_source() {
    let scratch = Scratch::new();
    scratch.run("simulate --size 96x64 --frames 3 -o sweep.mha");
    scratch.run("simulate --size 96x64 --frames 3 -o %d.png");
    let daemon = Daemon::start(&scratch, "--source sweep.mha --chain none");
    daemon.wait_for_more("main", "frames_in", 7);
    let shown = daemon.snapshot("main", "");
    assert!(
        (0..3).any(|frame| image::open(scratch.path(&format!("{frame}.png"))).unwrap().into_luma8() == shown)
    );
}

#[test]
fn a_dicom_cine_plays_as_a_source() {
    let Some(cine) = shared("data/dicom/us_echo_cine_jpeg_ybr422_30f.dcm") else { return };
    let scratch = Scratch::new();
    let daemon = Daemon::start(&scratch, &format!("--source {cine}"));
    daemon.wait_for_more("main", "frames_in", 35);
    assert_eq!(daemon.stream("main")["state"], "live");
    assert_eq!(daemon.snapshot("main", "").dimensions(), (320, 240));
}

#[test]
fn the_region_is_drawn_and_its_outside_blanked_without_any_stage() {
    let scratch = Scratch::new();
    scratch.run("simulate --screen --seed 2 --frames 4 -o grey.mkv");
    scratch.ffmpeg("-i grey.mkv -vf format=yuv420p,drawbox=0:0:640:30:blue:fill -c:v ffv1 screen.mkv");
    let daemon = Daemon::start(&scratch, "--source screen.mkv --chain none --draw-region --blank-outside");
    daemon.wait_for_more("main", "frames_out", 3);
    let picture =
        image::load_from_memory(&daemon.get("/api/streams/main/snapshot.png").1).unwrap().into_rgb8();
    assert!(picture.rows().take(40).flatten().all(|pixel| pixel.0.iter().all(|&level| level < 4)));
    let green =
        picture.pixels().filter(|&&image::Rgb([red, green, _])| green > red.saturating_add(100)).count();
    assert!((1000..20_000).contains(&green), "{green}");
}

#[test]
fn blanking_leaves_the_outside_to_unfiltered_sinks_alone() {
    let scratch = Scratch::new();
    scratch.run("simulate --screen --seed 2 --frames 4 -o screen.mkv");
    let config = "[[stream]]\nname = 'main'\nsource = 'screen.mkv'\nblank_outside = true\n\
        sinks = [{ uri = 'gst:pngenc ! multifilesink location=whole%d.png', unfiltered = true }]\n\
        [[stream]]\nname = 'misfit'\nsource = 'screen.mkv'\nblank_outside = true\nregion = '900,0,9,9'";
    let daemon = Daemon::with_config(&scratch, config);
    daemon.wait_for_more("main", "frames_out", 3);
    let brightest = |picture: &image::GrayImage, rows| {
        *picture.rows().take(rows).flatten().map(|pixel| &pixel[0]).max().unwrap()
    };
    let shown = |name: &str| {
        let preview = image::load_from_memory(&daemon.get(&format!("/api/streams/{name}/preview.jpg")).1);
        [daemon.snapshot(name, ""), daemon.snapshot(name, "?unfiltered"), preview.unwrap().into_luma8()]
    };
    // The banner is in the first 30 rows.
    assert!(shown("main").iter().all(|picture| brightest(picture, 32) < 4 && brightest(picture, 480) > 200));
    let status = daemon.stream("main");
    assert_eq!((&status["region"]["view"], &status["blanked"]), (&"scan".into(), &0.into()));
    crate::support::wait_until("the sink has written", || scratch.path("whole1.png").exists());
    assert!(brightest(&image::open(scratch.path("whole0.png")).unwrap().into_luma8(), 32) > 200);

    assert_eq!(daemon.request("PATCH /api/streams/main", "", r#"{"bypass": true}"#).0, 200);
    for name in ["main", "misfit"] {
        daemon.wait_for_more(name, "blanked", 2);
        assert!(shown(name).iter().all(|picture| brightest(picture, 480) < 4), "{name}");
    }
    assert!(daemon.stream("misfit")["error"].to_string().contains("frames are made black"));
    assert!(crate::support::text(&daemon.get("/metrics").1).contains("despeckle_frames_blanked_total"));
}

#[test]
fn a_screen_that_fades_in_and_then_stands_still_is_surveyed() {
    let scratch = Scratch::new();
    scratch.run("simulate --screen --seed 2 --size 320x240 -o screen.png");
    scratch.ffmpeg("-loop 1 -i screen.png -frames:v 3000 -vf format=yuv420p,fade=in:0:10 -qp 0 -preset ultrafast still.mkv");
    let daemon = Daemon::start(&scratch, "--source still.mkv --blank-outside");
    daemon.wait_for_more("main", "reused", 3);
    let status = daemon.stream("main");
    assert!(
        status["region"]["view"] == "scan" && status["region"]["box"][2].as_u64() < Some(200),
        "{status}"
    );
}

#[test]
fn a_source_that_ends_or_sends_short_buffers_is_retried() {
    let scratch = Scratch::new();
    let config = "[[stream]]\nname = 'ends'\nsource = 'gst:videotestsrc num-buffers=3'\n\
        [[stream]]\nname = 'short'\n\
        source = 'gst:fakesrc sizetype=fixed sizemax=99 format=time ! video/x-raw,format=GRAY8,width=64,height=64,framerate=30/1'\n\
        [[stream]]\nname = 'late'\nsource = 'late.mkv'\n[[stream]]\nname = 'grabber'\nsource = 'v4l2:///dev/no-such-video'";
    let daemon = Daemon::with_config(&scratch, config);
    daemon.wait_for_more("ends", "frames_in", 9);
    for (name, cause) in [("short", "99 bytes"), ("late", "No such file"), ("grabber", "no-such-video")] {
        daemon.wait_for(name, cause, |stream| {
            stream["state"] == "lost" && stream["error"].to_string().contains(cause)
        });
    }
    scratch.clip("64x48", 5, "late.mkv");
    daemon.wait_for_more("late", "frames_in", 12);
}

#[test]
fn a_still_picture_is_frozen_and_computed_once_as_the_command_would() {
    let scratch = Scratch::new();
    scratch.run("simulate -o still.png --size 161x121");
    scratch.run("process still.png -o expected.png");
    let daemon = Daemon::start(&scratch, "--source still.png");
    daemon.wait_for_state("main", "frozen");
    assert_eq!(daemon.get("/healthz").0, 200);
    let stream = daemon.stream("main");
    let [arrived, dropped, reused] =
        ["frames_in", "dropped", "reused"].map(|count| stream[count].as_u64().unwrap());
    assert!(reused > 0 && arrived <= dropped + reused + 3, "{stream}");
    let open = |name| image::open(scratch.path(name)).unwrap().into_luma8();
    assert!(
        daemon.snapshot("main", "") == open("expected.png")
            && daemon.snapshot("main", "?unfiltered") == open("still.png")
    );
    daemon.request("PATCH /api/streams/main", "", r#"{"bypass": true}"#);
    wait_until("the bypass shows", || daemon.snapshot("main", "") == open("still.png"));
}

#[test]
fn a_slow_source_is_repeated_and_a_fast_one_thinned() {
    let scratch = Scratch::new();
    let stream = |name: &str, source: u32| {
        format!("[[stream]]\nname = '{name}'\nsource = '{SIM}&fps={source}'\nfps = 20\n")
    };
    let daemon = Daemon::with_config(&scratch, &(stream("slow", 5) + &stream("fast", 60)));
    daemon.wait_for("slow", "frames", |stream| stream["frames_in"].as_u64() >= Some(15));
    let ratio = |name, count| {
        let stream = daemon.stream(name);
        stream[count].as_f64().unwrap() / stream["frames_out"].as_f64().unwrap()
    };
    assert!(ratio("slow", "repeated") > 0.5 && ratio("fast", "dropped") > 1.0);
}

#[test]
fn overload_lowers_the_iterations_says_so_and_recovers() {
    let scratch = Scratch::new();
    let daemon = Daemon::start(
        &scratch,
        "--device cpu --source sim://?fps=100 --chain tv:iterations=1000 --min-iterations 600",
    );
    daemon.wait_for("main", "overload", |stream| stream["overloaded"] == true && stream["iterations"] == 600);
    assert!(daemon.stream("main")["dropped"].as_u64() > Some(0));
    daemon.request("PATCH /api/streams/main", "", r#"{"chain": "none"}"#);
    daemon.wait_for("main", "recovery", |stream| stream["overloaded"] == false);
    assert!(daemon.log().contains("iterations are set to 600 of 1000") && daemon.log().contains("recovered"));
}

#[test]
fn a_failed_lane_is_taken_out_and_its_streams_go_on() {
    let scratch = Scratch::new();
    scratch.write(
        "two.toml",
        ["a", "b"].map(|name| format!("[[stream]]\nname = '{name}'\nsource = '{SIM}'\n")).concat(),
    );
    for device in ["cpu,cpu", "auto"] {
        let daemon =
            Daemon::start(&scratch, &format!("--config two.toml --device {device} --fail-lane 0:10"));
        wait_until("the lane is taken out", || daemon.log().contains("a failed lane is taken out"));
        for name in ["a", "b"] {
            daemon.wait_for_more(name, "frames_in", 10);
            daemon
                .wait_for(name, "filtering", |stream| stream["state"] == "live" && stream["error"].is_null());
        }
        assert!(
            daemon.log().contains("an injected failure") && daemon.log().matches("taken out").count() == 1
        );
    }
}

#[test]
fn frames_overlap_on_the_lanes_only_under_load_and_leave_whole_and_in_order() {
    const FRAME: usize = 320 * 240 * 3 / 2;
    let scratch = Scratch::new();
    // Outside the region, the luma and the chroma both hold the frame's number.
    let numbered = "geq=lum=if(lt(Y\\,4)\\,N\\,90+60*random(0)):cb=N:cr=N";
    scratch.clip("320x240", 250, &format!("-vf format=yuv420p,{numbered},setpts=N/100/TB -r 100 in.y4m"));
    let line = "serve --listen 127.0.0.1:0 --log-level trace --device cpu,cpu --source in.y4m --region 0,8,320,232 --marks filter";
    let mut command = scratch.command(BINARY, &format!("{line} --chain tv:iterations=1000:sigma=2"));
    let mut daemon = Daemon::spawn(&scratch, command.args(["--sink", "gst:filesink location=out.raw"]));
    wait_until("frames overlap", || daemon.log().matches("2 frames are in flight").count() >= 10);
    daemon.request("PATCH /api/streams/main", "", r#"{"chain": "tv:iterations=1:sigma=2"}"#);
    wait_until("they no longer do", || {
        daemon.log().rsplit("in flight").next().unwrap().matches("waited").count() > 20
    });
    daemon.process.signal("TERM");
    daemon.process.status();

    let frames = scratch.read("out.raw");
    let numbers = Vec::from_iter(frames.chunks_exact(FRAME).map(|frame| (frame[0], frame[FRAME - 1])));
    assert!(numbers.len() > 30 && numbers.iter().all(|(luma, chroma)| luma == chroma), "{numbers:?}");
    let advance = |pair: &[(u8, u8)]| (250 + usize::from(pair[1].0) - usize::from(pair[0].0)) % 250;
    assert!(numbers.windows(2).all(|pair| advance(pair) < 200), "{numbers:?}");
}
