"""Judges volumes with nibabel and SimpleITK. Each function is a test, run in a scratch folder."""

import json
import subprocess
from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, dcmread, uid
from scipy import ndimage, stats


def process(*arguments, status=0):
    done = subprocess.run(
        ["despeckle", "process", *arguments, "--overwrite"], check=False, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done.stderr


def assert_alike(ours, theirs):
    for get in [sitk.Image.GetSize, sitk.Image.GetSpacing, sitk.Image.GetOrigin, sitk.Image.GetDirection]:
        assert np.allclose(get(ours), get(theirs), atol=1e-4), (get, get(ours), get(theirs))
    assert np.allclose(sitk.GetArrayFromImage(ours), sitk.GetArrayFromImage(theirs), rtol=1e-6)


def stored(path):
    return np.asarray(nib.load(path).dataobj.get_unscaled())


def real_volumes_keep_their_header_and_convert(folder):
    for path in Path(folder).iterdir():
        source = nib.load(path)
        process(path, "-o", "out.nii.gz", "--chain=none")
        copy = nib.load("out.nii.gz")
        copy.header["descrip"] = source.header["descrip"]
        assert copy.header.binaryblock == source.header.binaryblock
        assert np.array_equal(stored("out.nii.gz"), stored(path))
        for other in ["out.mha", "out.nrrd"]:
            process(path, "-o", other, "--chain=none")
            assert_alike(sitk.ReadImage(other), sitk.ReadImage(str(path)))
            process(other, "-o", "back.nii", "--chain=none")
            back = nib.load("back.nii")
            assert np.allclose(back.get_sform(), source.affine) and np.allclose(
                back.get_qform(), source.affine
            )


def nifti_keeps_its_type_scale_order_and_fourth_axis():
    random = np.random.default_rng(0)
    for index, kind in enumerate([">i2", "<u2", ">f4", "<f8", ">i4", "<i1"]):
        voxels = ((random.random((30, 21, 4, 3)[: 4 - index % 2]) - 0.5 * ("u" not in kind)) * 200).astype(
            kind
        )
        affine = np.eye(4)
        affine[:3] = np.c_[stats.ortho_group.rvs(3, random_state=index) * [0.5, 0.7, 2], [10, -20, 30]]
        version = nib.Nifti2Image if index == 4 else nib.Nifti1Image
        image = version(voxels, affine, version.header_class(endianness=kind[0]), dtype=kind)
        image.header.set_slope_inter(2.5, -7)
        image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"kept"))
        if index == 1:
            image.set_qform(affine, 1)
            image.set_sform(None, 0)
        image.to_filename("in.nii.gz")

        process("in.nii.gz", "-o", "out.nii", "--chain=gaussian")
        out = nib.load("out.nii")
        assert (
            type(out) is version
            and out.get_data_dtype() == np.dtype(kind)
            and len(out.header.extensions) == 1
        )
        assert np.allclose(out.affine, affine, atol=1e-5) and (out.dataobj.slope, out.dataobj.inter) == (
            2.5,
            -7,
        )
        expected = ndimage.gaussian_filter(voxels.astype(float), 1, axes=(0, 1))
        assert np.abs(stored("out.nii") - expected)[4:-4, 4:-4].max() < 0.7, kind

        for other in ["out.mha", "out.nrrd"]:
            assert "no value scale" in process("in.nii.gz", "-o", other, "--chain=none")
            assert np.allclose(sitk.GetArrayFromImage(sitk.ReadImage(other)).T, voxels * 2.5 - 7, atol=1e-3)
            process(other, "-o", "back.nii", "--chain=none")
            back = nib.load("back.nii")
            assert np.allclose(back.affine, affine, atol=1e-4) and np.allclose(
                back.get_qform(), affine, atol=1e-3
            )

    voxels = random.random((9, 9, 2), "f4")
    voxels[4, 4] = np.nan
    nib.Nifti1Image(voxels, np.eye(4)).to_filename("nan.nii")
    assert "2 voxels are NaN" in process("nan.nii", "-o", "out.nii", "--chain=gaussian")
    assert np.array_equal(np.isnan(stored("out.nii")), np.isnan(voxels))


def write_slice(name, place, pixels, series="1.2.3"):
    data = Dataset()
    data.SOPClassUID, data.SOPInstanceUID, data.SeriesInstanceUID = (
        uid.CTImageStorage,
        uid.generate_uid(),
        series,
    )
    data.ImageOrientationPatient, data.ImagePositionPatient = [0, 1, 0, 0, 0, -1], [5 - 2.5 * place, 7, 9]
    data.PixelSpacing, data.RescaleSlope, data.RescaleIntercept = [0.5, 0.8], 2, -1024
    data.set_pixel_data(pixels, "MONOCHROME2", 16)
    data.save_as(f"slices/{name}", enforce_file_format=True)


def dicom_slices_become_a_volume():
    voxels = np.random.default_rng(0).integers(-500, 2000, (5, 12, 17), "i2")
    Path("slices").mkdir()
    for name, place in zip("abcde", [3, 0, 4, 1, 2], strict=True):
        write_slice(name, place, voxels[place])
    line = ["slices", "--volume", "-o", "out.nii", "--chain=none"]
    assert "warning" not in process(*line)
    assert_alike(
        sitk.ReadImage("out.nii"), sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames("slices"))
    )
    assert np.array_equal(stored("out.nii").T, voxels) and stored("out.nii").dtype == voxels.dtype

    for modality, bits in [("RTDOSE", 32), ("SEG", 1)]:
        other = dcmread("slices/a")
        other.Modality, other.SeriesInstanceUID = modality, "1.2.5"
        other.BitsAllocated, other.BitsStored, other.HighBit = bits, bits, bits - 1
        other.PixelData = bytes((voxels[0].size * bits + 15) // 16 * 2)
        other.save_as(f"slices/{modality}")
    assert "warning" not in process(*line)
    assert np.array_equal(stored("out.nii").T, voxels)

    assert "--volume keeps" in process("slices/a", "-o", "one.nii")
    Path("slices/e").unlink()
    assert "one is missing" in process(*line)
    filled = stored("out.nii").T
    assert np.array_equal(filled[[0, 1, 3, 4]], voxels[[0, 1, 3, 4]])
    assert np.abs(filled[2] - voxels[[1, 3]].mean(0)).max() <= 0.5
    assert np.isclose(nib.load("out.nii").header.get_zooms()[2], 2.5)
    write_slice("e", 1, voxels[0])
    assert "d and e lie in the same place" in process(*line, status=1)
    write_slice("e", 2, voxels[0], series="1.2.4")
    assert "2 series" in process(*line, status=1)


def uneven_slices_are_resampled_and_padding_is_left_alone():
    Path("slices").mkdir()
    for place in [0, 1, 2, 3.5, 5, 6.5]:
        pixels = np.full((12, 17), 100 * place, "i2")
        pixels[:, :3] = -2000
        write_slice(place, place, pixels)
        data = dcmread(f"slices/{place}")
        data.add_new("PixelPaddingValue", "SS", -2000)
        data.save_as(f"slices/{place}")
    assert "unevenly spaced" in process("slices", "--volume", "-o", "out.nii", "--chain=gaussian")
    out, step = stored("out.nii").T, nib.load("out.nii").header.get_zooms()[2] / 2.5
    assert (out[..., :3] == -2000).all() and out[..., 3:].min() >= 0
    assert np.allclose(out[:, 6, 10], 100 * step * np.arange(len(out)), atol=5) and out[-1, 6, 10] == 650

    for path in Path("slices").iterdir():
        data = dcmread(path)
        del data.PixelSpacing
        data.save_as(path)
    line = ["despeckle", "surface", "slices", "--level=50", "-o", "out.stl"]
    assert b"how far apart" in subprocess.run(line, check=False, capture_output=True).stderr


def slices_are_filtered_apart_or_pooled():
    voxels = (
        np.random.default_rng(0).random((20, 15, 4, 2)) * [[60, 30], [120, 60], [180, 90], [240, 120]]
    ).astype("u1")
    nib.Nifti1Image(voxels, np.eye(4)).to_filename("in.nii")
    line = ["in.nii", "-o", "out.nii", "--chain=features,kmeans:classes=3", "--results=found.jsonl"]
    for options, axes, levels in [([], (0, 1), range(8, 13)), (["--whole-volume"], (0, 1, 2), [3])]:
        process(*line, *options)
        found = [
            json.loads(line)["features"]["variance"] for line in Path("found.jsonl").read_text().splitlines()
        ]
        variance = np.broadcast_to(voxels.var(axis=axes, keepdims=True)[0, 0], (4, 2))
        assert np.allclose(found, variance.T.ravel())
        assert len(np.unique(stored("out.nii")[..., 0])) in levels


def one_dicom_slice_has_its_stored_values():
    Path("slices").mkdir()
    voxels = np.array([[-900, -5, -900], [-900, -7, -900], [300, -900, -6]], "i2")
    write_slice("a", 0, voxels)
    process("slices/a", "--volume", "-o", "out.nii", "--chain=none")
    assert np.array_equal(nib.load("out.nii").get_fdata()[..., 0].T, voxels * 2 - 1024)
    subprocess.run(
        ["despeckle", "grow", "slices/a", "--seed=1,0", "--range=-10..0", "-o", "mask.png"], check=True
    )
    assert np.argwhere(sitk.GetArrayFromImage(sitk.ReadImage("mask.png"))).tolist() == [[0, 1], [1, 1]]
