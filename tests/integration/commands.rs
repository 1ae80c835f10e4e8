//! The commands other than `process`.

use crate::support::{BINARY, ROOT, Scratch, skipped, succeed, text};

#[test]
fn the_self_test_passes_on_the_cpu() {
    let output = succeed(&mut Scratch::new().command(BINARY, "selftest --device cpu --quick"));
    assert!(text(&output.stdout).contains("ok    tv on cpu") && text(&output.stdout).ends_with(" 0 failed"));
}

/// This includes two lanes with a context each.
#[test]
fn the_self_test_passes_on_the_gpu() {
    let scratch = Scratch::new();
    if scratch.json("devices")["devices"][0]["usable"] == false {
        return skipped("there is no GPU");
    }
    let output = succeed(&mut scratch.command(BINARY, "selftest --device cuda"));
    assert!(text(&output.stdout).contains("ok    speckle on cuda"));
}

#[test]
fn the_number_of_lanes_does_not_change_a_clip() {
    let scratch = Scratch::new();
    scratch.run("simulate -o in.y4m --frames 40 --size 200x150");
    let outputs = ["cpu", "cpu,cpu", "cpu,cpu,cpu,cpu,cpu"].map(|device| {
        scratch.run(&format!("process in.y4m -o out.y4m --overwrite --device {device}"));
        scratch.read("out.y4m")
    });
    assert!(outputs[0] == outputs[1] && outputs[0] == outputs[2]);
}

#[test]
fn simulation_is_seeded_and_filtering_nears_its_truth() {
    let scratch = Scratch::new();
    for (name, seed) in [("a", 1), ("b", 1), ("c", 2)] {
        scratch.run(&format!(
            "simulate -o {name}.mkv --truth {name}-truth.mkv --seed {seed} --frames 4 --size 256x192"
        ));
    }
    let [a, b, c] = ["a.mkv", "b.mkv", "c.mkv"].map(|name| scratch.pixels(name, "gray"));
    assert!(a == b && a != c && a.len() == 4 * 256 * 192);
    scratch.run("process a.mkv -o out.mkv");
    let [before, after] = ["a", "out"].map(|name| scratch.json(&format!("metrics a-truth.mkv {name}.mkv")));
    for (measure, gain) in [("psnr", 4.0), ("ssim", 0.1), ("ncc", 0.005)] {
        assert!(
            after[measure].as_f64().unwrap() > before[measure].as_f64().unwrap() + gain,
            "{before} {after}"
        );
    }
}

#[test]
fn metrics_of_identical_and_of_unlike_inputs() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 2, "two.y4m");
    scratch.clip("32x24", 3, "three.y4m");
    scratch.clip("8x8", 2, "small.y4m");
    let same = scratch.json("metrics two.y4m two.y4m");
    assert!(same["psnr"].is_null() && same["ssim"] == 1.0 && same["ncc"] == 1.0, "{same}");
    assert!(scratch.json("metrics small.y4m small.y4m")["ssim"].is_null());
    scratch.refuses("metrics two.y4m three.y4m", 1, &["three.y4m has more frames"]);
    scratch.refuses("metrics two.y4m small.y4m", 1, &["32x24", "8x8"]);
}

#[test]
fn the_benchmark_reports_its_figures() {
    let report = Scratch::new().json("bench --size 160x120 --seconds 0 --device cpu,cpu");
    let [fps, p50, p99] = [&report["fps"], &report["latency_us"]["p50"], &report["latency_us"]["p99"]]
        .map(|n| n.as_f64().unwrap());
    assert!(fps > 0.0 && 0.0 < p50 && p50 <= p99, "{report}");
    assert_eq!(
        report["chain"],
        "tv:iterations=15:sigma=auto:grain=1:texture=0:temporal=0:sharpen=0:approximate=0"
    );
    // It fails unless it finds noise in the frames, and its output matches the reference.
    for format in ["nv12", "yuy2", "rgb"] {
        let report = Scratch::new().json(&format!("bench --size 161x120 --seconds 0 --format {format}"));
        assert_eq!(report["format"], format);
    }
}

#[test]
fn the_docs_table_of_stages_is_current() {
    let table = text(&succeed(&mut Scratch::new().command(BINARY, "stages --markdown")).stdout);
    let page = std::fs::read_to_string(format!("{ROOT}/docs/stages.md")).unwrap();
    assert!(
        table.contains("`iterations`") && page.contains(&table),
        "paste in `despeckle stages --markdown`"
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(succeed(Scratch::new().command(BINARY, "stages").stdout(writer)).stderr.is_empty());
}
