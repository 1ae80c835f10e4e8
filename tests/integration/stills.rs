//! Stills, and the clips that their formats can hold, judged by Pillow, tifffile and FFmpeg.

use crate::support::judged;

judged!("stills":
    lone_pictures_read_as_in_pillow,
    unchanged_labels_keep_their_indices,
    ycbcr_tiff_reads_as_in_ffmpeg,
    animations_keep_their_frames_and_times,
    tiff_stacks_are_read_whole,
    wide_tiff_samples_keep_their_values,
    an_archive_keeps_every_frame_and_sample,
    the_shape_of_a_pixel_is_read_and_written,
    a_cut_clip_is_refused_or_salvaged,
    damage_and_lies_get_an_error_in_little_memory,
);
