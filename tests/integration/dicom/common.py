"""Makes DICOM files in the current folder, and runs the binary on them."""

import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_color_lut

MEMORY_CAP = 2 << 30


def tool(*words):
    return subprocess.run(words, check=True, capture_output=True).stdout


def attempt(*words):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

    command = ["despeckle", "process", "--device", "cpu", *map(str, words)]
    return subprocess.run(command, check=False, capture_output=True, text=True, preexec_fn=cap)


def process(*words):
    """Returns the standard error."""
    done = attempt("--overwrite", *words)
    assert done.returncode == 0, (words, done.stderr)
    return done.stderr


def refuses(name, cause, *options):
    before = sorted(os.listdir())
    done = attempt(name, "-o", "refused.dcm", *options)
    lines = done.stderr.splitlines()
    assert done.returncode == 1 and len(lines) == 1 and cause in lines[0], (name, cause, done)
    assert sorted(os.listdir()) == before, name


def copied(names):
    """What `--chain none` makes of each file."""
    process(*names, "-o", "copies/", "--chain", "none")
    return [pydicom.dcmread(Path("copies", Path(name).name)) for name in names]


def noise(shape, bits=8, signed=False):
    """Frames with noise, a ramp, a flat part and both extremes, to reach every mode of a codec."""
    values = np.random.default_rng(1).integers(0, 1 << bits, shape)
    values[:, 4:12] = values[:, 4:12] // 64 + (1 << bits) // 3
    values[:, 12:18, 3:] = 9
    values[:, 0, 0], values[:, 0, 1] = 0, (1 << bits) - 1
    kind = f"{'i' if signed else 'u'}{1 if bits <= 8 else 2}"
    return (values - (signed << (bits - 1))).astype(kind)


def image(frames, colours=None, bits=None, **tags):
    """An ultrasound cine of `frames`, which are indexed by frame, row, column and perhaps sample."""
    data = pydicom.Dataset()
    data.file_meta = pydicom.dataset.FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.SOPClassUID = uid.UltrasoundMultiFrameImageStorage
    data.SOPInstanceUID, data.StudyInstanceUID, data.SeriesInstanceUID = uid.generate_uid(), "1.2.3", "1.2.4"
    data.Modality, data.ImageType = "US", ["ORIGINAL", "PRIMARY", "ABDOMINAL", "0001"]
    data.NumberOfFrames, data.Rows, data.Columns = frames.shape[:3]
    data.SamplesPerPixel = 3 if frames.ndim == 4 else 1
    data.PhotometricInterpretation = colours or ("RGB" if frames.ndim == 4 else "MONOCHROME2")
    if frames.ndim == 4:
        data.PlanarConfiguration = 0
    data.BitsAllocated = 8 * frames.itemsize
    data.BitsStored = bits or data.BitsAllocated
    data.HighBit, data.PixelRepresentation = data.BitsStored - 1, int(frames.dtype.kind == "i")
    data.add_new("PixelData", "OB" if frames.itemsize == 1 else "OW", frames.tobytes())
    data.update(tags)
    return data


def with_fragments(data, syntax, frames, **options):
    data.file_meta.TransferSyntaxUID = syntax
    data.add_new("PixelData", "OB", encapsulate(frames, **options))
    return data


def save(data, name):
    data.save_as(name, enforce_file_format=True)
    return name


def converted(source, line):
    """Runs one of dcmtk's converters, and returns the name of its output."""
    name = f"{Path(source).stem}_{line.replace(' ', '')}.dcm"
    tool(*line.split(), source, name)
    return name


def region(left, top, right, bottom, spatial_format=1, data_type=1):
    item = pydicom.Dataset()
    item.RegionSpatialFormat, item.RegionDataType, item.PhysicalDeltaX = spatial_format, data_type, 0.0125
    item.RegionLocationMinX0, item.RegionLocationMinY0 = left, top
    item.RegionLocationMaxX1, item.RegionLocationMaxY1 = right, bottom
    return item


def reference(name):
    """The pixels by pydicom, with a palette applied and brought to 8 bits."""
    data = pydicom.dcmread(name)
    if data.PhotometricInterpretation != "PALETTE COLOR":
        return data.pixel_array
    colours = apply_color_lut(data.pixel_array, data)
    return colours >> 8 if colours.max() > 255 else colours


def assert_near(found, expected, tolerance, name):
    assert found.shape == expected.shape, (name, found.shape, expected.shape)
    worst = np.abs(found.astype(int) - expected).max()
    assert worst <= tolerance, (name, worst)


def displayed(name, pixel_format, kind):
    """The samples of the first frame, through PNG and FFmpeg."""
    process(name, "-o", "shown/%d.png", "--chain", "none")
    raw = tool("ffmpeg", "-i", "shown/0.png", "-pix_fmt", pixel_format, "-f", "rawvideo", "-")
    return np.frombuffer(raw, kind)
