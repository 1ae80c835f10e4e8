//! `--start` and `--duration`.

use crate::support::{BINARY, Scratch, judged, text};

judged!("spans": sweeps_stacks_and_cines_keep_what_belongs_to_their_frames);

const COPY: &str = "--chain none --region full --overwrite";
const FRAME: usize = 64 * 48 * 3 / 2;

#[test]
fn a_span_has_its_frames_from_time_0_under_their_own_numbers() {
    let scratch = Scratch::new();
    for input in ["in.y4m", "in.mp4", "in.avi", "in.ts"] {
        scratch.clip("64x48", 30, &format!("-pix_fmt yuv420p -bf 2 {input}"));
        scratch.run(&format!("process {input} -o out.mkv {COPY} --start 0.39 --duration 0.2"));
        scratch.run(&format!("process {input} -o all.y4m {COPY}"));
        let expected = &scratch.pixels("all.y4m", "yuv420p")[10 * FRAME..15 * FRAME];
        assert!(scratch.pixels("out.mkv", "yuv420p") == expected, "{input}");
        assert_eq!(scratch.times("out.mkv", "v"), [0.0, 0.04, 0.08, 0.12, 0.16], "{input}");
    }
    scratch.run("process in.mp4 -o %d.png --start 1.12");
    assert_eq!(scratch.names()[..2], ["28.png", "29.png"]);
    scratch.refuses("process in.mp4 -o late.mkv --start 1.2", 1, &["in.mp4", "past its last frame", "1.160"]);
    for option in ["--start=-1", "--start nan", "--duration 0", "--duration -2", "--duration inf"] {
        let output = scratch.command(BINARY, &format!("process in.mp4 -o a.mkv {option}")).output().unwrap();
        assert!(output.status.code() == Some(2) && text(&output.stderr).contains("seconds"), "{option}");
    }

    scratch.write("cut.y4m", &scratch.read("in.y4m")[..11 * FRAME]);
    assert_eq!(scratch.json("process cut.y4m -o early.mkv --duration 0.4")["frames"], 10);
    scratch.refuses("process cut.y4m -o late.mkv --duration 0.44", 1, &["truncated"]);
}

#[test]
fn audio_is_cut_to_the_sample() {
    let scratch = Scratch::new();
    let noise = "-f lavfi -i anoisesrc=d=1:r=48000";
    scratch.clip("64x48", 50, &format!("{noise} -c:v ffv1 -c:a pcm_s16le in.mov"));
    let samples = |name: &str| scratch.ffmpeg(&format!("-i {name} -f s16le -"));
    let whole = samples("in.mov");
    for (output, is_exact) in [("out.mkv", true), ("out.avi", true), ("out.mp4", false), ("out.webm", false)]
    {
        scratch.run(&format!("process in.mov -o {output} {COPY} --start 0.4 --duration 0.4"));
        let (part, expected) = (samples(output), &whole[38_400..76_800]);
        assert!(part.len().abs_diff(expected.len()) < 4096, "{output}: {}", part.len());
        assert!(!is_exact || part == expected, "{output}");
        // The sound has ended by then.
        scratch.run(&format!("process in.mov -o {output} {COPY} --start 1.6"));
        assert_eq!(scratch.times(output, "v").len(), 10, "{output}");
    }
}
