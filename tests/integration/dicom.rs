//! DICOM in and out, judged by pydicom, dcmtk and `dciodvfy`. Each test runs the function of its
//! own name in the `dicom` folder.

use crate::support::{BINARY, ROOT, Scratch, python, shared, succeed};

fn check(module: &str, function: &str, data: &str) {
    let Some(python) = python() else { return };
    let scratch = Scratch::new();
    let mut command = scratch.command(&python, "-B -W ignore -c");
    command.arg(format!("import {module}; {module}.{function}()"));
    command.env("PYTHONPATH", format!("{ROOT}/tests/integration/dicom"));
    succeed(command.env("DESPECKLE", BINARY).env("DICOM_DATA", data));
}

macro_rules! checks {
    ($module:ident in $data:expr => $($function:ident),+ $(,)?) => {$(
        #[test]
        fn $function() {
            let data: Option<String> = $data;
            data.inspect(|data| check(stringify!($module), stringify!($function), data));
        }
    )+};
    ($module:ident => $($function:ident),+ $(,)?) => {
        checks!($module in Some(String::new()) => $($function),+);
    };
}

checks!(reading =>
    every_lossless_encoding_gives_the_same_pixels,
    lossy_encodings_agree_with_pydicom,
    colour_models_become_rgb,
    grey_is_displayed_unsigned_with_black_at_zero,
    video_is_decoded_by_gstreamer,
    timing_and_aspect_reach_a_video,
    sloppy_files_are_read,
    ultrasound_regions_bound_the_filter,
);
checks!(writing =>
    the_output_is_derived_and_keeps_its_source_s_tags,
    a_series_stays_together_across_runs,
    filtered_grey_keeps_its_scale_and_sign,
);
checks!(writing in shared("data/dicom") => real_files_keep_their_pixels_and_gain_no_errors);
checks!(refusals =>
    lies_and_bombs_are_refused_in_little_memory,
    a_damaged_cine_can_be_salvaged,
    memory_does_not_grow_with_the_cine,
);
