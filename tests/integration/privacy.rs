//! Nobody may read an output who may not read its input, or the file that it replaces.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Stdio;

use crate::support::{BINARY, Scratch, skipped, succeed, wait_until};

fn set_mode(scratch: &Scratch, name: &str, mode: u32) {
    std::fs::set_permissions(scratch.path(name), PermissionsExt::from_mode(mode)).unwrap();
}

fn modes(scratch: &Scratch, names: &str) -> String {
    let mode = |name| format!("{:o}", scratch.path(name).metadata().unwrap().mode() & 0o777);
    Vec::from_iter(names.split(' ').map(mode)).join(" ")
}

/// Runs the binary under the usual mask, whatever the test's own is.
fn run(scratch: &Scratch, line: &str) {
    succeed(scratch.command("sh", "-c").arg(format!("umask 022 && {BINARY} {line}")));
}

#[test]
fn every_output_is_as_private_as_the_input_and_as_the_file_that_it_replaces() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 2, "in.y4m");
    let all = "process in.y4m -o new/out.mhd --results r.jsonl --review r.html --mask-out m.png --overwrite";
    set_mode(&scratch, "in.y4m", 0o600);
    run(&scratch, all);
    let outputs = "new new/out.mhd new/out.zraw r.jsonl r.html m.png";
    assert_eq!(modes(&scratch, outputs), "700 600 600 600 600 600");
    set_mode(&scratch, "in.y4m", 0o666);
    run(&scratch, all);
    assert_eq!(modes(&scratch, outputs), "700 600 600 600 600 600");

    run(&scratch, "process in.y4m -o open/%d.png");
    assert_eq!(modes(&scratch, "open open/1.png"), "755 644");
    set_mode(&scratch, "in.y4m", 0o440);
    run(&scratch, "process in.y4m -o group/out.mp4");
    assert_eq!(modes(&scratch, "group group/out.mp4"), "750 640");
}

#[test]
fn an_archive_mirrors_its_private_folders() {
    let scratch = Scratch::new();
    for name in ["in/open/a.png", "in/open/b.png", "in/shut/c.png"] {
        run(&scratch, &format!("simulate --size 32x24 -o {name}"));
    }
    set_mode(&scratch, "in", 0o751);
    set_mode(&scratch, "in/open/b.png", 0o600);
    set_mode(&scratch, "in/shut", 0o700);
    run(&scratch, "process in -o out --review r.html");
    assert_eq!(modes(&scratch, "out out/open out/shut"), "751 755 700");
    assert_eq!(modes(&scratch, "out/open/a.png out/open/b.png out/shut/c.png"), "644 600 600");
    assert_eq!(modes(&scratch, "r.html r-pages/open/a.png.html r-pages/shut/c.png.html"), "600 644 600");
}

#[test]
fn a_private_mask_makes_the_outputs_private_alone_and_in_an_archive() {
    let scratch = Scratch::new();
    run(&scratch, "simulate --size 32x24 -o in/a.png");
    run(&scratch, "process in/a.png -o open.png --region full --mask-out mask.png");
    set_mode(&scratch, "mask.png", 0o600);
    run(&scratch, "process in/a.png -o alone.png --region mask.png");
    run(&scratch, "process in -o out --region mask.png");
    assert_eq!(modes(&scratch, "open.png alone.png out/a.png"), "644 600 600");
}

#[test]
fn what_a_group_may_read_is_not_opened_to_another() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 1, "in.png");
    set_mode(&scratch, "in.png", 0o640);
    if std::os::unix::fs::chown(scratch.path("in.png"), None, Some(4321)).is_err() {
        return skipped("this user cannot give a file to another group");
    }
    run(&scratch, "process in.png -o out.png");
    assert_eq!(
        (modes(&scratch, "out.png").as_str(), scratch.path("out.png").metadata().unwrap().gid()),
        ("640", 4321)
    );
}

#[test]
fn unfinished_files_are_private() {
    let scratch = Scratch::new();
    scratch.clip("640x480", 100, "in.y4m");
    let line = "process in.y4m -o out.y4m --chain tv:iterations=1000:sigma=2 --device cpu";
    let mut child = scratch.command(BINARY, line).stderr(Stdio::null()).spawn().unwrap();
    wait_until("there is a work folder", || scratch.names().len() > 1);
    let mode = modes(&scratch, &scratch.names()[0]);
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(mode, "700");
}
