"""Every encoding and colour model gives the pixels that it should."""

import io
from pathlib import Path

import numpy as np
import pydicom
from dicom.common import (
    assert_near,
    converted,
    copied,
    displayed,
    image,
    noise,
    process,
    reference,
    refuses,
    region,
    save,
    tool,
    with_fragments,
)
from PIL import Image
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels import convert_color_space

# An odd number of bytes in a frame, and enough of them for several fragments.
GREY, COLOUR = (3, 45, 37), (3, 45, 37, 3)


def every_lossless_encoding_gives_the_same_pixels():
    lines = [
        "dcmconv +ti",
        "dcmconv +tb",
        "dcmconv +td",
        "dcmcrle",
        "dcmcjpeg +e1 +fs 1 -ot",
        "dcmcjpls +fs 1",
    ]
    predictors = [f"dcmcjpeg +el +sv {predictor}" for predictor in range(2, 8)]
    sources = {
        "grey": (noise(GREY), 8, [*predictors, "dcmcjpls +t1 5 +t2 9 +t3 30 +rs 32"]),
        "deep": (noise(GREY, 16), 16, predictors),
        "signed": (noise(GREY, 12, signed=True), 12, []),
        "colour": (noise(COLOUR), 8, ["dcmcjpls +in", "dcmcjpls +il", "dcmcjpls +is"]),
        "deep_colour": (noise(COLOUR, 16), 16, []),
    }
    expected = {}
    for kind, (frames, bits, more) in sources.items():
        data = image(frames, bits=bits)
        source = save(data, f"{kind}.dcm")
        names = [source, *(converted(source, line) for line in lines + more)]
        # From implicit VR, bytes go into big-endian words.
        names.append(converted(names[1], "dcmconv +tb"))
        data.compress(uid.JPEG2000Lossless)
        coded = list(generate_frames(data.PixelData, number_of_frames=3))
        split = with_fragments(data, uid.JPEG2000Lossless, coded, fragments_per_frame=3, has_bot=False)
        expected |= dict.fromkeys([*names, save(split, f"{kind}_j2k.dcm")], frames)
    expected[converted("grey.dcm", "dcmcjpeg +el +pt 2")] = noise(GREY) & 0xFC
    for (name, frames), copy in zip(expected.items(), copied(list(expected)), strict=True):
        assert_near(copy.pixel_array, frames, 0, name)


def lossy_encodings_agree_with_pydicom():
    ramp = np.add.outer(np.arange(45), np.arange(37))[None, :, :, None] * [1, 2, 2] + noise(COLOUR) // 32
    grey, colour = save(image(noise(GREY)), "grey.dcm"), save(image(ramp.astype("u1")), "colour.dcm")
    tolerances = {converted(grey, "dcmcjpeg +eb"): 2, converted(grey, "dcmcjpls +en"): 0}
    tolerances |= {converted(colour, f"dcmcjpeg +eb {option}"): 5 for option in ["+cr", "+s4", "+s2", "+np"]}
    tolerances |= {converted(colour, f"dcmcjpls +en +md 3 {option}"): 0 for option in ["+il", "+is"]}
    data = image(noise(GREY, 12, signed=True), bits=12)
    data.compress(uid.JPEG2000, j2k_cr=[5])
    tolerances[save(data, "j2k.dcm")] = 1
    for (name, tolerance), copy in zip(tolerances.items(), copied(list(tolerances)), strict=True):
        assert_near(copy.pixel_array, reference(name), tolerance, name)
        assert "jpeg" not in name or copy.LossyImageCompression == "01", name


def palette(frames, descriptor, tables, kind=""):
    data = image(frames, "PALETTE COLOR")
    for colour, table in zip(["Red", "Green", "Blue"], tables, strict=True):
        data.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", descriptor)
        data.add_new(f"{kind}{colour}PaletteColorLookupTableData", "OW", table.tobytes())
    return data


def colour_models_become_rgb():
    frames, tables = noise((2, 20, 24, 3)), np.random.default_rng(2).integers(0, 1 << 16, (3, 256), "u2")
    segments = [np.array([0, 2, 5, start, 1, 65534, 60000], "u2") for start in (0, 300, 65535)]
    sources = {
        "planar": image(frames, PlanarConfiguration=1, PixelData=frames.transpose(0, 3, 1, 2).tobytes()),
        "ybr": image(frames, "YBR_FULL"),
        "ybr422": image(frames, "YBR_FULL_422", PixelData=frames[..., :2].tobytes()),
        "palette": palette(frames[..., 0], [256, 0, 16], tables),
        "offset": palette(frames[..., 0], [100, 50, 8], tables[:, :100].astype("u1")),
        "segmented": palette(noise(GREY, 16), [0, 0, 16], segments, "Segmented"),
    }
    names = [save(data, f"{name}.dcm") for name, data in sources.items()]
    names += [converted(name, "dcmcrle") for name in ["planar.dcm", "ybr.dcm", "palette.dcm"]]
    for name, copy in zip(names, copied(names), strict=True):
        assert copy.PhotometricInterpretation == "RGB" and "RedPaletteColorLookupTableDescriptor" not in copy
        assert_near(copy.pixel_array, reference(name), int("ybr" in name), name)
    shown = displayed(converted("palette.dcm", "dcmconv +tb"), "rgb48le", "<u2")
    assert_near(shown, tables.T[frames[0, ..., 0]].ravel(), 0, "all 16 bits of a palette")


def grey_is_displayed_unsigned_with_black_at_zero():
    frames = noise(GREY, 12, signed=True)
    # The unused bits hold rubbish, above the sample in one file and below it in the other.
    high = image(frames ^ 0x5000, "MONOCHROME1", 12)
    low = image(frames << 4 | 5, "MONOCHROME2", 12, HighBit=15)
    for data, expected in [(high, 2047 - frames), (low, frames + 2048)]:
        assert_near(displayed(save(data, "in.dcm"), "gray16le", "<u2"), expected[0].ravel(), 0, "shown")
        [copy] = copied(["in.dcm"])
        assert copy.PhotometricInterpretation == data.PhotometricInterpretation
        assert copy.PixelData == frames.tobytes() and copy.HighBit == 11


def times_of(name):
    entries = ["-show_entries", "frame=pts_time", "-of", "default=nw=1:nk=1"]
    return [round(1000 * float(time)) for time in tool("ffprobe", *entries, name).split()]


def video_is_decoded_by_gstreamer():
    source = ["-f", "lavfi", "-i", "testsrc=size=64x48:rate=25", "-frames", "6", "-pix_fmt", "yuv420p"]
    for syntax, coding in [(uid.MPEG2MPML, "-f mpeg2video"), (uid.MPEG4HP41F, "-c libx264 -f mp4")]:
        tool("ffmpeg", "-y", *source, *coding.split(), "stream")
        data = image(np.zeros((6, 48, 64, 3), "u1"), "YBR_PARTIAL_420", FrameTime=100)
        save(with_fragments(data, syntax, [Path("stream").read_bytes()], fragments_per_frame=2), "in.dcm")
        process("in.dcm", "-o", "out.mkv", "--chain", "none")
        ours, theirs = (tool("ffmpeg", "-i", name, "-f", "rawvideo", "-") for name in ["out.mkv", "stream"])
        assert_near(np.frombuffer(ours, "u1"), np.frombuffer(theirs, "u1"), 1, coding)
        assert times_of("out.mkv") == [0, 100, 200, 300, 400, 500]
    [copy] = copied(["in.dcm"])
    assert copy.pixel_array.shape == (6, 48, 64, 3) and copy.LossyImageCompression == "01"


def timing_and_aspect_reach_a_video():
    for tags, expected in [
        ({"FrameTime": 50, "CineRate": 10}, [0, 50, 100]),
        ({"FrameTimeVector": [0, 30, 90]}, [0, 30, 120]),
        ({"FrameTime": 0, "CineRate": 10}, [0, 100, 200]),
    ]:
        process(save(image(noise(GREY), PixelAspectRatio=[4, 3], **tags), "in.dcm"), "-o", "out.mkv")
        assert times_of("out.mkv") == expected, tags
    aspect = tool("ffprobe", *["-show_entries", "stream=sample_aspect_ratio", "-of", "csv=p=0", "out.mkv"])
    width, height = map(int, aspect.split(b":"))
    assert abs(width / height - 3 / 4) < 0.02, aspect


def sloppy_files_are_read():
    frames = noise(GREY)
    data = image(frames, StudyDate="19991231", FrameTime="12.5")
    sound = Path(save(data, "sound.dcm")).read_bytes()
    Path("values.dcm").write_bytes(sound.replace(b"19991231", b"--\xff\xfe??  ").replace(b"12.5", b"fast"))
    Path("no_preamble.dcm").write_bytes(sound[132:])
    Path("junk_after.dcm").write_bytes(sound + b"junk!")
    implicit = Path(converted("sound.dcm", "dcmconv +ti")).read_bytes()
    Path("mislabelled.dcm").write_bytes(implicit.replace(b"1.2.840.10008.1.2\0", b"1.2.840.10008.1.20"))
    del data.SOPClassUID, data.SOPInstanceUID, data.SeriesInstanceUID, data.NumberOfFrames, data.file_meta
    pydicom.dcmwrite("bare.dcm", data, implicit_vr=True, little_endian=True)
    del data.ImageType, data.StudyDate
    pydicom.dcmwrite("sparse.dcm", data, implicit_vr=False, little_endian=True)
    names = ["values.dcm", "no_preamble.dcm", "junk_after.dcm", "mislabelled.dcm", "bare.dcm", "sparse.dcm"]
    names.append(converted("sound.dcm", "dcmconv +tb -F"))
    for name, copy in zip(names, copied(names), strict=True):
        assert_near(copy.pixel_array, frames, 0, name)
    Path("sound.dcm").rename("IM0001")
    assert_near(displayed("IM0001", "gray", "u1"), frames[0].ravel(), 0, "no extension")


def ultrasound_regions_bound_the_filter():
    tissue = np.random.default_rng(3).normal(90, 12, (1, 240, 320)).astype("u1")
    tissue[0, 100, 80:101] = tissue[0, 90:111, 90] = 255
    caliper, screen = tissue[0] == 255, np.zeros_like(tissue)
    screen[0, 50:200, 60:260] = tissue[0, 50:200, 60:260]

    def changed(frames, regions, *options):
        process(save(image(frames, SequenceOfUltrasoundRegions=regions), "in.dcm"), "-o", "out.dcm", *options)
        return pydicom.dcmread("out.dcm").pixel_array != frames[0]

    panes = [region(20, 30, 149, 179), region(170, 30, 320, 179), region(20, 185, 300, 235, 3, 3)]
    inside = np.zeros((240, 320), bool)
    inside[30:180, 20:150] = inside[30:180, 170:] = True
    for frames in [tissue, screen]:
        found = changed(frames, panes)
        assert not found[~inside | caliper | (frames[0] == 0)].any()
        assert found[inside & (frames[0] > 0)].mean() > 0.7
    assert changed(tissue, panes, "--region", "full")[~inside].mean() > 0.7
    assert changed(tissue, [panes[0], region(170, 30, 639, 479)])[~inside].mean() > 0.7, "they do not fit"
    assert changed(tissue, [region(318, 238, 319, 239)]).sum() <= 4
    small = changed(tissue[:, :40, :40], [region(0, 0, 19, 39)])
    assert small[:, :20].any() and not small[:, 20:].any()


def scene():
    """A grey ramp with a red square and a black one."""
    ramp = np.add.outer(np.arange(48), np.arange(64))[None, :, :, None] + [[[[40] * 3]], [[[50] * 3]]]
    ramp[:, :16, :16], ramp[:, -16:, :16] = (220, 30, 30), 0
    return ramp.astype("u1")


def coded(name):
    data = pydicom.dcmread(name)
    return list(generate_frames(data.PixelData, number_of_frames=data.NumberOfFrames))


def jpeg(frame, **options):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, "JPEG", quality=98, **options)
    return file.getvalue()


def mislabelled_colours_are_put_right():
    frames, baseline, lossless = scene(), uid.JPEGBaseline8Bit, uid.JPEGLosslessSV1
    ybr = convert_color_space(frames, "RGB", "YBR_FULL")
    full = [jpeg(frame, subsampling=0) for frame in frames]
    jfif = full[0][2:20]

    def marked(frames):
        return [
            part[:2] + jfif + part[2:] for part in coded(converted(save(image(frames), "a.dcm"), "dcmcjpeg"))
        ]

    for tag, syntax, parts, expected, is_doubted in [
        ("RGB", lossless, marked(ybr), frames, False),
        ("RGB", lossless, marked(frames), frames, False),
        ("RGB", baseline, [part.replace(jfif, b"") for part in full], frames, True),
        ("YBR_FULL", lossless, marked(frames), frames, True),
        ("YBR_FULL_422", baseline, [jpeg(frame[..., 1]) for frame in frames], frames[..., [1, 1, 1]], False),
    ]:
        save(with_fragments(image(frames, tag), syntax, parts), "in.dcm")
        assert ("mislabelled" in process("in.dcm", "-o", "out.dcm", "--chain=none")) == is_doubted, (
            tag,
            syntax,
        )
        assert_near(pydicom.dcmread("out.dcm").pixel_array, expected, 4, (tag, syntax))
    assert "mislabelled" in process(save(image(ybr), "in.dcm"), "-o", "out.dcm", "--chain=none")
    refuses(
        save(with_fragments(image(frames[..., 0]), baseline, full), "in.dcm"),
        "in colour, and the tags say grey",
    )


def compressed_copies(frames):
    source, wavelets = save(image(frames), "plain.dcm"), image(frames)
    wavelets.compress(uid.JPEG2000Lossless)
    lines = ["dcmcjpeg +eb", "dcmcjpeg", "dcmcjpls"]
    return [*(converted(source, line) for line in lines), save(wavelets, "j2k.dcm")]


def frames_with_swapped_sides_or_no_end_marker_are_read():
    frames = noise(GREY)
    names = compressed_copies(frames)
    for name, whole in zip(names, copied(names), strict=True):
        data = pydicom.dcmread(name)
        syntax, parts = (
            data.file_meta.TransferSyntaxUID,
            [part[: part.rindex(b"\xff\xd9")] for part in coded(name)],
        )
        process(save(with_fragments(data, syntax, parts), "in.dcm"), "-o", "out.dcm", "--chain=none")
        assert_near(pydicom.dcmread("out.dcm").pixel_array, whole.pixel_array, 0, name)
        for end in [b"", bytes(20)]:
            cut = with_fragments(data, syntax, [*parts[:2], parts[2][:-20] + end])
            refuses(save(cut, "in.dcm"), "frame 2 cannot be decoded")

        data = pydicom.dcmread(name)
        data.Rows, data.Columns = data.Columns, data.Rows
        assert "swapped" in process(save(data, "in.dcm"), "-o", "out.dcm", "--chain=none")
        assert_near(pydicom.dcmread("out.dcm").pixel_array, whole.pixel_array.reshape(3, 37, 45), 0, name)
