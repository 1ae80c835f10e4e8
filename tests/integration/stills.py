"""Each function is a test, run in a scratch folder."""

import json
import struct
from fractions import Fraction
from pathlib import Path

import nibabel as nib
import numpy as np
import tifffile
from dicom.common import assert_near, attempt, process, tool
from dicom.reading import times_of
from PIL import Image, ImageSequence


def scene(frames=3):
    """A grey ramp with noise, and a red square top left. Its odd sides need padding everywhere."""
    y, x = np.mgrid[:21, :35]
    grey = np.random.default_rng(0).integers(0, 9, (frames, 21, 35)) + 40 + x + y
    clip = np.stack([grey + 10 * np.arange(frames)[:, None, None]] * 3, -1).astype("u1")
    clip[:, :8, :8] = 220, 30, 30
    return clip


COLOUR = scene()
GREY = COLOUR[..., 1].copy()


def frames_of(name, *options):
    """Our frames, through numbered PNG files."""
    process(name, "-o", f"{name}.out/%03d.png", "--chain=none", *options)
    pictures = map(Image.open, sorted(Path(f"{name}.out").iterdir()))
    shown = {"P": "RGB", "1": "L"}
    return np.stack([np.asarray(picture.convert(shown.get(picture.mode))) for picture in pictures])


def in_pillow(name, mode):
    return np.stack([np.asarray(frame.convert(mode)) for frame in ImageSequence.Iterator(Image.open(name))])


def animate(name, frames, **options):
    first, *rest = map(Image.fromarray, frames)
    first.save(name, save_all=True, append_images=rest, lossless=True, **options)
    return name


def refuses(name, cause):
    done = attempt(name, "-o", "refused.mkv", "--chain=none")
    assert done.returncode == 1 and cause in done.stderr, (name, done.stderr)
    assert len(done.stderr.splitlines()) == 1 and not Path("refused.mkv").exists()


def lone_pictures_read_as_in_pillow():
    colour, grey = Image.fromarray(COLOUR[0]), Image.fromarray(GREY[0])
    clear = Image.merge("RGBA", [*colour.split(), grey])
    cases = {
        "colour.bmp": (colour, "RGB", {}),
        "grey.bmp": (grey, "L", {}),
        "palette.bmp": (colour.quantize(16), "RGB", {}),
        "colour.gif": (colour, "RGB", {}),
        "grey.gif": (grey, "L", {"optimize": False}),
        "clear.webp": (clear, "RGBA", {"lossless": True}),
        "lossy.webp": (colour, "RGB", {}),
        "palette.tif": (colour.quantize(), "RGB", {}),
        "lzw.tif": (colour.quantize(), "RGB", {"compression": "tiff_lzw"}),
        "ramp.tif": (grey.convert("P"), "L", {"big_tiff": True}),
        "fax.tif": (grey.convert("1"), "L", {"compression": "group4"}),
        "clear.tif": (grey.convert("LA"), "RGBA", {}),
        "ink.tif": (colour.convert("CMYK"), "RGB", {}),
        "ycbcr.tif": (colour.convert("YCbCr"), "RGB", {"compression": "tiff_lzw"}),
        "jpeg.tif": (colour.convert("YCbCr"), "RGB", {"compression": "jpeg"}),
    }
    for name, (picture, mode, options) in cases.items():
        picture.save(name, **options)
        tolerance = 3 if name in ["lossy.webp", "ycbcr.tif", "jpeg.tif"] else 0
        assert_near(frames_of(name), in_pillow(name, mode), tolerance, name)

    table = np.random.default_rng(1).integers(0, 1 << 16, (3, 256), "u2")
    tifffile.imwrite("big-endian.tif", GREY[0], colormap=table, byteorder=">", tile=(16, 16))
    assert_near(frames_of("big-endian.tif")[0], table.T[GREY[0]] >> 8, 0, "a tiled palette")
    tifffile.imwrite("planes.tif", np.moveaxis(COLOUR[0], -1, 0), photometric="rgb", planarconfig="separate")
    assert_near(frames_of("planes.tif"), COLOUR[:1], 0, "planes")
    tifffile.imwrite("turned.tif", GREY[0], photometric="miniswhite", extratags=[(274, "H", 1, 6)])
    assert_near(frames_of("turned.tif")[0], 255 - np.rot90(GREY[0], -1), 0, "turned")

    Path("in").mkdir()
    Path("in/notes.txt").write_text("BMI of each patient, in the order of the scans\n")
    colour.save("in/scan", "BMP")
    assert "1 done, 0 up to date, 1 skipped, 0 failed" in process("in", "-o", "out", "--format=png")


def unchanged_labels_keep_their_indices():
    indices = GREY % 4
    labels = [Image.fromarray(page).convert("P") for page in indices]
    for label in labels:
        # Two indices look alike, so the colours cannot give them back.
        label.putpalette([0, 0, 0, 200, 0, 0, 0, 0, 0, 0, 90, 255])
    Path("in").mkdir()
    labels[0].save("in/a.png", transparency=1)
    labels[0].save("in/b.tif", compression="tiff_lzw")
    labels[0].save("in/c.tif", save_all=True, append_images=labels[1:])
    Image.fromarray(indices[0] > 1).save("in/d.png")
    Image.fromarray(indices[0] > 1).save("in/e.tif", compression="group4")
    labels[0].save("in/f.bmp")
    labels[0].save("in/g.gif", optimize=False, transparency=3)
    process("in", "-o", "out", "--chain=none")
    for name in ["a.png", "b.tif", "c.tif", "d.png", "e.tif"]:
        assert Path("out", name).read_bytes() == Path("in", name).read_bytes(), name

    process("in/c.tif", "-o", "pages/%d.png", "--chain=none")
    process("in/e.tif", "-o", "e.png", "--chain=none")
    for source, output in [("f.bmp", "out/f.png"), ("g.gif", "out/g.png"), ("e.tif", "e.png")]:
        before, after = Image.open(f"in/{source}"), Image.open(output)
        assert before.mode == after.mode and np.array_equal(before, after), source
        assert np.array_equal(before.convert("RGBA"), after.convert("RGBA")), source
    assert np.array_equal([Image.open(f"pages/{page}.png") for page in range(3)], indices)

    for source, option, pages in [
        ("in/c.tif", "--chain=gaussian", 3),
        ("in/c.tif", "--duration=0.08", 2),
        ("in/b.tif", "--compare", 1),
        ("in/b.tif", "--blank-outside", 1),
    ]:
        chain = [] if "chain" in option else ["--chain=none"]
        process(source, "-o", "changed.tif", "--region=full", option, *chain)
        with Image.open("changed.tif") as changed:
            assert (changed.mode, changed.n_frames) == ("RGB", pages), option


def ycbcr_tiff_reads_as_in_ffmpeg():
    Image.fromarray(COLOUR[0].repeat(4, 0).repeat(4, 1)[:, :-4]).save("in.png")
    for layout, packing in ("444", "raw"), ("422", "packbits"), ("420", "lzw"), ("410", "deflate"):
        name = f"{layout}.tif"
        tool("ffmpeg", "-i", "in.png", "-pix_fmt", f"yuv{layout}p", "-compression_algo", packing, name)
        exact = f"format=yuv{layout}p,scale=flags=neighbor+accurate_rnd+full_chroma_int,format=rgb24"
        theirs = np.frombuffer(tool("ffmpeg", "-i", "in.png", "-vf", exact, "-f", "rawvideo", "-"), "u1")
        # FFmpeg's tags put black at 15, and its samples at 16.
        assert_near(frames_of(name).ravel(), theirs, 3, name)


def animations_keep_their_frames_and_times():
    clear = np.concatenate([COLOUR, 255 * (GREY[..., None] > 60).astype("u1")], -1)
    # Only a part changes, which is all that a later frame then holds.
    steady = np.stack([COLOUR[0]] * 3)
    steady[1, 10:14, 10:20], steady[2, 12:18, 4:9] = 200, 3
    for end in ["gif", "png", "webp"]:
        for mode, frames in ("RGB", COLOUR), ("RGB", steady), ("L", GREY), ("RGBA", clear):
            name = animate(
                f"{mode}{frames.sum()}.{end}", frames, duration=[40, 120, 40], disposal=int(end == "gif")
            )
            ours, theirs = frames_of(name), in_pillow(name, mode)
            if mode == "RGBA":
                ours, theirs = (pixels * (pixels[..., 3:] > 0) for pixels in (ours, theirs))
            assert_near(ours, theirs, 0, name)
        process(name, "-o", "out.mkv", "--chain=none")
        assert times_of("out.mkv") == [0, 40, 160], name
    process(animate("1.gif", GREY, duration=0), "-o", "out.mkv", "--chain=none", "--fps=10")
    assert times_of("out.mkv") == [0, 100, 200]
    animate("2.gif", GREY[:1])
    refuses("%d.gif", "1.gif: it holds several pictures")


def tiff_stacks_are_read_whole():
    grey, deep = scene(8)[..., 1], GREY.astype("u2") * 200
    tifffile.imwrite("pages.tif", grey, photometric="minisblack", compression="zlib")
    tifffile.imwrite("big.tif", COLOUR, bigtiff=True)
    tifffile.imwrite(
        "imagej.tif", grey, imagej=True, truncate=True, metadata={"axes": "TYX", "finterval": 0.1}
    )
    tifffile.imwrite("deep.tif", deep, imagej=True, truncate=True, byteorder=">", metadata={"axes": "ZYX"})
    tifffile.imwrite("plain.tif", grey, imagej=True, truncate=True)
    tifffile.imwrite("shaped.tif", COLOUR, truncate=True)
    for name in ["pages.tif", "big.tif", "imagej.tif", "deep.tif", "plain.tif", "shaped.tif"]:
        assert_near(frames_of(name), tifffile.imread(name), 0, name)
    process("imagej.tif", "-o", "out.mkv", "--chain=none")
    assert times_of("out.mkv") == list(range(0, 800, 100))

    with tifffile.TiffWriter("thumbnail.tif") as file:
        file.write(COLOUR[0, ::4, ::4], subfiletype=1, metadata=None)
        file.write(GREY[0], metadata=None)
    assert_near(frames_of("thumbnail.tif"), GREY[:1], 0, "a thumbnail is no frame")
    tifffile.imwrite("channels.tif", grey.reshape(4, 2, 21, 35), imagej=True, metadata={"axes": "TCYX"})
    refuses("channels.tif", "2 channels by turns")


def wide_tiff_samples_keep_their_values():
    for kind in ["<f4", ">f8", "<i4", ">i2", "i1", "<u4"]:
        values = ((GREY - (80.0 if "u" not in kind else 0)) / (7 if "f" in kind else 1)).astype(kind)
        tifffile.imwrite("in.tif", values, photometric="minisblack")
        nib.Nifti1Image(values.T.astype(kind.strip("<>")), np.eye(4)).to_filename("in.nii")
        for chain in ["none", "gaussian"]:
            for end in ["tif", "nii"]:
                process(f"in.{end}", "-o", f"{end}.nii", "--chain", chain, "--region=full", "--marks=filter")
            ours, theirs = (np.asarray(nib.load(f"{end}.nii").dataobj) for end in ["tif", "nii"])
            assert ours.dtype == theirs.dtype and np.array_equal(ours, theirs), (kind, chain)
            assert np.array_equal(ours.T, values) == (chain == "none"), (kind, chain)

    values = GREY.astype("f4") / 255
    values[1, 5, 5] = np.nan
    for number, frame in enumerate(values):
        tifffile.imwrite(f"{number}.tif", frame)
    assert "1 voxels are NaN" in process("%d.tif", "-o", "out.nii", "--chain=none")
    assert np.array_equal(nib.load("out.nii").get_fdata().T, values, equal_nan=True)
    found = tool("despeckle", "grow", "0.tif", "--seed=0,0", "--range=0.1..0.12", "-o", "mask.png", "--json")
    assert json.loads(found)["voxels"] == 64


def an_archive_keeps_every_frame_and_sample():
    Path("in").mkdir()
    stacks = {"colour.tif": COLOUR, "floats.tif": GREY / np.float32(7), "signed.tif": GREY.astype("i2") - 99}
    for name, frames in stacks.items():
        tifffile.imwrite(f"in/{name}", frames, photometric="rgb" if frames.ndim == 4 else "minisblack")
    animate("in/a.png", GREY)
    animate("in/b.gif", GREY)
    Image.fromarray(GREY[0]).save("in/c.bmp")
    process("in", "-o", "out", "--chain=none")
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == sorted(
        ["a.mkv", "b.mkv", "c.png", *stacks]
    )
    for name, frames in stacks.items():
        out = tifffile.imread(f"out/{name}")
        assert out.dtype == frames.dtype and np.array_equal(out, frames), name
    process("in/floats.tif", "-o", "part/%d.tif", "--chain=none", "--region=2,4,20,10", "--crop")
    assert np.array_equal(tifffile.imread("part/2.tif"), stacks["floats.tif"][2, 4:14, 2:22])


def the_shape_of_a_pixel_is_read_and_written():
    def aspect(name):
        entries = ["-show_entries", "stream=sample_aspect_ratio", "-of", "csv=p=0"]
        return Fraction(tool("ffprobe", *entries, name).decode().strip().replace(":", "/"))

    for end in ["png", "jpg", "tif", "bmp"]:
        Image.fromarray(GREY[0]).save(f"in.{end}", dpi=(150, 100))
        for output in ["out.y4m", "out.png", "out.jpg", "out.tif"]:
            process(f"in.{end}", "-o", output, "--chain=none")
            assert aspect(output) == Fraction(2, 3), (end, output)
    tifffile.imwrite("turned.tif", GREY[0], resolution=(150, 100), extratags=[(274, "H", 1, 6)])
    Image.fromarray(GREY[0]).save("rounded.bmp", dpi=(72, 72.03))
    expected = {"turned.tif": Fraction(3, 2), "rounded.bmp": 1}
    for name in ["wide.png", "wide.jpg", "wide.gif"]:
        tool("ffmpeg", "-i", "in.bmp", "-vf", "setsar=5/4", name)
        expected[name] = Fraction(5, 4)
    for name, shape in expected.items():
        process(name, "-o", "out.y4m", "--chain=none")
        assert aspect("out.y4m") == shape, name


def clips():
    frames = np.random.default_rng(2).integers(0, 256, (5, 21, 35), "u1")
    tifffile.imwrite("pages.tif", frames, photometric="minisblack", compression="zlib")
    tifffile.imwrite("imagej.tif", frames, imagej=True, metadata={"axes": "TYX"})
    return frames, [
        "pages.tif",
        "imagej.tif",
        *(animate(f"in.{end}", frames) for end in ["gif", "png", "webp"]),
    ]


def a_cut_clip_is_refused_or_salvaged():
    frames, names = clips()
    for name in names:
        content = Path(name).read_bytes()
        Path(name).write_bytes(content[: len(content) * 6 // 10])
        refuses(name, "--salvage")
        kept = frames_of(name, "--salvage")
        assert 2 <= len(kept) < 5 and np.array_equal(kept, frames[: len(kept)]), name


def damage_and_lies_get_an_error_in_little_memory():
    picture = Image.fromarray(COLOUR[0]).quantize()
    picture.save("in.bmp")
    picture.save("palette.tif")
    tool("ffmpeg", "-i", "in.bmp", "-pix_fmt", "yuv420p", "ycbcr.tif")
    random = np.random.default_rng(3)
    Path("in").mkdir()
    for name in [*clips()[1], "in.bmp", "palette.tif", "ycbcr.tif"]:
        for copy in range(12):
            content = np.fromfile(name, "u1")
            # Headers and directories lie at either end.
            content[random.integers(-150 * (copy % 2), 150, 2)] = random.integers(0, 256, 2)
            content.tofile(f"in/{copy}-{name}")
    done = attempt("in", "-o", "out", "--format=nrrd", "--chain=none", "--region=full")
    assert done.returncode == 1 and " done, " in done.stderr and "panicked" not in done.stderr, done.stderr

    bitmap, gif = Path("in.bmp").read_bytes(), Path("in.gif").read_bytes()
    for content, cause in [
        (bitmap[:18] + struct.pack("<ii", 20000, 9) + bitmap[26:], "outside the limits"),
        (bitmap[:18] + struct.pack("<ii", 16384, 16384) + bitmap[26:], "GB of memory"),
        (
            gif.replace(struct.pack("<B4H", 44, 0, 0, 35, 21), struct.pack("<B4H", 44, 0, 0, 65535, 65535)),
            "limit",
        ),
    ]:
        Path("lie").write_bytes(content)
        refuses("lie", cause)
