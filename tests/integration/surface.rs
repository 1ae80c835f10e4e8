//! `surface`, against scikit-image's marching cubes and the geometry that nibabel and ITK read.

use crate::grow::{floats, write_small_volumes};
use crate::support::{Scratch, judged};

judged!("surface":
    a_ball_lies_where_the_header_puts_it,
    awkward_volumes_give_closed_meshes_under_any_budget,
    memory_stays_within_the_budget,
    the_preview_shows_three_sides,
    a_brain_measures_as_in_scikit_image("data/mri/brain_t1_small_big_endian.nii"),
);

#[test]
fn what_has_no_surface_is_refused() {
    let scratch = Scratch::new();
    write_small_volumes(&scratch);
    scratch.write("void.nrrd", floats("1 1 2", "", &[f32::NAN; 2]));
    scratch.write("flat.nrrd", floats("2 1", "", &[0.0, 9.0]));
    let placed = |steps, origin| {
        let fields =
            format!("space: LPS\nspace directions: (1,0,0) (0,1,0) {steps}\nspace origin: {origin}\n");
        floats("1 1 2", &fields, &[0.0, 9.0])
    };
    scratch.write("thin.nrrd", placed("(1,1,0)", "(0,0,0)"));
    scratch.write("far.nrrd", placed("(0,0,1)", "(1e9,0,0)"));
    scratch.clip("32x24", 1, "in.png");
    for (line, status, words) in [
        ("in.nrrd --level 7", 1, "in.nrrd: the level 7 meets nothing: the stored values run from 0 to 7"),
        ("in.nrrd --level -1", 1, "the level -1 meets nothing"),
        ("void.nrrd --level 1", 1, "void.nrrd: every voxel is NaN"),
        ("cut.nrrd --level 1", 1, "cut.nrrd: the file is truncated"),
        ("time.nrrd --level 1", 1, "time.nrrd: it is 4D"),
        ("colour.mha --level 1", 1, "colour.mha: it is in colour"),
        ("flat.nrrd --level 1", 1, "flat.nrrd: it is one picture"),
        ("thin.nrrd --level 1", 1, "thin.nrrd: its voxels have no volume"),
        ("far.nrrd --level 1", 1, "cannot tell its voxels apart"),
        ("in.png --level 1", 1, "in.png: it is not a volume"),
        ("in.nrrd --level 1 --memory 1K", 2, "need --memory 1M or more"),
    ] {
        scratch.refuses(&format!("surface {line} -o out.ply --preview out.png"), status, &[words]);
    }
    scratch.refuses("surface in.nrrd --level 1 -o out.obj", 2, &["out.obj: a mesh is .stl or .ply"]);
    scratch.refuses("surface in.nrrd --level 1 -o out.stl --preview out.jpg", 2, &["a preview is .png"]);
    scratch.refuses("surface in.nrrd --level 1 -o out.stl --preview in.png", 1, &["in.png", "--overwrite"]);
    assert!(scratch.run("surface nan.nrrd --level 1 -o out.stl").contains("nan.nrrd: 2 voxels are NaN"));
}
