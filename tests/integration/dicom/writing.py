"""The output is a sound derived image."""

import subprocess
from pathlib import Path

import numpy as np
import pydicom
from dicom.common import (
    assert_near,
    converted,
    copied,
    image,
    noise,
    process,
    reference,
    refuses,
    region,
    save,
    tool,
)
from PIL import Image


def errors(name):
    report = subprocess.run(["dciodvfy", name], check=False, capture_output=True).stderr.decode("latin-1")
    # A source whose own UID is illegal can only be referred to by that UID.
    report = report.replace("(0x0008,0x1155) Referenced SOP", "(0x0008,0x0018) SOP")
    return {line for line in report.splitlines() if line.startswith("Error")}


def the_output_is_derived_and_keeps_its_source_s_tags():
    kept = {
        "SpecificCharacterSet": ["", "ISO 2022 IR 87"],
        "PatientName": "Yamada^Tarou=山田^太郎",
        "StudyInstanceUID": "1.2.9",
        "FrameIncrementPointer": 0x00181065,
        "FrameTimeVector": [0, 30.5, 40],
        "LossyImageCompression": "01",
        "SequenceOfUltrasoundRegions": [region(2, 2, 20, 20)],
    }
    data = image(noise((3, 31, 33)), **kept)
    data.add_new("LargestImagePixelValue", "US", 255)
    # One of these groups comes after the pixel data.
    for group in [0x0009, 0x7FE1]:
        block = data.private_block(group, "A SCANNER", create=True)
        block.add_new(1, "OB", b"\x01\x02\xfe\xff")
        block.add_new(2, "SQ", [region(1, 2, 3, 4)])
    source = save(data, "in.dcm")
    for name in [source, *(converted(source, f"dcmconv {option}") for option in ["+ti -e", "+tb", "+td"])]:
        process(name, "-o", "out.dcm", "--chain", "gaussian")
        out = pydicom.dcmread("out.dcm")
        assert all(out[keyword] == data[keyword] for keyword in kept), (name, out)
        for group in [0x0009, 0x7FE1]:
            block = out.private_block(group, "A SCANNER")
            assert block[1].value == b"\x01\x02\xfe\xff" and block[2].value[0].RegionLocationMaxY1 == 4
        assert out.ImageType == ["DERIVED", "SECONDARY", "ABDOMINAL", "0001"]
        assert "chain=gaussian" in out.DerivationDescription and "LargestImagePixelValue" not in out
        assert out.SourceImageSequence[0].ReferencedSOPInstanceUID == data.SOPInstanceUID
        assert out.file_meta.MediaStorageSOPInstanceUID == out.SOPInstanceUID != data.SOPInstanceUID
        assert errors("out.dcm") <= errors(source), name
        tool("dcm2pnm", "out.dcm")
    refuses(source, "calibration", "--compare")


def a_series_stays_together_across_runs():
    def uids(series, chain):
        source = save(image(noise((1, 20, 20)), SeriesInstanceUID=series, SOPInstanceUID="1.5"), "in.dcm")
        process(source, "-o", "out.dcm", "--chain", chain)
        out = pydicom.dcmread("out.dcm")
        assert out.SeriesInstanceUID.is_valid and out.SOPInstanceUID.is_valid
        return out.SeriesInstanceUID, out.SOPInstanceUID

    series, instances = zip(
        uids("1.7", "tv"), uids("1.7", "tv"), uids("1.8", "tv"), uids("1.7", "none"), strict=True
    )
    assert series[0] == series[1] and len({*series, "1.7", "1.8"}) == 5 and len(set(instances)) == 4


def filtered_grey_keeps_its_scale_and_sign():
    clean = np.where(np.arange(64) < 32, -900, 400)
    frames = np.random.default_rng(4).normal(clean, 30, (1, 64, 64)).astype("i2")
    process(
        save(image(frames, "MONOCHROME1", 12, RescaleIntercept=-5), "in.dcm"),
        "-o",
        "out.dcm",
        "--chain",
        "tv",
    )
    out = pydicom.dcmread("out.dcm")
    assert (out.BitsStored, out.PixelRepresentation, out.RescaleIntercept) == (12, 1, -5)
    assert np.std(out.pixel_array - clean) < 20 and abs(np.mean(out.pixel_array - clean)) < 3


def a_crop_moves_the_ultrasound_regions():
    def placed(left, top, right, bottom):
        item = pydicom.Dataset()
        item.RegionLocationMinX0, item.RegionLocationMinY0 = left, top
        item.RegionLocationMaxX1, item.RegionLocationMaxY1 = right, bottom
        item.ReferencePixelX0, item.ReferencePixelY0, item.PhysicalDeltaX = 25, 0, 0.01
        return item

    frames = np.random.default_rng(5).integers(0, 256, (2, 60, 80)).astype("u1")
    regions = [placed(10, 20, 70, 50), placed(0, 52, 79, 59)]
    crop = ["--crop", "--region", "16,12,40,30", "--chain", "none"]
    process(save(image(frames, SequenceOfUltrasoundRegions=regions), "in.dcm"), "-o", "out.dcm", *crop)
    out = pydicom.dcmread("out.dcm")
    assert np.array_equal(out.pixel_array, frames[:, 12:42, 16:56])
    [moved] = out.SequenceOfUltrasoundRegions
    assert [element.value for element in moved] == [0, 8, 39, 29, 19, 0, 0.01], moved
    refuses(save(image(frames, ImagePositionPatient=[1, 2, 3]), "placed.dcm"), "position", *crop)


def another_modality_is_taken_whole():
    tool("despeckle", "simulate", "--screen", "-o", "screen.png")
    frames = np.asarray(Image.open("screen.png"))[None]
    for modality, is_whole in ("US", False), ("CT", True):
        name = save(image(frames, Modality=modality), "in.dcm")
        process(name, "-o", "out.dcm", "--chain", "levels:black=255:white=0")
        assert np.array_equal(pydicom.dcmread("out.dcm").pixel_array, 255 - frames[0]) == is_whole


def real_files_keep_their_pixels_and_gain_no_errors(folder):
    names = sorted(Path(folder).iterdir())
    for name, copy in zip(names, copied(names), strict=True):
        syntax = pydicom.dcmread(name).file_meta.TransferSyntaxUID
        tolerance = {pydicom.uid.JPEGBaseline8Bit: 5, pydicom.uid.JPEG2000: 1}.get(syntax, 0)
        assert_near(copy.pixel_array, reference(name), tolerance, name)
        assert errors(copy.filename) <= errors(name), (name, errors(copy.filename) - errors(name))
        tool("dcm2pnm", copy.filename)
