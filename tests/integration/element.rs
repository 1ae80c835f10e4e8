//! The installed plugin, in real `gst-launch-1.0` pipelines and from Python.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::cuda::Driver;
use crate::support::{BINARY, ROOT, Scratch, skipped, succeed, text};

/// A home folder that `scripts/install` has installed into.
static HOME: LazyLock<String> = LazyLock::new(|| {
    let home = format!("{}/home", env!("CARGO_TARGET_TMPDIR"));
    succeed(install(&Scratch::new(), "").arg("--prefix").arg(format!("{home}/.local")).env("HOME", &home));
    home
});

fn install(scratch: &Scratch, line: &str) -> Command {
    script(scratch, "install", line)
}

/// One of `scripts/`, on the files that were built for the tests.
fn script(scratch: &Scratch, name: &str, line: &str) -> Command {
    let plugin = Path::new(BINARY).with_file_name("deps/libgstdespeckle.so");
    assert!(plugin.exists(), "the plugin is not built; run cargo test --workspace");
    std::os::unix::fs::symlink(plugin, scratch.path("libgstdespeckle.so")).unwrap();
    std::os::unix::fs::symlink(BINARY, scratch.path("despeckle")).unwrap();
    let mut command = scratch.command(&format!("{ROOT}/scripts/{name}"), line);
    command.env("DESPECKLE_BUILT", scratch.path("")).env_remove("XDG_DATA_HOME");
    command
}

/// With no variable that points GStreamer at the plugin.
fn at_home(scratch: &Scratch, program: &str, line: &str) -> Command {
    let mut command = scratch.command(program, line);
    command
        .env("HOME", &*HOME)
        .env_remove("XDG_DATA_HOME")
        .env_remove("XDG_CACHE_HOME")
        .env_remove("GST_PLUGIN_PATH");
    command
}

#[test]
fn the_debian_package_runs_outside_the_checkout() {
    if !Path::new("/usr/bin/dpkg-shlibdeps").exists() {
        return skipped("this is not Debian or Ubuntu");
    }
    let scratch = Scratch::new();
    let package = text(&succeed(&mut script(&scratch, "package", "out")).stdout);
    let output = |program: &str, line: &str| text(&succeed(&mut scratch.command(program, line)).stdout);
    assert!(output("dpkg-deb", &format!("-f {package} Depends")).contains("libgstreamer1.0-0"));
    output("dpkg-deb", &format!("-x {package} root"));

    let command = scratch.path("root/usr/bin/despeckle");
    output(command.to_str().unwrap(), "process root/usr/share/doc/despeckle/samples/phantom.mp4 -o out.y4m");
    assert_eq!(scratch.times("out.y4m", "v").len(), 48);
    let plugin = output("find", "root -name libgstdespeckle.so");
    assert!(output("gst-inspect-1.0", &format!("./{plugin}")).contains("despeckle:"));
    assert!(
        text(&scratch.read("root/lib/systemd/system/despeckle.service"))
            .contains("=/usr/bin/despeckle serve")
    );
    let manual = output("gzip", "-dc root/usr/share/man/man1/despeckle.1.gz");
    assert!(["DESPECKLE PROCESS", "shard", "iterations"].iter().all(|word| manual.contains(word)));
    let complete = ". root/usr/share/bash-completion/completions/despeckle; COMP_WORDS=(despeckle process --sha); \
                    COMP_CWORD=2; _despeckle despeckle --sha process; echo $COMPREPLY";
    assert_eq!(text(&succeed(scratch.command("bash", "-c").arg(complete)).stdout), "--shard");
}

#[test]
fn another_prefix_says_how_to_find_the_plugin() {
    let scratch = Scratch::new();
    let said = text(&succeed(install(&scratch, "--prefix").arg("my prefix")).stdout);
    assert!(
        said.contains("export GST_PLUGIN_PATH=") && said.ends_with(r"my\ prefix/lib/gstreamer-1.0"),
        "{said}"
    );
    assert!(scratch.read("my prefix/bin/despeckle") == scratch.read("despeckle"));
    assert!(
        scratch.read("my prefix/lib/gstreamer-1.0/libgstdespeckle.so") == scratch.read("libgstdespeckle.so")
    );
}

#[test]
fn inspecting_explains_every_property() {
    let said = text(&succeed(&mut at_home(&Scratch::new(), "gst-inspect-1.0", "despeckle")).stdout);
    for name in [
        "chain",
        "preset",
        "device",
        "region",
        "marks",
        "draw-region",
        "blank-outside",
        "bypass",
        "stats",
        "frames-in-flight",
    ] {
        assert!(said.contains(&format!("\n  {name:20}: ")), "{name}: {said}");
    }
    assert!(said.contains("iterations (a whole number"), "{said}");
}

#[test]
fn a_pipeline_gives_the_pixels_that_the_command_gives() {
    let scratch = Scratch::new();
    for (format, properties) in [("yuv420p", ""), ("yuvj420p", "frames-in-flight=4")] {
        scratch.clip("320x240", 30, &format!("-f lavfi -i sine=duration=1 -pix_fmt {format} in.mp4"));
        scratch.run("process in.mp4 -o command.mkv --overwrite");
        let line = format!(
            "-q filesrc location=in.mp4 ! decodebin ! despeckle {properties} ! filesink location=element.raw"
        );
        succeed(&mut at_home(&scratch, "gst-launch-1.0", &line));
        let expected = scratch.ffmpeg("-i command.mkv -fps_mode passthrough -f rawvideo -");
        assert!(
            scratch.read("element.raw") == expected && expected != scratch.pixels("in.mp4", format),
            "{format}"
        );
    }
}

#[test]
fn a_bad_property_fails_the_pipeline_with_its_reason() {
    let line = "videotestsrc num-buffers=1 ! despeckle chain=tv:sgima=1 ! fakesink";
    let output = at_home(&Scratch::new(), "gst-launch-1.0", line).output().unwrap();
    assert!(
        matches!(output.status.code(), Some(1..)) && text(&output.stderr).contains("did you mean 'sigma'"),
        "{output:?}"
    );
}

#[test]
fn the_cpu_takes_over_from_a_gpu_that_fails_before_a_frame_has_left() {
    let scratch = Scratch::new();
    let launch = |driver: &Driver, properties: &str| {
        let line = format!(
            "videotestsrc num-buffers=9 pattern=snow ! video/x-raw,format=GRAY8,width=96,height=64 \
             ! despeckle chain=tv region=full {properties} ! filesink location=out.raw"
        );
        let output = driver.under(&mut at_home(&scratch, "gst-launch-1.0", &line)).output().unwrap();
        (output.status.success(), text(&[output.stdout, output.stderr].concat()), scratch.read("out.raw"))
    };
    let (early, late) = (Driver::new("-DWAITS=0"), Driver::new("-DWAITS=3"));
    let expected = launch(&early, "device=cpu").2;
    for properties in ["", "frames-in-flight=4"] {
        let (succeeded, said, frames) = launch(&early, properties);
        assert!(succeeded && said.contains("so the CPU is used") && frames == expected, "{said}");
    }
    for (driver, properties) in [(&early, "device=cuda"), (&late, "")] {
        let (succeeded, said, _) = launch(driver, properties);
        assert!(!succeeded && said.contains("cuda:0 (mock) failed"), "{said}");
    }
}

#[test]
fn python_changes_it_while_it_plays_and_reads_its_results() {
    // The system's Python is the one that has PyGObject.
    let mut command = at_home(&Scratch::new(), "/usr/bin/python3", "");
    let output = succeed(command.current_dir(ROOT).arg("tests/integration/element.py"));
    let seen: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let (first, results) = seen["results"].as_array().unwrap().split_first().unwrap();
    assert_eq!((&first["ms"], &first["region"]["box"]), (&0.into(), &serde_json::json!([0, 0, 160, 120])));
    assert_eq!(
        Vec::from_iter(results.iter().map(|result| result["ms"].as_u64().unwrap())),
        [400, 500, 600, 1000, 1100]
    );
    assert!(results.iter().all(|result| result["noise"]["sigma"].as_f64().unwrap() > 3.0), "{seen}");
    assert_eq!(seen["frames"], 12);
}
