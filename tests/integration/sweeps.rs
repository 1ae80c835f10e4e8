//! Tracked sweeps in MetaImage and NRRD.

use std::io::Write;

use crate::support::{Scratch, judged, text};

judged!("sweeps":
    real_sweeps_keep_their_tracking("data/tracked"),
    every_type_and_geometry_survives,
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
