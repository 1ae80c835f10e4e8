//! Tracked sweeps in MetaImage and NRRD.

use std::io::Write;

use crate::support::{Scratch, judged, text};

judged!("sweeps":
    real_sweeps_keep_their_tracking("data/tracked"),
    every_type_and_geometry_survives,
    a_slicer_sequence_is_a_clip_or_a_series_of_volumes,
);

#[test]
fn a_clip_keeps_its_pixels_and_uneven_times_through_a_sweep() {
    let scratch = Scratch::new();
    scratch.clip("33x25", 6, "-vf format=gray,setpts=N*N/25/TB -fps_mode passthrough -c:v ffv1 in.mkv");
    for sweep in ["a.mha", "b.mhd", "c.nrrd"] {
        scratch.run(&format!("process in.mkv -o {sweep} --chain none"));
        scratch.run(&format!("process {sweep} -o out.mkv --chain none --overwrite"));
        assert!(scratch.pixels("out.mkv", "gray") == scratch.pixels("in.mkv", "gray"), "{sweep}");
        assert_eq!(scratch.times("out.mkv", "v"), scratch.times("in.mkv", "v"), "{sweep}");
    }
}

#[test]
fn a_video_of_a_sweep_or_of_floats_says_what_it_has_lost() {
    let scratch = Scratch::new();
    let header = |kind: &str, fields: &str| {
        format!(
            "ObjectType = Image\nNDims = 3\nDimSize = 2 2 1\nElementType = {kind}\n{fields}ElementDataFile = LOCAL\n"
        )
    };
    let pose = "Seq_Frame0000_ProbeToTrackerTransform = 1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1\n";
    scratch.write("poses.mha", header("MET_UCHAR", pose) + "1234");
    scratch.write("floats.mha", header("MET_FLOAT", "") + "1234123512361237");
    for (input, lost) in [("poses.mha", "transforms"), ("floats.mha", "scale")] {
        for (output, is_lost) in [("out.mkv", true), ("out.png", true), ("out.nrrd", false)] {
            let said = scratch.run(&format!("process {input} -o {output} --chain none --overwrite"));
            assert_eq!(said.contains(lost), is_lost, "{input} to {output}: {said}");
        }
    }
}

fn meta(size: &str, rest: &str, data: &[u8]) -> Vec<u8> {
    [
        format!("NDims = 3\nDimSize = {size}\nElementType = MET_UCHAR\n{rest}ElementDataFile = LOCAL\n")
            .as_bytes(),
        data,
    ]
    .concat()
}

#[test]
fn lies_and_cuts_are_refused_under_a_memory_cap() {
    let scratch = Scratch::new();
    let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(&vec![0; 20 << 20]).unwrap();
    let (bomb, packed) = (packer.finish().unwrap(), "CompressedData = True\n");
    let nrrd = |rest: &str| format!("NRRD0004\ntype: float\ndimension: 3\n{rest}").into_bytes();
    for (bytes, cause) in [
        (meta("8 8 2", "", &[0; 100]), "truncated or damaged at slice 1"),
        (meta("16000 16000 9", "", &[0; 100]), "overstates its size"),
        (meta("16000 16000 9", packed, &bomb[..999]), "overstates its size"),
        (meta("64 64 4000000000", packed, &bomb[..999]), "truncated or damaged"),
        (meta("99999 8 2", "", &[0; 100]), "16384"),
        (meta("8 8 0", "", &[0; 100]), "impossible"),
        (meta("8 8", "", &[0; 100]), "disagree"),
        (meta("8 8 2", packed, &bomb), "swells past"),
        (meta("8 8 2", "", &[])[..30].to_vec(), "header is truncated"),
        (nrrd("sizes: 16000 16000 2\nencoding: raw\n\n1234"), "limit of 256 MiB"),
        (nrrd("sizes: 2 2 2\nencoding: bzip2\n\n1234"), "'bzip2' is not supported"),
        (nrrd("sizes: 2 2 2\nencoding: raw\ndata file: gone.raw\n"), "gone.raw"),
        (nrrd("sizes: 2 2 2\nencoding: raw\ndata file: /dev/zero\n"), "not a regular file"),
    ] {
        scratch.write("sweep", bytes);
        scratch.refuses_under_cap("process sweep -o out.mha", &["sweep", cause]);
    }
}

#[test]
fn salvage_keeps_the_tracking_of_the_frames_that_are_left() {
    let scratch = Scratch::new();
    let stamps: String = (0..3).map(|frame| format!("Seq_Frame000{frame}_Timestamp = 5.{frame}\n")).collect();
    scratch.write("cut.mha", meta("8 8 3", &stamps, &[9; 150]));
    scratch.run("process cut.mha -o out.mhd --salvage");
    let header = text(&scratch.read("out.mhd"));
    assert!(header.contains("DimSize = 8 8 2") && header.contains("= 5.1") && !header.contains("= 5.2"));
}

#[test]
fn the_data_file_of_an_input_is_never_replaced() {
    let scratch = Scratch::new();
    scratch.run("simulate --size 32x24 --frames 1 -o a.mhd");
    std::fs::rename(scratch.path("a.mhd"), scratch.path("b.mhd")).unwrap();
    for command in ["process", "hip"] {
        scratch.refuses(&format!("{command} b.mhd -o a.mhd --overwrite"), 1, &["a.zraw", "is an input"]);
    }
}

const POSE: &str = "Seq_Frame0000_ProbeToTrackerTransform = 1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1\n";

#[test]
fn tracking_without_pictures_is_named_and_an_archive_skips_it() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("in")).unwrap();
    scratch.write("in/a.mha", meta("0 0 1", POSE, &[]));
    scratch.write("in/b.mha", text(&meta("0 0 1", POSE, &[])).replace("UCHAR", "OTHER"));
    scratch.write(
        "in/c.nrrd",
        "NRRD0004\ntype: ???\nsizes: 0 0 1\nencoding: raw\nSeq_Frame0000_Timestamp:=1\n\n",
    );
    for name in ["a.mha", "b.mha", "c.nrrd"] {
        scratch.refuses(&format!("process in/{name} -o out.mha"), 1, &["tracking data and no pictures"]);
    }
    scratch.write("in/d.mha", meta("8 8 1", POSE, &[9; 64]));
    assert!(
        scratch.run("process in -o out --chain none").contains("1 done, 0 up to date, 3 skipped, 0 failed")
    );
}

#[test]
fn a_sweep_is_never_measured_in_millimetres() {
    let scratch = Scratch::new();
    let voxels: Vec<u8> = (0..128).collect();
    for (fields, cause) in [(POSE, "tracked sweep"), ("Seq_Frame0000_Timestamp = 1\n", "frames in time")] {
        scratch.write("in.mha", meta("8 8 2", fields, &voxels));
        scratch.refuses("surface in.mha --level 50 -o out.stl", 1, &["in.mha", cause]);
        let grown = scratch.json("grow in.mha --seed 0,0,0 --range ..9 -o mask.mha --overwrite");
        assert!(grown["voxels"] == 10 && grown["volume_mm3"].is_null(), "{grown}");
    }
    let header = "NRRD0004\ntype: uchar\nsizes: 8 8 2\nspacings: 1 1 2\nunits: \"cm\" \"cm\" \"cm\"\nencoding: raw\n\n";
    scratch.write("in.nrrd", [header.as_bytes(), &voxels].concat());
    assert_eq!(scratch.json("grow in.nrrd --seed 0,0,0 --range ..9 -o mask.nrrd")["volume_mm3"], 20_000.0);
}

#[test]
fn what_a_stack_cannot_hold_is_named() {
    let scratch = Scratch::new();
    scratch.write("in.mha", meta("8 8 1", POSE, &[9; 64]));
    assert!(scratch.run("process in.mha -o a.nii --chain none").contains("tracking transforms"));
    scratch.clip("32x24", 1, "-pix_fmt rgb48be deep.png");
    assert!(scratch.run("process deep.png -o b.nrrd --chain none").contains("depth of 8 bits"));
    scratch.clip("32x24", 1, "-pix_fmt rgb24 0.png");
    assert!(!scratch.run("process 0.png -o c.nii --chain none").contains("warning"));
    for format in ["rgba", "rgb48be"] {
        scratch.clip("32x24", 1, &format!("-pix_fmt {format} 1.png"));
        scratch.refuses("process %d.png -o d.mha --chain none", 1, &["frame 1 changes from RGB"]);
    }
}
