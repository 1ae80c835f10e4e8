//! DICOM in and out, judged by pydicom, dcmtk and `dciodvfy`. Each test runs the function of its
//! own name in the `dicom` folder.

use crate::support::judged;

judged!("dicom.reading":
    every_lossless_encoding_gives_the_same_pixels,
    lossy_encodings_agree_with_pydicom,
    colour_models_become_rgb,
    grey_is_displayed_unsigned_with_black_at_zero,
    video_is_decoded_by_gstreamer,
    timing_and_aspect_reach_a_video,
    sloppy_files_are_read,
    mislabelled_colours_are_put_right,
    frames_with_swapped_sides_or_no_end_marker_are_read,
    ultrasound_regions_bound_the_filter,
);
judged!("dicom.writing":
    the_output_is_derived_and_keeps_its_source_s_tags,
    a_series_stays_together_across_runs,
    a_derived_series_has_a_number_and_a_description_of_its_own,
    lossy_compression_is_recorded_whatever_the_source_s_tag_says,
    padding_is_left_alone_and_has_no_effect,
    float_samples_are_filtered_as_in_nifti,
    compressed_outputs_hold_the_same_pixels,
    a_crop_moves_the_ultrasound_regions,
    another_modality_is_taken_whole,
    filtered_grey_keeps_its_scale_and_sign,
    real_files_keep_their_pixels_and_gain_no_errors("data/dicom"),
);
judged!("dicom.refusals":
    lies_and_bombs_are_refused_in_little_memory,
    an_archive_skips_a_dose_grid_but_not_a_scan_of_32_bits,
    a_damaged_cine_can_be_salvaged,
    salvaged_frames_keep_their_own_times,
    memory_does_not_grow_with_the_cine,
);
