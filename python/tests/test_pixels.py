"""The package gives the command's pixels."""

import json
import subprocess

import numpy as np
import pytest
import tifffile
from PIL import Image

import despeckle


def in_colour(grey):
    return np.stack([grey, grey // 2, grey // 3], -1)


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("depth", [8, 12])
def test_a_picture_is_as_the_command_makes_it(command, clip, tmp_path, colour, depth):
    picture = clip[0] if depth == 8 else clip[0].astype(np.uint16) * 16 + 7
    picture = in_colour(picture) if colour else picture
    tifffile.imwrite(tmp_path / "in.tif", picture)
    command(
        "process", tmp_path / "in.tif", "-o", tmp_path / "out.tif", "--region=9,5,100,70", "--marks=filter"
    )
    clean = despeckle.denoise(picture, region=(9, 5, 100, 70), marks="filter")
    assert clean.dtype == picture.dtype and (clean != picture).any()
    assert np.array_equal(clean, tifffile.imread(tmp_path / "out.tif"))


def test_a_real_screen_has_the_commands_pixels_region_and_noise(command, scan, tmp_path):
    frames, out, mask = (tmp_path / f"{name}%d.png" for name in ("in", "out", "mask"))
    subprocess.run(["ffmpeg", "-v", "error", "-i", scan, "-frames:v", "4", frames], check=True)
    read = lambda name: np.asarray(Image.open(tmp_path / f"{name}.png"))
    command("process", frames, "-o", out, "--mask-out", mask)
    for number, clean in enumerate(despeckle.Stream().map(read(f"in{n}") for n in range(1, 5)), 1):
        assert np.array_equal(clean, read(f"out{number}"))
    assert np.array_equal(despeckle.scan_area(read("in1")), read("mask1") == 255)

    summary = json.loads(command("process", tmp_path / "in3.png", "-o", tmp_path / "alone.png", "--json"))
    clean, report = despeckle.denoise(read("in3"), report=True)
    assert np.array_equal(clean, read("alone"))
    assert (report.region.view, list(report.region.box)) == ("scan", summary["region"]["box"])
    assert report.sigma == pytest.approx(summary["sigma"]) and 0.1 < report.region.share < 0.9


def test_any_stride_gives_the_same_and_the_input_stays(clip):
    picture = in_colour(clip[0]).astype(np.uint16)
    expected = despeckle.denoise(picture, region="full")
    frozen = picture.copy()
    frozen.flags.writeable = False
    for view in [
        np.asfortranarray(picture),
        picture[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
        picture.repeat(3, 1)[:, ::3],
        picture.astype(">u2"),
        frozen,
    ]:
        assert np.array_equal(despeckle.denoise(view, region="full"), expected)
        assert np.array_equal(view, picture)
    assert not np.shares_memory(despeckle.denoise(picture, chain="none"), picture)


def test_floats_are_as_bytes_are_and_keep_their_bits_outside_the_region(clip):
    floats = (clip[0] / 255 + np.random.default_rng(1).uniform(0, 1e-6, clip[0].shape)).astype(np.float32)
    mask = np.hypot(*np.mgrid[-45:46, -61:62]) < 40
    clean, whole = (despeckle.denoise(picture, region=mask, marks="filter") for picture in (floats, clip[0]))
    assert clean.dtype == np.float32 and np.array_equal(clean[~mask], floats[~mask])
    assert np.abs(255 * clean - whole).max() < 1 < np.abs(clean - floats).max() * 255


@pytest.mark.parametrize("region", ["full", "auto"])
def test_each_of_a_batch_is_as_it_is_alone(clip, region):
    pictures = (clip[:4] * np.float32([1, 0.2, 0.6, 0])[:, None, None]).astype(np.uint8)
    alone = [despeckle.denoise(picture, region=region, report=True) for picture in pictures]
    batch, reports = despeckle.denoise_batch(pictures, region=region, report=True)
    assert np.array_equal(batch, [clean for clean, _ in alone]) and reports == [report for _, report in alone]
    assert despeckle.denoise_batch(pictures[:0]).shape == (0, 91, 123)


def test_a_stream_remembers_until_it_is_reset_however_it_is_driven(clip):
    stream = despeckle.Stream(chain="tv:temporal=0.8", region="full")
    expected = [stream.process(frame) for frame in clip]
    assert not np.array_equal(stream.process(clip[0]), expected[0])
    stream.reset()
    assert np.array_equal(
        [stream.process(clip[0]), *stream.map(clip[1:-1]), stream.process(clip[-1])], expected
    )

    def into_one_buffer():
        buffer = clip[0].copy()
        for buffer[:] in clip:
            yield buffer

    next(stream.map(clip))
    assert np.array_equal(list(stream.map(into_one_buffer())), expected)


def test_findings_are_reported():
    disc = (200 * (np.hypot(*np.mgrid[-50:70, -60:100]) < 30)).astype(np.uint8)
    _, report = despeckle.denoise(disc, chain="circles:radius=20..40:max=1", region="full", report=True)
    [circle] = report.findings["circles"]
    assert np.allclose([circle["x"], circle["y"], circle["r"]], [60, 50, 30], atol=1.5)


def test_a_mask_file_is_read_again_when_it_changes(clip, tmp_path):
    for columns in (30, 90):
        Image.fromarray(np.arange(123)[None].repeat(91, 0) < columns).save(tmp_path / "mask.png")
        assert (
            despeckle.scan_area(clip[0], region=tmp_path / "mask.png", marks="filter").sum() == 91 * columns
        )
