//! Folders of pictures with labels beside them.

use serde_json::Value;

use crate::archives::{count, files, run};
use crate::support::{BINARY, Scratch, succeed, text};

/// Two clips, a still, a label and a table.
fn data_set() -> Scratch {
    let scratch = Scratch::new();
    for folder in ["set/Videos", "set/labels", "set/.git"] {
        std::fs::create_dir_all(scratch.path(folder)).unwrap();
    }
    scratch.clip("41x39", 3, "-c:v ffv1 set/Videos/a.avi");
    scratch.clip("32x24", 2, "-c:v ffv1 -f matroska set/Videos/b.cine");
    scratch.clip("32x24", 1, "set/c.png");
    scratch.clip("32x24", 1, "set/labels/c.png");
    scratch.write("set/FileList.csv", "FileName,EF\r\na,55\r\n");
    scratch.write("set/.git/HEAD", "ref");
    scratch
}

fn lines(scratch: &Scratch, name: &str) -> Vec<Value> {
    text(&scratch.read(name)).lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn labels_and_tables_are_copied_and_lossless_clips_stay_so() {
    let scratch = data_set();
    let line = "set -o out --exclude labels --copy-rest";
    let (exit, said) = run(&scratch, line);
    assert_eq!((exit, count(&said, "done"), count(&said, "copied")), (0, 3, 3), "{said:#?}");
    let expected = ".git/HEAD FileList.csv Videos/a.avi Videos/b.mkv c.png labels/c.png";
    assert_eq!(files(&scratch, "out").join(" "), expected);
    let is_copy = |name: &str| scratch.read(&format!("out/{name}")) == scratch.read(&format!("set/{name}"));
    assert!(is_copy("FileList.csv") && is_copy("labels/c.png") && !is_copy("c.png"));
    assert_eq!(
        scratch.probe("out/Videos/a.avi", "v", "stream=codec_name,width,height"),
        ["ffv1", "41", "39"]
    );
    assert_eq!(count(&run(&scratch, line).1, "up-to-date"), 6);

    // A copy that was edited is the user's, and one that was not may become an output.
    scratch.write("out/FileList.csv", "FileName,EF\r\na,56\r\n");
    let (exit, said) = run(&scratch, "set -o out --copy-rest");
    assert_eq!((exit, count(&said, "done"), count(&said, "failed")), (1, 1, 1), "{said:#?}");
    assert!(!is_copy("FileList.csv") && !is_copy("labels/c.png"));
}

#[test]
fn patterns_choose_the_files() {
    let scratch = data_set();
    for (index, (options, expected)) in [
        ("--include *.avi", "Videos/a.avi"),
        ("--include Videos --include /c.png --exclude b.*", "Videos/a.avi c.png"),
        ("--exclude Videos/* --exclude labels/", "c.png"),
    ]
    .into_iter()
    .enumerate()
    {
        scratch.run(&format!("process set -o out{index} {options}"));
        assert_eq!(files(&scratch, &format!("out{index}")).join(" "), expected, "{options}");
    }
    scratch.refuses("process set -o out --include set/Videos/*", 2, &["--include set/Videos/*", "no path"]);
    scratch.refuses("process set/c.png -o out.png --copy-rest", 2, &["folder"]);
    assert!(scratch.run("process set -o out --exclude lables").contains("--exclude lables matches no path"));
}

#[test]
fn a_copy_takes_no_outputs_name() {
    let scratch = Scratch::new();
    scratch.run("simulate --size 32x24 --frames 2 -o set/sweep.mhd");
    scratch.clip("32x24", 1, "set/a.bmp");
    scratch.clip("32x24", 1, "set/a.png");
    scratch.ffmpeg("-f lavfi -i sine=duration=0.1 set/dictation.mp4");
    for _ in 0..2 {
        scratch.run("process set -o out --exclude *.png --copy-rest");
        assert_eq!(files(&scratch, "out").join(" "), "a.bmp.png a.png dictation.mp4 sweep.mhd sweep.zraw");
        assert!(scratch.read("out/a.png") == scratch.read("set/a.png"));
        assert!(scratch.read("out/sweep.zraw") != scratch.read("set/sweep.zraw"));
    }
}

#[test]
fn clips_become_folders_of_stills() {
    let scratch = data_set();
    std::fs::rename(scratch.path("set/Videos/b.cine"), scratch.path("set/labels.cine")).unwrap();
    let line = "set -o out --frames --mask-out masks";
    assert_eq!(count(&run(&scratch, line).1, "done"), 4);
    let expected = "Videos/a/00000.png Videos/a/00001.png Videos/a/00002.png c.png \
                    labels.cine/00000.png labels.cine/00001.png labels/c.png";
    assert_eq!([files(&scratch, "out").join(" "), files(&scratch, "masks").join(" ")], [expected; 2]);
    scratch.run("process set/Videos/a.avi -o alone/%05d.png");
    assert!(scratch.read("alone/00002.png") == scratch.read("out/Videos/a/00002.png"));

    std::fs::remove_file(scratch.path("out/Videos/a/00002.png")).unwrap();
    let (_, said) = run(&scratch, line);
    assert_eq!((count(&said, "done"), count(&said, "up-to-date")), (1, 3));
    assert_eq!(files(&scratch, "out").join(" "), expected);
    scratch.refuses("process set -o other --frames --format mp4", 2, &["stills"]);
}

#[test]
fn independent_frames_come_out_as_they_would_alone() {
    let scratch = Scratch::new();
    for (folder, format) in [("bytes", "gray"), ("words", "gray16be")] {
        std::fs::create_dir(scratch.path(folder)).unwrap();
        for (frame, (noise, gain)) in [(10, 1.0), (60, 0.2), (25, 0.5)].into_iter().enumerate() {
            let filters = format!("noise=alls={noise},format={format},lut=c0=val*{gain}");
            scratch.ffmpeg(&format!(
                "-f lavfi -i testsrc=size=96x64,{filters} -frames:v 1 {folder}/{frame}.png"
            ));
        }
        scratch.run(&format!("process {folder} -o {folder}-alone"));
        let is_as_alone = |option: &str| {
            scratch.run(&format!("process {folder}/%d.png -o {folder}{option}-clip/%d.png {option}"));
            let read = |kind: &str, frame| scratch.read(&format!("{folder}{kind}/{frame}.png"));
            (0..3).all(|frame| read(&format!("{option}-clip"), frame) == read("-alone", frame))
        };
        assert!(is_as_alone("--independent") && !is_as_alone(""), "{format}");
    }
}

#[test]
fn a_batch_has_results_masks_and_crops() {
    let scratch = data_set();
    let options = "--chain tv,kmeans --region 2,4,20,10 --crop";
    let line =
        format!("set -o out --exclude labels {options} --mask-out set/masks --results set/found.jsonl");
    for status in ["done", "up-to-date"] {
        let (exit, said) = run(&scratch, &line);
        assert_eq!((exit, count(&said, status)), (0, 3), "{said:#?}");
        assert_eq!(said["set/c.png"]["crop"], serde_json::json!([2, 4, 20, 10]));
        assert_eq!(files(&scratch, "set/masks").join(" "), "Videos/a.avi.png Videos/b.cine.png c.png");
        assert_eq!(scratch.pixels("set/masks/c.png", "gray"), [255; 200]);
        let inputs =
            Vec::from_iter(lines(&scratch, "set/found.jsonl").into_iter().map(|line| line["input"].clone()));
        assert_eq!(
            inputs,
            [&["set/Videos/a.avi"; 3][..], &["set/Videos/b.cine"; 2], &["set/c.png"]].concat()
        );
    }
    scratch.run(&format!("process set/c.png -o alone.png {options} --results alone.jsonl"));
    scratch.run(&format!("process set/c.png set/Videos/a.avi -o two {options} --results each"));
    scratch.run(&format!("process set/c.png set/Videos/a.avi -o joined {options} --results joined.jsonl"));
    assert_eq!(files(&scratch, "joined").join(" "), "a.avi c.png");
    let mut alone = lines(&scratch, "alone.jsonl");
    alone[0]["input"] = "set/c.png".into();
    assert!(alone[0]["kmeans"].is_array(), "{alone:?}");
    assert_eq!(lines(&scratch, "each/c.png.jsonl"), alone);
    assert_eq!(lines(&scratch, "joined.jsonl"), [alone, lines(&scratch, "each/a.avi.jsonl")].concat());
    scratch.refuses("process set -o other --mask-out other", 2, &["folder of its own"]);
    scratch.refuses("process set -o other --mask-out mask.png", 2, &["folder of its own"]);
}

#[test]
fn metrics_keep_to_a_region_and_count_chroma() {
    let scratch = Scratch::new();
    scratch.clip("64x48", 1, "-pix_fmt rgb24 a.png");
    scratch.ffmpeg("-i a.png -vf noise=alls=20,drawbox=0:0:64:8:white:fill -pix_fmt rgb24 b.png");
    for name in ["a", "b"] {
        scratch.ffmpeg(&format!("-i {name}.png -vf crop=30:20:10:20 {name}-part.png"));
    }
    let psnr = |line: &str| scratch.json(&format!("metrics {line}"))["psnr"].as_f64().unwrap();
    assert!((psnr("a.png b.png --region 10,20,30,20") - psnr("a-part.png b-part.png")).abs() < 1e-6);
    assert!(psnr("a.png b.png") < psnr("a-part.png b-part.png") - 5.0);
    // SSIM's windows reach five pixels from their centres.
    let ssim = |line: &str| scratch.json(&format!("metrics {line}"))["ssim"].as_f64().unwrap();
    assert!((ssim("a.png b.png --region 15,25,20,10") - ssim("a-part.png b-part.png")).abs() < 1e-9);

    let judged =
        text(&succeed(&mut scratch.command("ffmpeg", "-i a.png -i b.png -lavfi psnr -f null -")).stderr);
    let judged: f64 = judged.split("average:").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!((psnr("a.png b.png --chroma") - judged).abs() < 1e-3, "{judged}");
    assert_eq!(scratch.command(BINARY, "metrics b.png --chroma").output().unwrap().status.code(), Some(2));
}

#[test]
fn labels_are_not_taken_for_an_earlier_runs_masks() {
    let scratch = data_set();
    scratch.refuses("process set -o out --mask-out set/labels --overwrite", 2, &["set/labels holds files"]);
    scratch.refuses("process set -o out --compress rle", 2, &["--compress=rle"]);
    std::fs::rename(scratch.path("set/labels"), scratch.path("labels")).unwrap();
    let (_, said) = run(&scratch, "set -o out --mask-out labels");
    assert!(said["set/c.png"]["error"].as_str().unwrap().starts_with("labels/c.png: it already exists"));
}

#[test]
fn a_new_part_of_a_clip_leaves_no_old_still() {
    let scratch = data_set();
    scratch.run("process set -o out --frames --include a.avi");
    let said =
        scratch.run("process set -o out --frames --include a.avi --start 0.04 --duration 0.04 --overwrite");
    assert!(!said.contains("warning"), "{said}");
    assert_eq!(files(&scratch, "out"), ["Videos/a/00001.png"]);
}

#[test]
fn names_depths_and_shapes_stay_as_labels_need_them() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("set")).unwrap();
    scratch.clip("32x24", 1, "-c:v png -f image2 set/A.PNG");
    scratch.clip("32x24", 2, "-c:v libx264rgb -qp 0 set/rgb.mp4");
    scratch.clip("32x24", 2, "-vf setsar=2 -c:v png set/wide.mov");
    scratch.clip(
        "32x24",
        1,
        "-vf format=gray,split[a][b];[a]palettegen=reserve_transparent=0[p];[b][p]paletteuse set/grey.png",
    );
    for status in ["done", "up-to-date"] {
        assert_eq!(count(&run(&scratch, "set -o out --chain gaussian").1, status), 4);
        assert_eq!(files(&scratch, "out").join(" "), "A.PNG grey.png rgb.mkv wide.mov");
    }
    assert_eq!(scratch.probe("out/wide.mov", "v", "stream=sample_aspect_ratio"), ["2:1"]);
    let formats =
        ["set", "out"].map(|folder| scratch.probe(&format!("{folder}/grey.png"), "v", "stream=pix_fmt"));
    assert_eq!(formats, [["pal8"], ["gray"]]);
}
