"""Judges parts of the clips whose writers go back to their input."""

import numpy as np
import pydicom
import SimpleITK as sitk
import tifffile
from dicom.common import image, process, refuses, save
from sweeps import read, slicer_sequence

FRAMES = np.random.default_rng(0).integers(0, 999, (5, 12, 17))
MIDDLE = ["--chain=none", "--start=0.08", "--duration=0.08"]


def sweeps_stacks_and_cines_keep_what_belongs_to_their_frames():
    sweep = sitk.GetImageFromArray(FRAMES.astype("f4") / 7)
    sitk.WriteImage(sweep, "volume.nii")
    refuses("volume.nii", "it is a volume", *MIDDLE)
    for frame in range(5):
        sweep.SetMetaData(f"Seq_Frame{frame:04}_Timestamp", f"{7 + frame / 25:.2f}")
        sweep.SetMetaData(f"Seq_Frame{frame:04}_ProbeToTrackerTransform", f"pose {frame}")
    sitk.WriteImage(sweep, "sweep.mha")
    process("sweep.mha", "-o", "part.nrrd", *MIDDLE)
    frames, fields = read("part.nrrd")
    assert np.array_equal(frames, sitk.GetArrayFromImage(sweep)[2:4])
    assert [fields[key] for key in sorted(fields)] == ["pose 2", "7.08", "pose 3", "7.12"]
    assert fields["Seq_Frame0000_Timestamp"] == "7.08"

    slicer_sequence("in.seq.nrrd", FRAMES[:, None], times=np.arange(5) / 25)
    process("in.seq.nrrd", "-o", "part.nrrd", *MIDDLE)
    part = sitk.ReadImage("part.nrrd")
    assert np.array_equal(np.moveaxis(sitk.GetArrayFromImage(part), -1, 0)[:, 0], FRAMES[2:4])
    assert part.GetMetaData("axis 0 index values") == "0.08 0.12"

    tifffile.imwrite("stack.tif", FRAMES.astype("f4") / 7, photometric="minisblack")
    process("stack.tif", "-o", "part.tif", *MIDDLE)
    assert np.array_equal(tifffile.imread("part.tif"), tifffile.imread("stack.tif")[2:4])

    for timing, kept in [("FrameTime", 40), ("FrameTimeVector", [0, 50])]:
        steps = {timing: 40 if timing == "FrameTime" else [0, 30, 50, 50, 40]}
        cine = image(FRAMES.astype("u2"), SliceLocationVector=[0, 1, 2, 3, 4], RWavePointer=4, **steps)
        cine.add_new("PixelPaddingValue", "US", int(FRAMES[2, 0, 0]))
        process(save(cine, "cine.dcm"), "-o", "part.dcm", *MIDDLE)
        part = pydicom.dcmread("part.dcm")
        assert np.array_equal(part.pixel_array, FRAMES[2:4]) and part[timing].value == kept
        assert part.SliceLocationVector == [2, 3] and part.FrameDelay == 80 and "RWavePointer" not in part
