//! `grow`, against scipy's connected components.

use crate::support::{Scratch, judged};

judged!("grow":
    regions_are_the_seeds_components,
    pictures_grow_by_four_neighbours_and_along_a_spiral,
    the_brain_grows_as_scipy_labels_it("data/mri/brain_t1_mni152_2009a_1mm.nii.gz"),
);

/// An NRRD file of floats.
pub fn floats(sizes: &str, fields: &str, values: &[f32]) -> Vec<u8> {
    let axes = sizes.split(' ').count();
    let header = format!(
        "NRRD0004\ntype: float\ndimension: {axes}\nsizes: {sizes}\nendian: little\nencoding: raw\n{fields}\n"
    );
    header.bytes().chain(values.iter().flat_map(|value| value.to_le_bytes())).collect()
}

/// Writes `in.nrrd` with values from 0 to 7, and `nan`, `cut`, `time` and `colour` beside it.
pub fn write_small_volumes(scratch: &Scratch) {
    let mut values = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
    scratch.write("in.nrrd", floats("2 2 2", "", &values));
    scratch.write("cut.nrrd", floats("2 2 3", "", &values));
    scratch.write("time.nrrd", floats("2 2 1 2", "", &values));
    let colour = "ObjectType = Image\nNDims = 3\nDimSize = 1 1 2\nElementNumberOfChannels = 3\n\
                  ElementType = MET_UCHAR\nElementDataFile = LOCAL\nRGBrgb";
    scratch.write("colour.mha", colour);
    values[1..3].fill(f32::NAN);
    scratch.write("nan.nrrd", floats("2 2 2", "", &values));
}

#[test]
fn what_cannot_grow_is_refused() {
    let scratch = Scratch::new();
    write_small_volumes(&scratch);
    scratch.clip("32x24", 1, "colour.png");
    scratch.clip("32x24", 2, "clip.y4m");
    for (line, status, words) in [
        ("in.nrrd --seed 0,2,0 --range 0..9", 1, "in.nrrd: the seed 0,2,0 is outside the volume"),
        ("in.nrrd --seed -1,0,0 --range 0..9", 1, "from 0 to 1,1,1"),
        (
            "in.nrrd --seed 0,0,0 --seed 1,0,1 --range -3..4",
            1,
            "1,0,1 holds 5, which is outside the range -3..4",
        ),
        ("in.nrrd --seed 0,0 --range 0..9", 2, "needs a Z"),
        ("nan.nrrd --seed 1,0,0 --range ..", 1, "nan.nrrd: the seed 1,0,0 holds NaN"),
        ("cut.nrrd --seed 0,0,0 --range 0..9", 1, "cut.nrrd: the file is truncated"),
        ("time.nrrd --seed 0,0,0 --range 0..9", 1, "time.nrrd: it is 4D"),
        ("colour.mha --seed 0,0,0 --range 0..9", 1, "colour.mha: it is in colour"),
        ("colour.png --seed 0,0 --range 0..255", 1, "colour.png: it is in colour"),
        ("clip.y4m --seed 0,0 --range 0..255", 1, "clip.y4m: it is a clip"),
        ("absent.nii --seed 0,0,0 --range 0..9", 1, "absent.nii"),
    ] {
        scratch.refuses(&format!("grow {line} -o out.mha"), status, &[words]);
    }
    scratch.clip("32x24", 1, "-pix_fmt gray grey.png");
    scratch.refuses(
        "grow grey.png --seed 0,0 --range .. -o out.jpg",
        2,
        &["out.jpg: a picture's mask is .png"],
    );
    let line = "grow in.nrrd --seed 0,0,0 --range 0..9";
    scratch.refuses(&format!("{line} -o out.png"), 2, &["out.png: a volume is .nii"]);
    scratch.refuses(&format!("{line} -o nan.nrrd"), 1, &["--overwrite"]);
    scratch.refuses(&format!("{line} -o in.nrrd --overwrite"), 1, &["never replaced"]);
}

#[test]
fn nan_stops_a_region_and_is_reported() {
    let scratch = Scratch::new();
    scratch.write("in.nrrd", floats("5 1 1", "", &[1.0, 1.0, f32::NAN, 1.0, f32::NAN]));
    let line = "grow in.nrrd --seed 0,0,0 --range .. -o out.nii --overwrite";
    assert!(scratch.run(line).contains("warning: in.nrrd: 2 voxels are NaN"));
    let counts = scratch.json(line);
    assert_eq!([&counts["voxels"], &counts["in_range"], &counts["nan_voxels"]], [2, 3, 2]);
}
