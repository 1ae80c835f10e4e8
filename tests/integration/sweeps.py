"""Judges tracked sweeps with SimpleITK. Each function is a test, run in a scratch folder."""

import gzip
import subprocess
from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from dicom.common import process as warnings
from dicom.common import refuses
from dicom.reading import times_of


def process(*arguments):
    subprocess.run(["despeckle", "process", *arguments], check=True)


def read(path):
    """The frames and their fields. ITK takes NRRD's list axis for the channels of one picture."""
    image = sitk.ReadImage(str(path))
    frames = sitk.GetArrayFromImage(image)
    keys = [key for key in image.GetMetaDataKeys() if key.startswith("Seq_Frame")]
    frames = np.moveaxis(frames, -1, 0) if image.GetDimension() == 2 else frames
    return frames, {key: image.GetMetaData(key) for key in keys}


def real_sweeps_keep_their_tracking(folder):
    for path in Path(folder).glob("*.igs.*"):
        frames, fields = read(path)
        assert len(fields) > 7 * len(frames)
        for extension in ["mha", "mhd", "nrrd"]:
            process(path, "-o", f"out.{extension}", "--chain=none", "--overwrite")
            copy, kept = read(f"out.{extension}")
            assert np.array_equal(copy, frames) and kept == fields, (path, extension)
        assert b"UltrasoundImageOrientation = MFA" in Path("out.mhd").read_bytes()
        assert b"ultrasound image orientation:=MFA" in Path("out.nrrd").read_bytes()

    path = Path(folder, "spine_phantom_freehand.igs.mha")
    process(path, "-o", "clean.mha")
    (frames, fields), (clean, kept) = read(path), read("clean.mha")
    roughness = [np.abs(np.diff(pixels.astype(int))).mean() for pixels in (frames, clean)]
    assert kept == fields and roughness[1] < 0.9 * roughness[0], roughness


def every_type_and_geometry_survives():
    random = np.random.default_rng(0)
    ends = ["mha", "mhd", "nrrd"]
    types = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8", "rgb"]
    for index, kind in enumerate(types):
        shape, source = (4, 21, 30, 3) if kind == "rgb" else (4, 21, 30), f"in.{(ends + ['nhdr'])[index % 4]}"
        scale, offset = 1e5 if kind[1] in "48" else 100, -0.5 if kind[0] in "if" else 0
        voxels = ((random.random(shape) + offset) * scale).astype("u1" if kind == "rgb" else kind)
        image = sitk.GetImageFromArray(voxels, isVector=kind == "rgb")
        image.SetSpacing((0.3, 0.7, 2.5))
        image.SetOrigin((-10.5, 3, 77))
        image.SetDirection(sitk.VersorTransform((1, 2, 3), 0.4).GetMatrix())
        sitk.WriteImage(image, source, useCompression=index % 3 == 0)
        for end, chain in zip(ends, np.roll(["none", "none", "gaussian"], index), strict=True):
            process(source, "-o", f"out.{end}", "--chain", chain, "--overwrite")
            out = sitk.ReadImage(f"out.{end}")
            assert out.GetPixelID() == image.GetPixelID(), (kind, end)
            for get in [sitk.Image.GetSpacing, sitk.Image.GetOrigin, sitk.Image.GetDirection]:
                assert np.allclose(get(out), get(image)), (kind, end, get)
            result = sitk.GetArrayFromImage(out)
            if chain == "none":
                assert np.array_equal(result, voxels), (kind, end)
            else:
                assert abs(result.mean() - voxels.mean()) < 0.02 * scale, (kind, end)
                assert result.std() < 0.9 * voxels.std(), (kind, end)


def slicer_sequence(name, frames, is_first=True, times=(0, 0.04, 0.12)):
    """`frames` are indexed by time, slice, row and column."""
    order = slice(None, None, 1 if is_first else -1)
    axes = {
        "sizes": [str(len(frames)), " ".join(map(str, frames.shape[:0:-1]))],
        "space directions": ["none", "(0.2,0,0) (0,0.2,0) (0,0,1)"],
        "kinds": ["list", "domain domain domain"],
        "labels": ['"time"', '"" "" ""'],
    }
    lines = ["NRRD0005", "type: short", "endian: big", "dimension: 4", "space: right-anterior-superior"]
    lines += [f"{key}: {' '.join(parts[order])}" for key, parts in axes.items()]
    lines += ["encoding: gzip", f"axis {0 if is_first else 3} index values:={' '.join(map(str, times))}"]
    samples = (np.moveaxis(frames, 0, -1) if is_first else frames).astype(">i2").tobytes()
    Path(name).write_bytes("\n".join([*lines, "", ""]).encode() + gzip.compress(samples))


def a_slicer_sequence_is_a_clip_or_a_series_of_volumes():
    for depth, is_first in (1, True), (1, False), (2, True):
        frames = np.full((3, depth, 12, 17), 100) + np.arange(depth)[:, None, None]
        frames[1] = np.random.default_rng(0).integers(-50, 250, frames.shape[1:])
        slicer_sequence("in.seq.nrrd", frames, is_first)
        process("in.seq.nrrd", "-o", "out.nrrd", "--chain=gaussian", "--region=full", "--overwrite")
        image = sitk.ReadImage("out.nrrd")
        out = np.moveaxis(sitk.GetArrayFromImage(image), -1, 0)
        assert np.array_equal(out[::2], frames[::2]) and out[1].std() < frames[1].std() / 2
        assert image.GetMetaData(f"axis {0 if is_first else 3} index values") == "0 0.04 0.12"
        assert "no frame's time" in warnings("in.seq.nrrd", "-o", "out.nii", "--chain=none")
        assert np.array_equal(nib.load("out.nii").get_fdata().T, frames)
        if depth == 1:
            process("in.seq.nrrd", "-o", "out.mha", "--chain=none", "--overwrite")
            assert np.array_equal(read("out.mha")[0], frames[:, 0])
            for name in ["in.seq.nrrd", "out.mha"]:
                process(name, "-o", "out.mkv", "--chain=none", "--overwrite")
                assert times_of("out.mkv") == [0, 40, 120], name

    slicer_sequence("in.seq.nrrd", frames, times=[0, 0.5, 1])
    assert "warning" not in warnings("in.seq.nrrd", "-o", "out.nii", "--chain=none")
    assert nib.load("out.nii").header.get_zooms()[3] == 0.5
    Path("cut.nrrd").write_bytes(Path("in.seq.nrrd").read_bytes()[:-100])
    refuses("cut.nrrd", "truncated")
