"""The output is a sound derived image."""

import subprocess
from pathlib import Path

import nibabel as nib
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
from pydicom import uid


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


def lossy_compression_is_recorded_whatever_the_source_s_tag_says():
    frames = noise((2, 40, 40))
    source, expected = save(image(frames), "in.dcm"), {}
    for line, is_lossy in ("dcmcjpls +en", True), ("dcmcjpls", False), ("dcmcjpeg +el +pt 2", True):
        data = pydicom.dcmread(converted(source, line))
        data.LossyImageCompression = "00"
        expected[save(data, f"{len(expected)}.dcm")] = is_lossy
    for syntax, options in (uid.JPEG2000, {"j2k_cr": [5]}), (uid.JPEG2000Lossless, {}):
        data = image(frames)
        data.compress(syntax, **options)
        data.pop("LossyImageCompression", None)
        expected[save(data, f"{len(expected)}.dcm")] = bool(options)
        data.file_meta.TransferSyntaxUID, data.LossyImageCompression = uid.JPEG2000, "00"
        expected[save(data, f"{len(expected)}.dcm")] = bool(options)
    for (name, is_lossy), copy in zip(expected.items(), copied(list(expected)), strict=True):
        assert (copy.get("LossyImageCompression") == "01") == is_lossy, name


def a_derived_series_has_a_number_and_a_description_of_its_own():
    def named(chain, **tags):
        process(save(image(noise((1, 20, 20)), **tags), "in.dcm"), "-o", "out.dcm", "--chain", chain)
        out = pydicom.dcmread("out.dcm")
        assert errors("out.dcm") <= errors("in.dcm")
        return int(out.SeriesNumber), out.SeriesDescription

    (first, text), (second, bare) = (
        named("none", SeriesNumber=3, SeriesDescription="Liver"),
        named("none", SeriesNumber=4),
    )
    assert first > 10_000 and second == first + 1 and (text, bare) == ("Despeckled Liver", "Despeckled")
    assert named("gaussian", SeriesNumber=3)[0] not in [3, first]
    for character_set, long in ("ISO_IR 192", "é" * 32), (["", "ISO 2022 IR 87"], "Liver " + "肝" * 25):
        text = named("none", SpecificCharacterSet=character_set, SeriesDescription=long)[1]
        assert len(text) > 12 and f"Despeckled {long}".startswith(text), text


def padding_is_left_alone_and_has_no_effect():
    tissue = np.random.default_rng(6).normal(100, 9, (2, 40, 40))
    is_padding = np.broadcast_to(np.hypot(*np.mgrid[-20:20, -20:20]) > 17, tissue.shape)

    def filtered(kind, value, *options, limit=None, colours=None):
        data = image(np.where(is_padding, value, tissue).astype(kind), colours, Modality="CT")
        data.add_new("PixelPaddingValue", "SS" if value < 0 else "US", value - (limit is not None))
        if limit is not None:
            data.add_new("PixelPaddingRangeLimit", "SS", limit)
        process(save(data, "in.dcm"), "-o", "out.dcm", "--chain=gaussian", *options)
        return pydicom.dcmread("out.dcm").pixel_array

    usual = filtered("i2", -2000)
    assert (usual[is_padding] == -2000).all() and usual[:, 12:28, 12:28].std() < 4
    for kind, value, limit in ("i2", -32000, -3000), ("u2", 65535, None), ("u1", 0, None):
        out = filtered(kind, value, limit=limit)
        assert (out[is_padding] == value).all(), kind
        assert kind == "u1" or np.abs(out.astype(int) - usual)[~is_padding].max() <= 1, kind
    assert (filtered("u2", 0, colours="MONOCHROME1")[is_padding] == 0).all()
    part = filtered("i2", -2000, "--region=2,4,20,10", "--crop")
    assert np.array_equal(part == -2000, is_padding[:, 4:14, 2:22])
    # Text that was burnt into the padding must not show as a hole in it.
    assert len(np.unique(filtered("i2", -2000, "--region=16,16,8,8", "--blank-outside")[:, :16])) == 1


def float_samples_are_filtered_as_in_nifti():
    for kind, keyword in ("f4", "FloatPixelData"), ("f8", "DoubleFloatPixelData"):
        values = np.random.default_rng(7).normal(0.3, 0.01, (2, 24, 30)).astype(kind)
        values[1, 3, 4] = np.nan
        data = image(values, Modality="MR", **{keyword: values.tobytes()})
        del data.PixelData, data.BitsStored, data.HighBit, data.PixelRepresentation
        source = save(data, "in.dcm")
        for copy in copied([source, converted(source, "dcmconv +ti")]):
            assert copy[keyword].value == values.tobytes() and "BitsStored" not in copy
        nib.Nifti1Image(values.T, np.eye(4)).to_filename("in.nii")
        for end in ["dcm", "nii"]:
            assert "1 voxels are NaN" in process(f"in.{end}", "-o", f"out.{end}", "--chain=gaussian")
        out = pydicom.dcmread("out.dcm").pixel_array
        assert np.array_equal(out, nib.load("out.nii").get_fdata().T, equal_nan=True) and out[0].std() < 0.005

        data.NumberOfFrames, data[keyword].value = 1, values[0].tobytes()
        process(save(data, "in.dcm"), "--volume", "-o", "out.nii", "--chain=none")
        assert np.array_equal(nib.load("out.nii").get_fdata().T, values[:1])


def compressed_outputs_hold_the_same_pixels():
    kinds = [((2, 31, 45), 8, False), ((2, 31, 45, 3), 8, False), ((1, 20, 33), 12, False)]
    kinds += [((2, 20, 33), 16, False), ((1, 20, 33), 12, True), ((1, 20, 33), 16, True)]
    sources = {f"{n}.dcm": (noise(*kind), kind[1]) for n, kind in enumerate(kinds)}
    for name, (frames, bits) in sources.items():
        save(image(frames, bits=bits), name)
    for option, syntax, expand in [
        ("--compress", uid.JPEGLSLossless, "dcmdjpls"),
        ("--compress=rle", uid.RLELossless, "dcmdrle"),
    ]:
        process(option, *sources, "-o", expand, "--chain=none")
        outputs = [f"{expand}/{name}" for name in sources]
        for output, again, (source, (frames, _)) in zip(
            outputs, copied(outputs), sources.items(), strict=True
        ):
            data = pydicom.dcmread(output)
            assert data.file_meta.TransferSyntaxUID == syntax and "LossyImageCompression" not in data
            assert Path(output).stat().st_size < Path(again.filename).stat().st_size
            for decoded in data, again, pydicom.dcmread(converted(output, expand)):
                assert np.array_equal(decoded.pixel_array.reshape(frames.shape), frames), output
            assert errors(output) <= errors(source), errors(output) - errors(source)
