//! Pixels survive the way from file to file.

use itertools::Itertools;

use crate::support::{Scratch, mean_difference, text};

#[test]
fn no_chain_to_a_lossless_video_keeps_the_pixels() {
    let scratch = Scratch::new();
    for (format, input, outputs) in [
        ("gray", "-c:v ffv1 in.mkv", "mkv y4m"),
        ("gray", "in.y4m", "mkv y4m"),
        ("gray16le", "-c:v ffv1 in.mkv", "mkv y4m"),
        ("yuv420p", "in.y4m", "mkv y4m"),
        ("yuv422p", "-c:v ffv1 in.mkv", "mkv y4m"),
        ("yuv444p", "in.y4m", "mkv y4m"),
        ("yuv420p10le", "-c:v ffv1 in.mkv", "mkv y4m"),
        ("bgra", "-c:v ffv1 in.mkv", "mkv"),
        ("rgb24", "-c:v png in.mov", "mkv"),
    ] {
        for size in ["1x1", "2x9", "67x33", "66x70"] {
            scratch.clip(size, 3, &format!("-pix_fmt {format} -strict -1 {input}"));
            let name = input.rsplit(' ').next().unwrap();
            let expected = scratch.pixels(name, format);
            for output in outputs.split(' ') {
                scratch.run(&format!("process {name} -o out.{output} --chain none --overwrite"));
                let same = expected == scratch.pixels(&format!("out.{output}"), format);
                assert!(same, "{format} {size} {input} to {output}");
            }
        }
    }
}

#[test]
fn uncompressed_and_motion_jpeg_avi_keep_their_pixels_and_aspect() {
    let scratch = Scratch::new();
    for (codec, format) in
        [("rawvideo", "gray"), ("rawvideo", "yuv420p"), ("rawvideo", "bgr24"), ("mjpeg", "yuvj422p")]
    {
        scratch.clip("98x66", 3, &format!("-c:v {codec} -pix_fmt {format} in.avi"));
        scratch.run("process in.avi -o out.mkv --chain none --overwrite");
        assert!(scratch.pixels("in.avi", format) == scratch.pixels("out.mkv", format), "{format}");
        assert_eq!(scratch.probe("out.mkv", "v", "stream=sample_aspect_ratio"), ["1:1"], "{format}");
    }
}

#[test]
fn motion_jpeg_keeps_its_chroma_and_its_aspect_in_any_container() {
    let scratch = Scratch::new();
    for name in ["in.mkv", "in.mov", "in.mjpeg"] {
        scratch.clip("98x66", 3, &format!("-vf setsar=2 -c:v mjpeg -pix_fmt yuvj422p {name}"));
        scratch.run(&format!("process {name} -o out.mkv --chain none --region full --overwrite"));
        assert!(scratch.pixels(name, "yuvj422p") == scratch.pixels("out.mkv", "yuvj422p"), "{name}");
        assert_eq!(scratch.probe("out.mkv", "v", "stream=sample_aspect_ratio"), ["2:1"], "{name}");
    }
}

#[test]
fn bitmaps_in_avi_are_read_either_way_up_at_any_depth() {
    let scratch = Scratch::new();
    for (format, flipped) in
        itertools::iproduct!(["pal8", "rgb555le", "rgb565le", "bgr24", "bgra", "monow"], 0..2)
    {
        let options =
            format!("-c:v rawvideo -pix_fmt {format} -flipped_raw_rgb {flipped} -aspect 2:1 in.avi");
        scratch.clip("67x49", 3, &options);
        scratch.run("process in.avi -o out.mkv --chain none --region full --overwrite");
        let [expected, found] = ["in.avi", "out.mkv"].map(|name| scratch.pixels(name, "rgb24"));
        // FFmpeg widens 5 bits to 8 by another rule.
        let slack = u8::from(format.starts_with("rgb5"));
        assert!(expected.iter().zip_eq(found).all(|(a, b)| a.abs_diff(b) <= slack), "{options}");
        assert_eq!(scratch.probe("out.mkv", "v", "stream=display_aspect_ratio"), ["2:1"], "{options}");
    }
}

#[test]
fn an_avi_whose_rows_lack_their_padding_is_the_right_way_up() {
    let scratch = Scratch::new();
    scratch.clip("68x48", 2, "-c:v rawvideo -pix_fmt bgr24 -flipped_raw_rgb 1 in.avi");
    // The same bytes, as rows of 34 pixels.
    let mut bytes = scratch.read("in.avi");
    let size = bytes.windows(4).position(|id| id == b"strf").unwrap() + 12;
    (bytes[size], bytes[size + 4]) = (34, 96);
    scratch.write("in.avi", bytes);
    scratch.run("process in.avi -o out.mkv --chain none --region full");
    assert!(scratch.pixels("in.avi", "rgb24") == scratch.pixels("out.mkv", "rgb24"));
}

#[test]
fn what_a_format_cannot_keep_gets_a_warning_and_nothing_else_does() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 1, "-pix_fmt gray16be deep.png");
    scratch.clip("32x24", 1, "-pix_fmt rgba opaque.png");
    scratch.clip("32x24", 1, "-vf format=rgba,colorchannelmixer=aa=0.5 sheer.png");
    scratch.clip("32x24", 4, "-pix_fmt yuv420p10le -c:v ffv1 even.mkv");
    scratch.clip("32x24", 4, "-vf setpts=N*N -fps_mode passthrough uneven.mkv");
    scratch.write("words.srt", "1\n00:00:00,000 --> 00:00:00,100\nleft kidney\n");
    scratch.ffmpeg("-i even.mkv -i words.srt -c:v copy words.mkv -pix_fmt yuv420p -c:s mov_text words.mp4");
    for (input, outputs, warning) in [
        ("deep.png", "o.mp4 o.jpg o.webm", "depth"),
        ("even.mkv", "o.mp4 a%d.jpg", "depth"),
        ("sheer.png", "o.mp4 o.jpg o.webm o.y4m", "alpha"),
        ("uneven.mkv", "b%d.png", "uneven timestamps"),
        ("words.mkv", "o.mkv", "subtitles"),
        ("words.mp4", "o.mkv", "subtitles"),
        ("deep.png", "o.png o.mkv", ""),
        ("sheer.png", "o.png o.mkv", ""),
        ("opaque.png", "o.mp4 o.jpg", ""),
        ("even.mkv", "o.mkv c%d.png", ""),
    ] {
        for output in outputs.split(' ') {
            let summary =
                scratch.json(&format!("process {input} -o {output} --chain none --region full --overwrite"));
            let said = summary["warnings"].as_array().unwrap().iter().join(" ");
            assert!(
                said.contains(warning) && said.is_empty() == warning.is_empty(),
                "{input} to {output}: {said}"
            );
        }
    }
}

#[test]
fn a_shorter_clip_replaces_all_of_a_longer_one_and_no_other_file() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 6, "long.y4m");
    scratch.clip("32x24", 2, "short.y4m");
    scratch.run("process long.y4m -o %d.png");
    scratch.write("20240317.png", "someone's own picture");
    scratch.write("6.png", "someone's own notes");
    scratch.run("process 2.png -o again/%d.png");
    std::fs::rename(scratch.path("again/0.png"), scratch.path("again/2.png")).unwrap();
    scratch.run("process again/%d.png -o %d.png --overwrite");
    assert!(scratch.path("5.png").exists(), "a part replaces only itself");
    let said = scratch.run("process short.y4m -o %d.png --overwrite");
    assert!(
        said.contains("4 stills are removed, from 2.png") && said.contains("other files match"),
        "{said}"
    );
    assert_eq!(scratch.names().join(" "), "0.png 1.png 20240317.png 6.png again long.y4m short.y4m");
}

#[test]
fn a_large_odd_frame_keeps_its_last_chroma() {
    let scratch = Scratch::new();
    scratch.clip("1283x727", 1, "-pix_fmt yuv420p in.y4m");
    scratch.run("process in.y4m -o out.mkv --chain none");
    assert!(scratch.pixels("in.y4m", "yuv420p") == scratch.pixels("out.mkv", "yuv420p"));
}

#[test]
fn packed_yuv_is_filtered_like_planar_and_keeps_its_chroma() {
    let scratch = Scratch::new();
    for (packed, planar) in [("yuyv422", "yuv422p"), ("uyvy422", "yuv422p")] {
        scratch.clip("68x34", 3, &format!("-pix_fmt {planar} planar.y4m"));
        scratch.ffmpeg(&format!("-i planar.y4m -pix_fmt {packed} -c:v rawvideo packed.mkv"));
        scratch.run("process planar.y4m -o a.mkv --overwrite");
        scratch.run("process packed.mkv -o b.mkv --overwrite");
        let (original, filtered) = (scratch.pixels("planar.y4m", planar), scratch.pixels("b.mkv", planar));
        assert!(filtered == scratch.pixels("a.mkv", planar), "{packed}");
        let (luma, frame) = (68 * 34, original.len() / 3);
        assert!(
            original[..luma] != filtered[..luma] && original[luma..frame] == filtered[luma..frame],
            "{packed}"
        );
    }
}

#[test]
fn stills_keep_their_pixels_depth_and_alpha() {
    let scratch = Scratch::new();
    for format in ["gray", "gray16be", "rgb24", "rgba", "rgb48be"] {
        scratch.clip("37x21", 1, &format!("-pix_fmt {format} in.png"));
        scratch.run("process in.png -o between.tif --chain none --overwrite");
        scratch.run("process between.tif -o out.png --chain none --overwrite");
        assert_eq!(scratch.probe("out.png", "v", "stream=pix_fmt"), [format]);
        assert!(scratch.pixels("in.png", format) == scratch.pixels("out.png", format), "{format}");
    }
}

#[test]
fn lossy_formats_stay_close_at_any_size() {
    let scratch = Scratch::new();
    for (size, mp4, webm) in
        [("1x1", "16x16", "16x16"), ("65x33", "66x34", "65x33"), ("64x48", "64x48", "64x48")]
    {
        scratch.clip(size, 1, "-pix_fmt gray in.png");
        let (width, height) = size.split_once('x').unwrap();
        for (output, stored) in [("out.mp4", mp4), ("out.webm", webm), ("out.jpg", size)] {
            let said = scratch.run(&format!("process in.png -o {output} --chain none --overwrite"));
            assert_eq!(scratch.probe(output, "v", "stream=width,height").join("x"), stored);
            assert_eq!(said.contains("padded"), stored != size, "{said}");
            let found = scratch
                .ffmpeg(&format!("-i {output} -vf format=gray,crop={width}:{height}:0:0 -f rawvideo -"));
            assert!(mean_difference(&found, &scratch.pixels("in.png", "gray")) < 3.0, "{size} {output}");
        }
    }
}

#[test]
fn video_becomes_stills_in_full_range_and_with_its_colours() {
    let scratch = Scratch::new();
    scratch.clip("64x48", 1, "-pix_fmt yuv444p in.y4m");
    scratch.run("process in.y4m -o out.png --chain none");
    assert!(mean_difference(&scratch.pixels("in.y4m", "rgb24"), &scratch.pixels("out.png", "rgb24")) < 0.1);
}

/// Reads the `count` clips in `folder`, and expects of each the range that its name starts with.
fn expect_ranges(scratch: &Scratch, folder: &str, count: usize) {
    scratch.run(&format!("process {folder} -o {folder}-read --format y4m --chain none"));
    let outputs = scratch.path(&format!("{folder}-read")).read_dir().unwrap();
    let names = outputs.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter(|name| name.ends_with(".y4m")).collect();
    assert_eq!(names.len(), count, "{names:?}");
    let is_misread = |name: &&String| {
        let range = if name.starts_with("pc") { "XCOLORRANGE=FULL" } else { "XCOLORRANGE=LIMITED" };
        !text(&scratch.read(&format!("{folder}-read/{name}"))[..200]).contains(range)
    };
    assert_eq!(names.iter().filter(is_misread).join(" "), "");
}

#[test]
fn the_range_is_read_from_the_container_or_the_bitstream() {
    const TAGS: &str = "-colorspace bt709 -color_primaries bt709 -color_trc bt709";
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("in")).unwrap();
    let mut outputs = Vec::new();
    for (range, (index, (codec, extension))) in itertools::iproduct!(
        ["pc", "tv"],
        [
            ("libx264", "mp4"),
            ("libx264 TAGS", "mp4"),
            ("libx264 -movflags write_colr", "mp4"),
            ("libx264 TAGS", "mov"),
            ("libx264 TAGS", "mkv"),
            ("libx264 TAGS", "avi"),
            ("libx264 TAGS", "ts"),
            ("libx265 TAGS", "mp4"),
            ("libvpx", "webm"),
            ("libvpx-vp9", "webm"),
            ("libvpx-vp9", "mp4"),
            ("mjpeg -strict -1 TAGS", "mp4"),
            ("mjpeg -strict -1", "mkv"),
            ("mjpeg -strict -1", "avi"),
            ("ffv1", "mkv"),
            // This container says nothing.
            ("libvpx-vp9", "ivf"),
            ("libaom-av1 -cpu-used 8", "ivf"),
            ("libaom-av1 -cpu-used 8 -aom-params timing-info=model TAGS", "ivf"),
        ]
        .into_iter()
        .enumerate()
    ) {
        outputs.push(format!(
            "-pix_fmt yuv420p -color_range {range} -c:v {codec} in/{range}-{index}.{extension}"
        ));
    }
    outputs.extend(
        [
            // Only the container says "full", and then only the bitstream.
            "-pix_fmt yuv420p -color_range pc TAGS -bsf:v h264_metadata=video_full_range_flag=0 in/pc-box.mp4",
            "-pix_fmt yuv420p -color_range tv -bsf:v h264_metadata=video_full_range_flag=1 in/pc-stream.mkv",
            // Neither says.
            "-pix_fmt yuv420p -color_range unknown TAGS -c:v ffv1 in/tv-silent.mov",
            "-pix_fmt gray TAGS -c:v png in/pc-grey.mov",
        ]
        .map(String::from),
    );
    scratch.clip("64x48", 3, "-pix_fmt yuv420p in.y4m");
    scratch.ffmpeg(&format!("-i in.y4m {}", outputs.join(" ").replace("TAGS", TAGS)));
    expect_ranges(&scratch, "in", outputs.len());
}

#[test]
fn our_videos_state_their_range_and_are_read_back_in_it() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("ours")).unwrap();
    scratch.clip("64x48", 1, "-pix_fmt yuv420p tv.y4m");
    scratch.run("simulate -o pc.png --size 64x48");
    for (input, extension) in itertools::iproduct!(["pc.png", "tv.y4m"], ["mp4", "mkv", "webm"]) {
        let (range, output) = (&input[..2], format!("ours/{input}.{extension}"));
        scratch.run(&format!("process {input} -o {output} --chain none"));
        assert_eq!(scratch.probe(&output, "v", "frame=color_range"), [range], "{output}");
    }
    expect_ranges(&scratch, "ours", 6);
    let scores = scratch.json("metrics pc.png ours/pc.png.mp4");
    assert!(scores["psnr"].as_f64().unwrap() > 40.0, "{scores}");
}

#[test]
fn numbered_stills_keep_their_numbers() {
    let scratch = Scratch::new();
    scratch.clip("32x24", 4, "-start_number 8 -pix_fmt gray %03d.png");
    scratch.run("process %03d.png -o new/folder/f%d.png --chain none");
    assert!(scratch.pixels("011.png", "gray") == scratch.pixels("new/folder/f11.png", "gray"));
    assert_eq!(scratch.path("new/folder").read_dir().unwrap().count(), 4);
    scratch.run("process %03d.png -o out.mkv --fps 10");
    assert_eq!(scratch.times("out.mkv", "v"), [0.0, 0.1, 0.2, 0.3]);
}

#[test]
fn twelve_bits_in_sixteen_filter_like_eight() {
    let scratch = Scratch::new();
    scratch.run("simulate -o speckle.png --size 96x64");
    let mut grey = image::open(scratch.path("speckle.png")).unwrap().into_luma8();
    grey.as_mut()[..2].copy_from_slice(&[0, 255]);
    grey.save(scratch.path("8.png")).unwrap();
    let deep = image::ImageBuffer::from_fn(96, 64, |x, y| image::Luma([16 * u16::from(grey[(x, y)][0])]));
    deep.save(scratch.path("12.png")).unwrap();
    scratch.run("process 8.png 12.png -o out");
    let [shallow, deep] = ["out/8.png", "out/12.png"].map(|name| image::open(scratch.path(name)).unwrap());
    assert!(*shallow.as_luma8().unwrap() != grey);
    let mut pairs = shallow.as_luma8().unwrap().iter().zip(deep.as_luma16().unwrap().iter());
    assert!(pairs.all(|(&a, &b)| (16 * u16::from(a)).abs_diff(b) <= 9));
}

#[test]
fn constant_frames_come_out_unchanged() {
    let scratch = Scratch::new();
    for (level, range, sigma) in
        itertools::iproduct!([0, 16, 128, 235, 255], ["FULL", "LIMITED"], ["auto", "5"])
    {
        let frame = [&b"FRAME\n"[..], &[level; 40 * 30 * 3 / 2]].concat();
        scratch.write(
            "in.y4m",
            [format!("YUV4MPEG2 W40 H30 F25:1 XCOLORRANGE={range}\n").as_bytes(), &frame].concat(),
        );
        scratch.run(&format!("process in.y4m -o out.y4m --chain tv:sigma={sigma} --overwrite"));
        assert!(scratch.read("out.y4m").ends_with(&frame), "{level} {range} {sigma}");
    }
}

#[test]
fn a_comparison_has_the_input_on_the_left_and_the_result_on_the_right() {
    let scratch = Scratch::new();
    scratch.clip("64x48", 6, "-pix_fmt yuv420p in.y4m");
    scratch.run("process in.y4m -o plain.mkv");
    scratch.run("process in.y4m -o both.mkv --compare");
    let half = |x| scratch.ffmpeg(&format!("-i both.mkv -vf crop=64:48:{x}:0 -f rawvideo -"));
    assert!(half(0) == scratch.pixels("in.y4m", "yuv420p") && half(0) != half(64));
    assert!(half(64) == scratch.pixels("plain.mkv", "yuv420p"));
}

#[test]
fn a_rectangle_is_filtered_as_if_cut_out_and_the_rest_is_untouched() {
    let scratch = Scratch::new();
    scratch.run("simulate -o in.png --size 120x90");
    let open = |name| image::open(scratch.path(name)).unwrap();
    open("in.png").crop_imm(11, 7, 90, 70).save(scratch.path("part.png")).unwrap();
    scratch.run("process in.png -o out.png --region 11,7,90,70");
    scratch.run("process part.png -o part-out.png --region full");
    let mut expected = open("in.png");
    image::imageops::replace(&mut expected, &open("part-out.png"), 11, 7);
    assert!(open("out.png") == expected && expected != open("in.png"));
}
