//! Volumes through `process`, judged by nibabel and SimpleITK.

use crate::support::{Scratch, judged};

judged!("volumes":
    real_volumes_keep_their_header_and_convert("data/mri"),
    nifti_keeps_its_type_scale_order_and_fourth_axis,
    dicom_slices_become_a_volume,
    uneven_slices_are_resampled_and_padding_is_left_alone,
    slices_are_filtered_apart_or_pooled,
    one_dicom_slice_has_its_stored_values,
);

#[test]
fn a_clip_goes_through_nifti_and_a_cut_file_is_refused() {
    let scratch = Scratch::new();
    scratch.run("simulate --size 33x25 --frames 4 -o in.y4m");
    for name in ["a.nii", "a.nii.gz"] {
        assert!(scratch.run(&format!("process in.y4m -o {name} --chain none")).contains("no frame's time"));
        scratch.run(&format!("process {name} -o out.y4m --chain none --overwrite"));
        assert!(scratch.pixels("out.y4m", "gray") == scratch.pixels("in.y4m", "gray"), "{name}");
        let whole = scratch.read(name);
        for len in [150, whole.len() / 2, whole.len() - 1] {
            scratch.write("cut", &whole[..len]);
            scratch.refuses_under_cap(
                "process cut -o out.nii",
                &["cut", if len > whole.len() / 2 { "damaged" } else { "truncated" }],
            );
        }
    }
    assert!(
        scratch.json("bench --size 64x48 --slices 3 --chain kmeans --seconds 0")["fps"].as_f64().unwrap()
            > 0.0
    );
}
