//! Y4M through standard input and output, and through FIFOs.

use std::io::{Read, Write};
use std::process::{Child, Stdio};

use crate::support::{BINARY, Scratch, succeed, text, wait_until};

const HEADER: &[u8] = b"YUV4MPEG2 W64 H48 F25:1 Cmono\n";

fn frame(level: u8) -> Vec<u8> {
    [b"FRAME\n", &[level; 64 * 48][..]].concat()
}

/// A shell whose `$0` is the binary, and whose pipelines fail if any part does.
fn shell(scratch: &Scratch, script: &str) -> std::process::Command {
    let mut command = scratch.command("bash", "-o pipefail -ec");
    command.args([script, BINARY]);
    command
}

fn start(scratch: &Scratch, line: &str) -> Child {
    let mut command = scratch.command(BINARY, &format!("process --device cpu --region full {line}"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Its exit status and standard error. Its input and output stay open meanwhile.
fn end(mut child: Child) -> (Option<i32>, String) {
    wait_until("it ends", || child.try_wait().unwrap().is_some());
    let output = child.wait_with_output().unwrap();
    (output.status.code(), text(&output.stderr))
}

#[test]
fn pipes_give_the_bytes_that_files_give() {
    let scratch = Scratch::new();
    scratch.clip("161x121", 12, "-pix_fmt yuv420p in.y4m");
    scratch.run("process in.y4m -o file.y4m");
    for script in [
        "ffmpeg -v error -i in.y4m -f yuv4mpegpipe - | $0 process - -o - | cat > out",
        "$0 process - -o /dev/stdout < in.y4m > out",
        "$0 process <(cat in.y4m) -o /dev/fd/3 3>&1 > /dev/null | cat > out",
        "mkfifo a.y4m b; cat in.y4m > a.y4m & cat b > out & $0 process a.y4m -o b; wait",
    ] {
        succeed(&mut shell(&scratch, script));
        assert!(scratch.read("out") == scratch.read("file.y4m"), "{script}");
    }
    // Twelve bits in sixteen would be near black without a range.
    scratch.clip("64x48", 3, "-vf format=gray16le,lut=y=val/16 -strict -1 deep.y4m");
    succeed(&mut shell(&scratch, "cat deep.y4m | $0 process /dev/stdin -o deep.mp4"));
    assert!(scratch.pixels("deep.mp4", "gray").into_iter().max() > Some(200));
}

#[test]
fn a_frame_comes_out_before_the_next_goes_in_and_a_closed_output_ends_the_run() {
    let scratch = Scratch::new();
    let mut child = start(&scratch, "- -o -");
    let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    input.write_all(HEADER).unwrap();
    for (level, header) in [(10, 96), (90, 0), (200, 0)] {
        input.write_all(&frame(level)).unwrap();
        let mut bytes = vec![0; header + frame(level).len()];
        output.read_exact(&mut bytes).unwrap();
        assert!(bytes.ends_with(&frame(level)));
    }
    drop(output);
    input.write_all(&frame(0)).unwrap();
    assert_eq!(end(child), (Some(0), String::new()));
}

#[test]
fn ctrl_c_ends_a_blocked_open_read_or_write() {
    let scratch = Scratch::new();
    succeed(&mut scratch.command("mkfifo", "unfed unread"));
    scratch.write("long.y4m", [HEADER, &frame(0).repeat(600)].concat());
    let lines =
        ["unfed -o a.mkv", "- -o a.mkv --salvage", "long.y4m -o unread", "long.y4m -o - --chain none"];
    let mut children = lines.map(|line| start(&scratch, line));
    children[1].stdin.as_mut().unwrap().write_all(&[HEADER, &frame(0), &frame(0)[..99]].concat()).unwrap();
    children[3].stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    wait_until("the output is begun", || scratch.names().len() > 3);
    std::thread::sleep(std::time::Duration::from_millis(200));
    for (child, line) in children.into_iter().zip(lines) {
        // The worker is asked, since the supervisor would in the end kill one that does not listen.
        let workers = format!("/proc/{0}/task/{0}/children", child.id());
        let worker = || std::fs::read_to_string(&workers).unwrap();
        let listens =
            || scratch.path(&format!("/proc/{}/task", worker().trim())).read_dir().map(Iterator::count);
        wait_until("it takes signals", || listens().is_ok_and(|threads| threads > 1));
        succeed(&mut shell(&scratch, &format!("kill -INT {}", worker())));
        assert_eq!(end(child), (Some(130), "despeckle: interrupted".into()), "{line}");
    }
    assert_eq!(scratch.names(), ["long.y4m", "unfed", "unread"]);
}

#[test]
fn what_a_pipe_cannot_do_is_refused() {
    let scratch = Scratch::new();
    let clip = [HEADER, &frame(1), &frame(2)].concat();
    scratch.write("in.y4m", &clip);
    succeed(&mut scratch.command("mkfifo", "fifo fifo.mkv"));
    for (script, status, cause) in [
        ("head -c 5000 in.y4m | $0 process - -o out.mkv", 1, "truncated or damaged at frame 1"),
        ("echo words | $0 process - -o out.mkv", 1, "must carry Y4M"),
        ("$0 process - -o out.mkv", 1, "empty"),
        ("$0 process - -o in.y4m --overwrite < in.y4m", 1, "never replaced"),
        ("$0 process in.y4m -o - >> in.y4m", 1, "never replaced"),
        ("$0 process in.y4m -o fifo.mkv --overwrite", 1, "not a regular file"),
        ("$0 process fifo -o out.mkv --crop", 2, "twice"),
        ("$0 process fifo -o fifo", 2, "same pipe"),
        ("$0 process in.y4m -o - --json", 2, "--json"),
        ("$0 process in.y4m - -o out", 2, "only input"),
        ("$0 process . -o -", 2, "one clip"),
        ("$0 process - -o out/", 2, "name a file"),
        ("script -qec \"$0 process in.y4m -o -\" /dev/null >&2", 2, "terminal"),
    ] {
        let script = format!("export NO_COLOR=1; {script}");
        scratch.refuses_command(&mut shell(&scratch, &script), status, &[cause]);
    }
    assert_eq!(scratch.read("in.y4m"), clip);
}
