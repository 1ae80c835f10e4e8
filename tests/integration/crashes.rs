//! A crash, a hang or a lack of memory costs only the file that it happens on.

use std::collections::BTreeSet;
use std::process::{Child, Output, Stdio};

use crate::archives::{count, files, run};
use crate::support::{BINARY, Scratch, succeed, text, wait_until};

const ENDLESS: &str = "--chain tv:iterations=1000:sigma=2 --region full --device cpu";

fn signal(scratch: &Scratch, signal: &str, id: impl std::fmt::Display) {
    succeed(scratch.command("sh", "-c").arg(format!("kill -{signal} {id}")));
}

/// The process that does the work for `supervisor`, once it has begun an output in `folder`.
fn worker(scratch: &Scratch, supervisor: &Child, folder: &str) -> String {
    let partial = format!("{folder} -name *.partial");
    wait_until("a frame is written", || {
        !scratch.command("find", &partial).output().unwrap().stdout.is_empty()
    });
    text(&std::fs::read(format!("/proc/{0}/task/{0}/children", supervisor.id())).unwrap())
}

#[test]
fn a_crash_or_a_hang_ends_in_a_message_and_leaves_nothing_behind() {
    let scratch = Scratch::new();
    scratch.clip("640x480", 200, "-preset ultrafast in.mp4");
    for (fault, status, words) in [
        ("BUS", 1, "in.mp4: the work crashed"),
        ("KILL", 1, "in.mp4: the work was cut off"),
        ("STOP", 130, "interrupted"),
    ] {
        let line = format!("process in.mp4 -o out.y4m {ENDLESS}");
        let supervisor = scratch.command(BINARY, &line).stderr(Stdio::piped()).spawn().unwrap();
        let worker = worker(&scratch, &supervisor, ".");
        // Rust's own handler passes over the first signal that no fault is behind.
        wait_until("the worker has the signal", || {
            let sent = scratch.command("sh", "-c").arg(format!("kill -{fault} {worker}")).output().unwrap();
            fault == "STOP" || !sent.status.success()
        });
        if fault == "STOP" {
            signal(&scratch, "TERM", supervisor.id());
        }
        let output = supervisor.wait_with_output().unwrap();
        assert!(output.status.code() == Some(status) && text(&output.stderr).contains(words), "{output:?}");
        assert_eq!(scratch.names(), ["in.mp4"]);
    }
}

/// Runs the archive `in` with a decoder that dies on the paths that hold `fatal`, in the guise of a
/// library that watches what is opened.
fn run_with_trap(scratch: &Scratch, fatal: &str) -> Output {
    let trap = r#"
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <string.h>
        int open64(const char* path, int flags, int mode) {
            if (strstr(path, "FATAL")) __builtin_trap();
            return ((int (*)(const char*, int, int))dlsym(RTLD_NEXT, "open64"))(path, flags, mode);
        }"#;
    scratch.write("trap.c", trap.replace("FATAL", fatal));
    succeed(&mut scratch.command("cc", "-shared -fPIC trap.c -o trap.so"));
    let mut command = scratch.command(BINARY, "process in -o out --json --chain none --region full");
    command.env("LD_PRELOAD", scratch.path("trap.so")).output().unwrap()
}

#[test]
fn the_file_that_crashes_is_found_and_the_archive_goes_on() {
    let scratch = Scratch::new();
    for clip in 0..6 {
        scratch.run(&format!("simulate --size 64x48 --frames 3 --seed {clip} -o in/{clip}.y4m"));
    }
    let output = run_with_trap(&scratch, "in/2.y4m");
    let (said, lines) = (text(&output.stderr), text(&output.stdout));
    assert!(output.status.code() == Some(1) && said.contains("in/2.y4m: the work crashed"), "{said}");
    let lines = lines.lines().map(|line| line.parse::<serde_json::Value>().unwrap());
    // A file that ends just as another crashes may be listed again, but never with the other verdict.
    let verdicts =
        BTreeSet::from_iter(lines.map(|line| (line["input"].to_string(), line["status"] == "failed")));
    let expected = BTreeSet::from_iter((0..6).map(|clip| (format!("\"in/{clip}.y4m\""), clip == 2)));
    assert!(verdicts == expected && said.contains(" 1 failed"), "{verdicts:?}\n{said}");
    assert_eq!(files(&scratch, "out").join(" "), "0.y4m 1.y4m 3.y4m 4.y4m 5.y4m");
}

#[test]
fn a_still_that_crashes_costs_only_itself_even_if_its_name_could_clash() {
    let scratch = Scratch::new();
    for name in ["bad-alone.png", "bad-twin.png", "good.png"] {
        scratch.run(&format!("simulate --size 32x24 -o in/{name}"));
    }
    scratch.clip("32x24", 1, "in/bad-twin.bmp");
    let output = run_with_trap(&scratch, "in/bad-");
    let said = text(&output.stderr);
    assert_eq!(
        (output.status.code(), files(&scratch, "out").join(" ")),
        (Some(1), "good.png".into()),
        "{said}"
    );
    for name in ["bad-alone.png", "bad-twin.png", "bad-twin.bmp"] {
        assert!(said.contains(&format!("in/{name}: the work crashed")), "{said}");
    }
}

#[test]
fn pixel_formats_that_gstreamer_cannot_decode_cost_only_themselves() {
    let scratch = Scratch::new();
    scratch.run("simulate --size 64x48 --frames 3 -o in/z.y4m");
    scratch.clip("64x48", 3, "-c:v ffv1 -pix_fmt gray10le in/a.mkv");
    scratch.clip("64x48", 3, "-c:v libx265 -x265-params log-level=none -pix_fmt gray12le in/b.mp4");
    let (exit, lines) = run(&scratch, "in -o out --chain none --region full");
    assert!(lines.len() == 3 && lines["in/z.y4m"]["status"] == "done", "{lines:#?}");
    // A later GStreamer may well read them.
    assert!(lines.values().all(|line| line["frames"] == 3 || line["status"] == "failed"), "{lines:#?}");
    assert_eq!(exit, i32::from(count(&lines, "failed") > 0));
}

#[test]
fn what_will_not_fit_in_memory_is_refused_before_it_is_begun() {
    let scratch = Scratch::new();
    scratch.run("simulate --size 64x48 -o in/small.png");
    let header = b"YUV4MPEG2 W12000 H12000 F25:1 Cmono\nFRAME\n";
    scratch.write("in/large.y4m", header);
    let large = std::fs::File::options().append(true).open(scratch.path("in/large.y4m")).unwrap();
    large.set_len(header.len() as u64 + 12_000 * 12_000).unwrap();
    scratch.refuses_under_cap("process in/large.y4m -o out.y4m --device cpu", &["large.y4m", "GB of memory"]);
    let line = format!("--as=2000000000 {BINARY} process in -o out --device cpu");
    assert_eq!(scratch.command("prlimit", &line).output().unwrap().status.code(), Some(1));
    assert_eq!(files(&scratch, "out"), ["small.png"]);
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let scratch = Scratch::new();
    scratch.clip("320x240", 10, "in.y4m");
    let line = format!("{BINARY} process in.y4m -o out.y4m {ENDLESS}");
    let mut supervisor =
        scratch.command("nohup", &line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    signal(&scratch, "HUP", format_args!("{} {}", supervisor.id(), worker(&scratch, &supervisor, ".")));
    assert!(supervisor.wait().unwrap().success());
}

#[test]
fn a_disk_that_is_out_of_inodes() {
    let scratch = Scratch::new();
    scratch.clip("64x48", 30, "in.y4m");
    std::fs::create_dir(scratch.path("disk")).unwrap();
    let on_disk = |inodes: usize, command: &str| {
        let script = format!("mount -t tmpfs -o nr_inodes={inodes} none disk && {command}");
        scratch.command("unshare", "--map-root-user --mount sh -c").arg(script).output().unwrap()
    };
    if !on_disk(2, "true").status.success() {
        return crate::support::skipped("this user cannot mount a disk in a namespace of its own");
    }
    for inodes in 1..=4 {
        let run =
            format!("timeout -s KILL 60 {BINARY} process in.y4m -o disk/out.mp4 --chain none --region full");
        let output = on_disk(inodes, &format!("{run}; echo $? $(ls -A disk)"));
        assert_eq!(text(&output.stdout), if inodes < 4 { "1" } else { "0 out.mp4" }, "{output:?}");
    }
}
