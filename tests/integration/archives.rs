//! Folders: mirroring, going on after a kill, and shards.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use despeckle::Chain;
use serde_json::Value;

use crate::support::{BINARY, RELEASED, ROOT, Scratch, succeed, text, wait_until};

/// The exit status, and each input's line of JSON.
pub fn run(scratch: &Scratch, line: &str) -> (i32, BTreeMap<String, Value>) {
    let output = scratch.command(BINARY, &format!("process --json {line}")).output().unwrap();
    let lines: Vec<Value> = text(&output.stdout).lines().map(|line| line.parse().unwrap()).collect();
    let by_input: BTreeMap<_, _> =
        lines.iter().map(|line| (line["input"].as_str().unwrap().to_owned(), line.clone())).collect();
    assert_eq!(by_input.len(), lines.len());
    (output.status.code().unwrap(), by_input)
}

pub fn count(lines: &BTreeMap<String, Value>, status: &str) -> usize {
    lines.values().filter(|line| line["status"] == status).count()
}

/// All that is under `folder` but the ledger's records and its lock.
pub fn files(scratch: &Scratch, folder: &str) -> Vec<String> {
    let line = format!(
        "{folder} -type f -not -path */.despeckle/*.json -not -name lock -not -path */.despeckle/review -printf %P\\n"
    );
    let mut files: Vec<_> =
        text(&succeed(&mut scratch.command("find", &line)).stdout).lines().map(String::from).collect();
    files.sort();
    files
}

/// `clips` different clips in `in`, in three folders.
fn archive(clips: usize, size: &str) -> Scratch {
    let scratch = Scratch::new();
    for clip in 0..clips {
        scratch
            .run(&format!("simulate --size {size} --frames 3 --seed {clip} -o in/{}/{clip}.y4m", clip % 3));
    }
    scratch
}

#[test]
fn a_tree_is_mirrored_and_one_bad_file_stops_nothing() {
    let scratch = archive(1, "32x24");
    scratch.clip("32x24", 2, "in/a.avi");
    scratch.clip("32x24", 3, "in/a.mov");
    scratch.clip("32x24", 4, "-f matroska in/0/1.2.840");
    scratch.clip("32x24", 2, "in/b.avi");
    scratch.clip("32x24", 1, "-update 1 in/50%d.png");
    scratch.run("simulate --size 32x24 --frames 2 -o in/sweep.mhd");
    scratch.ffmpeg("-f lavfi -i sine=duration=0.2 in/dictation.mp4");
    scratch.write("in/b.json", "{}");
    scratch.write("in/._b.avi", "A file that macOS leaves");
    scratch.write("in/cut.avi", &scratch.read("in/b.avi")[..6000]);
    succeed(&mut scratch.command("mkfifo", "in/pipe"));
    std::os::unix::fs::symlink("..", scratch.path("in/0/up")).unwrap();

    for status in ["done", "up-to-date"] {
        let (exit, lines) = run(&scratch, "in -o in/clean");
        assert_eq!(
            (exit, count(&lines, status), count(&lines, "skipped"), lines.len()),
            (1, 7, 6, 14),
            "{lines:#?}"
        );
        assert!(lines["in/cut.avi"]["error"].as_str().unwrap().contains("truncated"));
        let expected = "0/0.y4m 0/1.2.840.mp4 50%d.png a.avi a.mov b.avi sweep.mhd sweep.zraw";
        assert_eq!(files(&scratch, "in/clean").join(" "), expected);
    }
    assert_eq!(scratch.times("in/clean/a.mov", "v").len(), 3);
    scratch.refuses("process in -o in/", 2, &["another folder"]);
}

#[test]
fn stills_and_animations_keep_their_extensions_only_where_their_outputs_clash() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("in")).unwrap();
    for (frames, names) in [(1, "a.bmp a.png b.bmp d.gif"), (3, "b.gif c.gif c.mkv d.mkv")] {
        for name in names.split(' ') {
            scratch.clip("32x24", frames, &format!("in/{name}"));
        }
    }
    for status in ["done", "up-to-date"] {
        let (exit, lines) = run(&scratch, "in -o out --chain none --region full");
        assert_eq!((exit, count(&lines, status)), (0, 8), "{lines:#?}");
        let outputs = Vec::from_iter(lines.values().map(|line| line["output"].as_str().unwrap()));
        let expected = "a.bmp.png a.png b.png b.mkv c.gif.mkv c.mkv d.png d.mkv";
        assert_eq!(outputs.join(" ").replace("out/", ""), expected);
    }
}

#[test]
fn a_file_comes_out_of_a_batch_as_it_does_alone() {
    let scratch = archive(5, "64x48");
    let chain = "--chain speckle:temporal=0.8,tv";
    scratch.run(&format!("process in -o out --jobs 2 --format mha {chain}"));
    for clip in 0..5 {
        let name = format!("{}/{clip}", clip % 3);
        scratch.run(&format!("process in/{name}.y4m -o alone.mha --overwrite {chain}"));
        assert!(scratch.read("alone.mha") == scratch.read(&format!("out/{name}.mha")), "{name}");
    }
}

#[test]
fn after_a_kill_only_what_is_missing_is_done() {
    let scratch = archive(9, "320x240");
    let line = "in -o out --chain tv:iterations=600:sigma=2 --device cpu";
    let mut child =
        scratch.command(BINARY, &format!("process {line}")).stderr(Stdio::null()).spawn().unwrap();
    wait_until("a clip is done", || scratch.path("out/0/3.y4m").exists());
    child.kill().unwrap();
    child.wait().unwrap();
    let whole = files(&scratch, "out").iter().filter(|name| name.ends_with(".y4m")).count();
    let (exit, lines) = run(&scratch, line);
    assert!(whole < 9);
    assert_eq!((exit, count(&lines, "up-to-date"), count(&lines, "done")), (0, whole, 9 - whole));
    assert_eq!(files(&scratch, "out"), files(&scratch, "in"));
}

#[test]
fn changes_are_noticed_and_nothing_is_replaced_unasked() {
    let scratch = archive(3, "32x24");
    run(&scratch, "in -o out");
    let before = scratch.read("out/2/2.y4m");
    let (exit, lines) = run(&scratch, "in -o out --chain gaussian");
    assert!(
        exit == 1 && lines.values().all(|line| line["error"].as_str().unwrap().contains("other settings"))
    );
    assert!(scratch.read("out/2/2.y4m") == before);
    assert_eq!(count(&run(&scratch, "in -o out --chain gaussian --overwrite").1, "done"), 3);

    scratch.run("simulate --size 32x24 --frames 1 -o in/0/0.y4m --overwrite");
    scratch.write("out/1/1.y4m", "someone's own work");
    let (_, lines) = run(&scratch, "in -o out --chain gaussian");
    assert!(lines["in/0/0.y4m"]["error"].as_str().unwrap().contains("input has changed"));
    assert!(lines["in/1/1.y4m"]["error"].as_str().unwrap().contains("already exists"));
    assert_eq!(scratch.read("out/1/1.y4m"), b"someone's own work");
    let (exit, lines) = run(&scratch, "in -o out --chain gaussian --overwrite");
    assert_eq!((exit, count(&lines, "done"), count(&lines, "up-to-date")), (0, 2, 1));
}

#[test]
fn two_runs_on_one_folder_share_the_work() {
    let scratch = archive(9, "160x120");
    let line =
        "in -o out --chain tv:iterations=300:sigma=2 --region full --device cpu --review out/index.html";
    let runs = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| run(&scratch, line))).map(|thread| thread.join().unwrap())
    });
    assert!(runs.iter().all(|(exit, lines)| *exit == 0 && lines.len() == 9), "{runs:#?}");
    assert_eq!(runs.iter().map(|(_, lines)| count(lines, "done")).sum::<usize>(), 9);
    assert_eq!(count(&run(&scratch, line).1, "up-to-date"), 9);
}

#[test]
fn a_later_run_repeats_the_warnings_and_knows_what_was_salvaged() {
    let scratch = archive(2, "32x24");
    let whole = scratch.read("in/1/1.y4m");
    scratch.write("in/1/1.y4m", &whole[..whole.len() - 10]);
    scratch.clip("33x25", 2, "-c:v mjpeg -f avi in/odd.clip");
    let (_, first) = run(&scratch, "in -o out --salvage");
    let (exit, again) = run(&scratch, "in -o out --salvage");
    assert!(first["in/odd.clip"]["warnings"].to_string().contains("padded"), "{first:#?}");
    assert!(first.iter().all(|(name, line)| line["warnings"] == again[name]["warnings"]), "{again:#?}");
    assert_eq!(
        (exit, count(&again, "up-to-date"), &again["in/1/1.y4m"]["status"]),
        (0, 2, &"salvaged".into())
    );
    let (exit, strict) = run(&scratch, "in -o out");
    assert!(
        exit == 1 && strict["in/1/1.y4m"]["error"].as_str().unwrap().contains("--salvage"),
        "{strict:#?}"
    );
}

/// A copy of an archive that the first release made, with the times that its record has.
fn released(name: &str) -> Scratch {
    let scratch = Scratch::new();
    succeed(scratch.command("cp", "-r --no-preserve=mode").args([&format!("{RELEASED}/{name}/."), "."]));
    let record: Value =
        serde_json::from_slice(&scratch.read("out/.despeckle/e7bab16007b1b1b2.json")).unwrap();
    for (key, file) in [("inputs", "in/a.png"), ("outputs", "out/a.png")] {
        let [seconds, nanoseconds] = [1, 2].map(|part| record[key][0][part].as_u64().unwrap());
        succeed(&mut scratch.command("touch", &format!("-d @{seconds}.{nanoseconds:09} {file}")));
    }
    scratch
}

#[test]
fn a_released_archive_is_up_to_date_under_its_chain() {
    let scratch = released("archive");
    let said =
        scratch.run("process in -o out --device cpu --chain tv:iterations=5 --region full --overwrite");
    assert_eq!(said, "despeckle: 0 done, 1 up to date, 0 skipped, 0 failed");
    assert_eq!(count(&run(&scratch, "in -o out --chain tv:iterations=6 --region full").1, "failed"), 1);
}

#[test]
fn a_released_archive_is_up_to_date_under_its_preset_until_it_is_overwritten() {
    const OLD: &str = "tv:grain=auto:texture=0.3";
    let scratch = released("archive-default");
    let changed = usize::from(Chain::default() != OLD.parse().unwrap());
    scratch.write("in/b.png", scratch.read("in/a.png"));
    scratch.run(&format!("process in -o out --chain {OLD}"));
    let expect = |options: &str, notes: usize, done: usize| {
        let said = scratch.run(&format!("process in -o out {options}"));
        assert_eq!(said.matches("the preset standard has changed").count(), notes, "{options}: {said}");
        assert_eq!(said.matches("--overwrite").count(), notes, "{options}: {said}");
        assert!(said.contains(&format!("{done} done, {} up to date", 2 - done)), "{options}: {said}");
    };
    expect("", changed, 0);
    expect("--preset standard", changed, 0);
    expect(&format!("--chain {OLD}"), 0, 0);
    assert_eq!(count(&run(&scratch, "in -o out --preset smooth").1, "failed"), 2);
    expect("--overwrite", 0, 2 * changed);
    expect("", 0, 0);
}

/// One task of the Slurm array `tasks`.
fn slurm_task(scratch: &Scratch, task: u32, tasks: &[u32]) -> Command {
    let mut command = scratch.command("bash", &format!("{ROOT}/samples/archive.sbatch in out --chain none"));
    let numbers =
        [("ID", task), ("MIN", tasks[0]), ("MAX", tasks[tasks.len() - 1]), ("COUNT", tasks.len() as u32)];
    command.envs(numbers.map(|(name, number)| (format!("SLURM_ARRAY_TASK_{name}"), number.to_string())));
    command.env("DESPECKLE", BINARY);
    command
}

#[test]
fn the_slurm_script_covers_every_file_once() {
    let scratch = archive(12, "32x24");
    let lines = [5, 6, 7].map(|task| text(&succeed(&mut slurm_task(&scratch, task, &[5, 6, 7])).stdout));
    let lines = Vec::from_iter(lines.iter().flat_map(|lines| lines.lines()));
    assert!(lines.iter().all(|line| line.contains(r#""status":"done""#)));
    assert_eq!((lines.len(), files(&scratch, "out")), (12, files(&scratch, "in")));
}

#[test]
fn a_sparse_slurm_array_needs_the_number_of_shards() {
    let scratch = archive(12, "32x24");
    scratch.refuses_command(&mut slurm_task(&scratch, 3, &[1, 3]), 2, &["DESPECKLE_SHARDS"]);
    succeed(slurm_task(&scratch, 3, &[1, 3]).env("DESPECKLE_SHARDS", "4"));
    run(&scratch, "in -o expected --chain none --shard 3/4");
    assert!(files(&scratch, "out") == files(&scratch, "expected") && !files(&scratch, "out").is_empty());
}

#[test]
fn a_clip_that_was_finished_as_mp4_stays_up_to_date_under_that_name() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("in")).unwrap();
    for name in ["a.avi", "b.avi", "b.mov", "c.cine"] {
        scratch.clip("32x24", 2, &format!("-c:v ffv1 -f matroska in/{name}"));
    }
    // These are the names, and so the records, that the first release gave them.
    scratch.run("process in -o out --format mp4");
    scratch.clip("32x24", 2, "-c:v ffv1 in/d.avi");
    let (exit, lines) = run(&scratch, "in -o out");
    assert_eq!((exit, count(&lines, "up-to-date"), count(&lines, "done")), (0, 4, 1), "{lines:#?}");
    assert_eq!(lines["in/b.mov"]["output"], "out/b.mov.mp4");
    assert_eq!(files(&scratch, "out").join(" "), "a.mp4 b.avi.mp4 b.mov.mp4 c.mp4 d.avi");
}
