"""Judges tracked sweeps with SimpleITK. Each function is a test, run in a scratch folder."""

import subprocess
from pathlib import Path

import numpy as np
import SimpleITK as sitk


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
