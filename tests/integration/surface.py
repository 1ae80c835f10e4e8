"""Judges the meshes of `despeckle surface`. Arrays are indexed x first, as nibabel has them."""

import contextlib
import json
import re
import subprocess
from pathlib import Path

import nibabel as nib
import numpy as np

RAS_TO_LPS = np.array([-1, -1, 1])


def surface(source, level, output, *options):
    command = ["despeckle", "surface", source, "--level", str(level), "-o", output, "--overwrite", "--json"]
    return json.loads(subprocess.run([*command, *options], check=True, stdout=subprocess.PIPE).stdout)


def save(volume, affine=None):
    nib.Nifti1Image(volume, np.eye(4) if affine is None else affine).to_filename("in.nii")
    return "in.nii"


def read_stl(path):
    """Each triangle's corners."""
    data = Path(path).read_bytes()
    records = np.frombuffer(data, [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("", "<u2")], offset=84)
    assert len(records) == int.from_bytes(data[80:84], "little") and not data.startswith(b"solid")
    corners = records["corners"].astype(float)
    normals = spans(corners)
    assert np.allclose(records["normal"], normals / np.linalg.norm(normals, axis=1, keepdims=True), atol=1e-5)
    return corners


def read_ply(path):
    header, body = Path(path).read_bytes().split(b"end_header\n", 1)
    vertex_count, face_count = map(int, re.findall(rb"^element \w+ (\d+)$", header, re.MULTILINE))
    vertices = np.frombuffer(body, "<f4", 3 * vertex_count).reshape(-1, 3)
    faces = np.frombuffer(body, [("sides", "u1"), ("indices", "<i4", 3)], offset=vertices.nbytes)
    assert len(faces) == face_count and (faces["sides"] == 3).all()
    return vertices, faces["indices"]


def spans(corners):
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def area_and_volume(corners):
    """The volume is negative if the mesh faces inward."""
    return np.linalg.norm(spans(corners), axis=1).sum() / 2, (corners[:, 0] * spans(corners)).sum() / 6


def assert_closed(corners):
    """Welds equal points as STL readers do, and returns how many are left."""
    points, faces = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    start, end = faces.ravel(), np.roll(faces.reshape(-1, 3), 1, axis=1).ravel()
    edges, reverses = np.sort(start * len(points) + end), np.sort(end * len(points) + start)
    assert (start != end).all() and (np.diff(edges) > 0).all() and np.array_equal(edges, reverses)
    return len(points)


def a_ball_lies_where_the_header_puts_it():
    import SimpleITK as sitk

    size, middle, radius = (40, 36, 24), np.array([18, 17.3, 11.6]), 12
    turn = np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]])
    for spacing in ([0.8, 1, 1.3], [-0.8, 1, 1.3], [0.8, -1, -1.3]):
        affine = nib.affines.from_matvec(turn * spacing, [30, -200, 55])
        centre = nib.affines.apply_affine(affine, middle)
        places = nib.affines.apply_affine(affine, np.moveaxis(np.indices(size), 0, -1))
        save(-np.linalg.norm(places - centre, axis=-1), affine)
        sitk.WriteImage(sitk.ReadImage("in.nii"), "in.mha")
        for source, options, space in [
            ("in.nii", [], "RAS"),
            ("in.nii", ["--space", "lps"], "LPS"),
            ("in.mha", [], "LPS"),
            ("in.mha", ["--space", "ras"], "RAS"),
        ]:
            told = surface(source, -radius, "out.stl", *options)
            corners = read_stl("out.stl")
            outward = corners - (centre if space == "RAS" else centre * RAS_TO_LPS)
            assert np.allclose(np.linalg.norm(outward, axis=-1), radius, atol=0.03)
            assert ((outward[:, 0] * spans(corners)).sum(axis=1) > 0).all()
            measured = area_and_volume(corners)
            assert np.allclose(measured, [4 * np.pi * radius**2, 4 / 3 * np.pi * radius**3], rtol=0.01)
            assert np.allclose(measured, [told["area_mm2"], told["volume_mm3"]])
            assert f"SPACE={space}".encode() in Path("out.stl").read_bytes()[:80]


def awkward_volumes_give_closed_meshes_under_any_budget():
    random, size = np.random.default_rng(0), (19, 14, 37)
    far = nib.affines.from_matvec(np.diag([0.05, -0.05, 0.1]), [1500, -900, 2000])
    block = np.ones(size, np.uint8)
    block[0, 0, 0] = 0
    for volume, level, affine in [
        (random.normal(size=size), 0, None),
        # A third of the voxels equal the level, where single precision has few digits to spare.
        (random.integers(0, 3, size).astype(np.uint8), 1, far),
        (random.choice(np.array([np.nan, np.inf, -np.inf, 0, 1], np.float32), size), 0.5, None),
        (block, 0.5, None),
    ]:
        assert surface(save(volume, affine), level, "whole.stl")["slabs"] == 2
        assert surface("in.nii", level, "cut.stl", "--memory", "33K")["slabs"] > size[2]
        assert Path("cut.stl").read_bytes() == Path("whole.stl").read_bytes()
        surface("in.nii", level, "cut.ply", "--memory", "50K")
        corners, (vertices, faces) = read_stl("cut.stl"), read_ply("cut.ply")
        assert np.array_equal(vertices[faces], corners) and assert_closed(corners) == len(vertices)
        assert area_and_volume(corners)[1] > 0
    # The block fills its volume, which ends half a voxel beyond the last centres.
    assert np.array_equal([vertices.min(axis=0), vertices.max(axis=0)], [[-0.5] * 3, np.subtract(size, 0.5)])


def memory_stays_within_the_budget():
    def peak_megabytes(volume, budget):
        command = ["despeckle", "surface", save(volume), "--level=127", "-o", "out.ply", "--overwrite"]
        child = subprocess.Popen([*command, "--device=cpu", "--memory", budget], stdout=subprocess.DEVNULL)
        # The figure that wait4 gives would include this Python's own, from before the exec.
        peak = 0
        while child.poll() is None:
            # The work is done in a process below it, which may end at any moment.
            with contextlib.suppress(OSError):
                for worker in Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().split():
                    status = Path(f"/proc/{worker}/status").read_text()
                    peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
        assert child.returncode == 0
        return peak / 1024

    noise = np.random.default_rng(0).integers(0, 256, (128, 128, 34), np.uint8)
    idle = peak_megabytes(noise[:8, :8], "8M")
    assert peak_megabytes(noise, "8M") < idle + 8 + 4 < peak_megabytes(noise, "256M") - 10


def the_preview_shows_three_sides():
    from PIL import Image

    # A large ball, and a small one to the patient's right, front and head.
    places = np.moveaxis(np.indices((48, 48, 48)), 0, -1)
    balls = np.maximum(*(r - np.linalg.norm(places - at, axis=-1) for at, r in [(15, 13), (39, 6)]))
    for space in ("ras", "lps"):
        surface(save(balls), 0, "out.stl", "--preview", "out.png", "--space", space)
        front, left, above = np.hsplit(np.asarray(Image.open("out.png").convert("L")), 3)
        for view in (front, left, above[:, ::-1]):
            # The small one is at the top left of each, but for the last, which is mirrored here.
            assert view[66, 66] > 100 and view[66, -66] == view[-66, 66] == view[0, 0] < 40
            # The large one has no holes, and is lit from above.
            assert view[200:320, 200:320].min() > 40 and view[190, 260] > int(view[340, 260]) + 80


def a_brain_measures_as_in_scikit_image(brain):
    from skimage.measure import marching_cubes

    image = nib.load(brain)
    # scikit-image leaves a mesh open at the border, so keep away from it.
    volume = np.pad(image.dataobj.get_unscaled().astype(np.float32), 1)
    # Half way up a mask, every saddle ties with the level, and scikit-image opens tunnels there.
    mask = (volume > 9000).astype(np.uint8)
    for values, level in [(volume, 6000), (volume, 10000), (mask, 0.499)]:
        vertices, faces, *_ = marching_cubes(values, level)
        expected = np.abs(area_and_volume(nib.affines.apply_affine(image.affine, vertices)[faces]))
        surface(save(values, image.affine), level, "out.stl")
        corners = read_stl("out.stl")
        assert_closed(corners)
        assert np.allclose(area_and_volume(corners), expected, rtol=0.01), (level, expected)
