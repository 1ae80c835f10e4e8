//! The breast phantom, and the probe that sweeps across it.

use crate::support::{BINARY, Scratch, judged, mean_difference, text};

const SMALL: &str = "phantom --device cpu --volume-ml 30 --voxel-um 400 --lesions 2 --seed 3";
/// Of its voxels. Only a deliberate change of the model may alter it.
const CHECKSUM: u64 = 1_152_893_225_630_225_530;

judged!("phantom":
    labels_are_a_breast_in_every_format,
    the_octree_file_is_as_documented,
    an_octree_that_lies_is_refused,
    the_finest_slab_shows_the_same_breast,
    a_sweep_has_exact_truth_and_speckle_that_follows_the_probe,
);

#[test]
fn the_volume_is_what_was_asked_and_the_size_is_stated_first() {
    let scratch = Scratch::new();
    for asked in [20.0, 450.0, 900.0] {
        let report =
            scratch.json(&format!("phantom --device cpu --voxel-um 400 --volume-ml {asked} --seed 9"));
        assert!((report["volume_ml"].as_f64().unwrap() / asked - 1.0).abs() < 0.02, "{report}");
    }
    let said = scratch.run("phantom --device cpu --volume-ml 100 -o a.nii -o a.nii.gz -o a.octree");
    let sizes = Vec::from_iter(said.lines().next().unwrap().split("; ").skip(1));
    assert_eq!(sizes.len(), 3, "{said}");
    for (size, tolerance) in sizes.into_iter().zip([0.01, 0.35, 0.35]) {
        let [name, .., megabytes, "MB"] = Vec::from_iter(size.split(' '))[..] else { panic!("{said}") };
        let ratio = 1e6 * megabytes.parse::<f64>().unwrap() / scratch.read(name).len() as f64;
        assert!((ratio - 1.0).abs() < tolerance, "{size}: {ratio}");
    }
}

#[test]
fn a_seed_means_the_same_on_every_machine() {
    let scratch = Scratch::new();
    scratch.run(&format!("{} -o a.nii", SMALL.replace("cpu", "auto")));
    let fold = |sum: u64, &label: &u8| sum.wrapping_mul(1_000_003).wrapping_add(label.into());
    assert_eq!(scratch.read("a.nii")[352..].iter().fold(0, fold), CHECKSUM);
    scratch.run(&format!("{SMALL}1 -o b.nii"));
    assert!(scratch.read("a.nii")[352..] != scratch.read("b.nii")[352..]);
}

#[test]
fn a_saved_octree_gives_the_same_slices_preview_and_sweep() {
    let scratch = Scratch::new();
    scratch.run(&format!("{SMALL} -o a.octree -o a.nii --preview a.png"));
    scratch.run("phantom --from a.octree -o b.nii --preview b.png");
    assert!(scratch.read("a.nii") == scratch.read("b.nii") && scratch.read("a.png") == scratch.read("b.png"));
    let preview = scratch.pixels("a.png", "rgb24");
    assert_eq!(
        std::collections::HashSet::<_>::from_iter(preview.chunks(3)).len(),
        7,
        "a colour for each label"
    );

    scratch.run(&format!("{SMALL} --slices 21..40 -o made.nii -o slab.octree"));
    scratch.run("phantom --from a.octree --slices 21..40 -o cut.nii");
    scratch.run("phantom --from slab.octree -o kept.nii");
    assert!(["cut.nii", "kept.nii"].iter().all(|name| scratch.read(name) == scratch.read("made.nii")));
    scratch.refuses("phantom --from slab.octree --slices 0..30 -o c.nii", 2, &["slab.octree", "21..40"]);

    let sweep = |phantom: &str| {
        scratch.run(&format!("simulate --phantom {phantom} --size 80x60 --frames 9 -o s.y4m --overwrite"));
        scratch.read("s.y4m")
    };
    assert!(sweep("a.octree") == sweep("a.nii"));
    assert!(mean_difference(&sweep("a.octree"), &sweep("")) > 3.0);
}

#[test]
fn bad_requests_are_refused() {
    let scratch = Scratch::new();
    for (options, words) in [
        ("--voxel-um 12", "12.5 to 400"),
        ("--voxel-um 50.1", "steps of 0.5"),
        ("--volume-ml nan", "20 to 3000"),
        ("--slices 9..9", "A below B"),
        ("--lesions 9", "0..=8"),
        ("--from a.octree --seed 1", "cannot be used with"),
    ] {
        let output = scratch.command(BINARY, &format!("phantom -o a.nii {options}")).output().unwrap();
        assert!(output.status.code() == Some(2) && text(&output.stderr).contains(words), "{output:?}");
    }
    scratch.refuses(&format!("{SMALL} -o a.mp4"), 2, &["a.mp4", ".octree"]);
    scratch.refuses(&format!("{SMALL} -o a.nii -o ./a.nii"), 2, &["a.nii", "twice"]);
    scratch.refuses(&format!("{SMALL} -o a.nii --preview a.gif"), 2, &["a.gif", ".png"]);
    scratch.refuses(&format!("{SMALL} -o a.nii --slices 0..9999"), 2, &["0..9999"]);
    // Over 300 TB. The limit on a file's size keeps the disk safe, should the refusal break.
    let huge = String::from_iter((0..100).map(|copy| format!(" -o {copy}.nii")));
    let line = format!("--fsize=1000000 {BINARY} phantom --volume-ml 3000 --voxel-um 12.5{huge}");
    scratch.refuses_command(&mut scratch.command("prlimit", &line), 1, &[".nii", "TB", "disk has room for"]);

    scratch.run(&format!("{SMALL} -o a.octree"));
    scratch.refuses(&format!("{SMALL} -o a.octree"), 1, &["a.octree", "--overwrite"]);
    scratch.refuses("phantom --from a.octree -o a.octree --overwrite", 1, &["a.octree", "input"]);
    scratch.refuses("phantom --from none.octree -o a.nii", 1, &["none.octree"]);
    let whole = scratch.read("a.octree");
    for len in [0, 7, 10, 30, 60, 200, whole.len() / 2, whole.len() - 1] {
        scratch.write("cut.octree", &whole[..len]);
        let why = if len < 8 { "not a phantom's octree" } else { "cut short" };
        scratch.refuses("phantom --from cut.octree -o a.nii", 1, &["cut.octree", why]);
    }

    scratch.refuses("simulate --phantom cut.octree -o a.png", 1, &["cut.octree", "cut short"]);
    let head = "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 1 1 1\nencoding: raw\n\n";
    for (label, why) in [('\x00', "only air"), ('\x07', "labels end at 6")] {
        scratch.write("v.nrrd", format!("{head}{label}"));
        scratch.refuses("simulate --phantom v.nrrd -o a.png", 1, &["v.nrrd", why]);
    }
    scratch.write("v.nrrd", format!("{head}\x02"));
    scratch.refuses("simulate --phantom v.nrrd -o v.nrrd --overwrite", 1, &["v.nrrd", "input"]);
    scratch.run("simulate --phantom v.nrrd --size 1x9 -o a.png");
}
