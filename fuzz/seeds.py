"""Writes valid files for each target into fuzz/corpus. See README.md."""

import os
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pyigtl
import SimpleITK as sitk
from dicom.common import converted, image, noise, region, save, tool
from dicom.reading import coded, palette
from pydicom import uid
from sweeps import slicer_sequence

CORPUS = Path(__file__).resolve().parent / "corpus"
GREY, COLOUR = (3, 20, 6), (2, 20, 6, 3)


def keep(target, content):
    folder = CORPUS / target
    folder.mkdir(parents=True, exist_ok=True)
    content = Path(content).read_bytes() if isinstance(content, str) else content
    (folder / f"seed-{len(list(folder.iterdir()))}").write_bytes(content)


def dicom():
    grey = image(noise(GREY), FrameTimeVector=[0, 30, 40], SequenceOfUltrasoundRegions=[region(1, 1, 4, 9)])
    padded = image(noise(GREY, 12, signed=True), bits=12, FrameTime=40, SeriesDescription="Liver")
    padded.add_new("PixelPaddingValue", "SS", -2048)
    lines = {
        "dicom": ["dcmconv +ti -e", "dcmconv +tb", "dcmconv +td", "dcmcrle", "dcmcjpeg +eb"],
        "lossless_jpeg": ["dcmcjpeg", "dcmcjpeg +el +sv 6 +pt 1"],
        "jpeg_ls": ["dcmcjpls +is", "dcmcjpls +il +t1 5 +t2 9 +t3 30 +rs 32", "dcmcjpls +in"],
    }
    for data in [grey, padded, image(noise(COLOUR))]:
        keep("dicom", save(data, "in.dcm"))
        for target, conversions in lines.items():
            for line in conversions:
                keep("dicom", name := converted("in.dcm", line))
                if target != "dicom":
                    keep(target, coded(name)[0])
    keep("jpeg_ls", coded(converted(save(grey, "in.dcm"), "dcmcjpls +en"))[0])
    wavelets, floats = image(noise((2, 32, 32)) // 64), image(noise(GREY).astype("f4"))
    wavelets.compress(uid.JPEG2000Lossless)
    floats.FloatPixelData = floats.pop("PixelData").value
    segments = [np.array([0, 2, 5, 9, 1, 254, 60000], "u2")] * 3
    for data in [wavelets, floats, palette(noise(GREY), [256, 0, 16], segments, "Segmented")]:
        keep("dicom", save(data, "in.dcm"))


def stacks():
    for kind, shape in ("u1", (2, 3, 4, 3)), ("i2", (2, 3, 4)), ("f4", (2, 3, 4)):
        voxels = np.arange(np.prod(shape)).reshape(shape).astype(kind)
        volume = sitk.GetImageFromArray(voxels, isVector=kind == "u1")
        volume.SetMetaData("Seq_Frame0000_ProbeToTrackerTransform", "1 0 0 0")
        for frame in range(2):
            volume.SetMetaData(f"Seq_Frame000{frame}_Timestamp", f"1.{frame}")
        for target, name in (
            ("nrrd", "a.nrrd"),
            ("metaimage", "a.mha"),
            ("nifti", "a.nii"),
            ("nifti", "a.nii.gz"),
        ):
            sitk.WriteImage(volume, name, useCompression=kind == "i2")
            keep(target, name)
        nib.Nifti2Image(voxels, np.eye(4), nib.Nifti2Header(endianness=">")).to_filename("a.nii")
        keep("nifti", "a.nii")
    for is_first in [True, False]:
        slicer_sequence("a.nrrd", np.arange(36).reshape(3, 1, 3, 4), is_first)
        keep("nrrd", "a.nrrd")


def messages():
    for version, kind in (1, "u1"), (2, "u1"), (2, "u2"):
        for message in pyigtl.ImageMessage(np.ones((1, 3, 5), kind)), pyigtl.TransformMessage(np.eye(4)):
            message.header_version = version
            keep("igtl", message.pack())


def octree():
    tool("despeckle", "phantom", "--volume-ml=100", "--voxel-um=400", "--slices=0..1", "-o", "a.octree")
    keep("octree", "a.octree")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for write in [dicom, stacks, messages, octree]:
            write()
