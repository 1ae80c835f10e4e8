"""Judges the breast phantom with other tools. Each function is a test, run in a scratch folder."""

import itertools
import json
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from scipy import ndimage

AIR, SKIN, ADIPOSE, FIBROGLANDULAR, LIGAMENT, MASS, CYST = range(7)
SPLIT = 15


def phantom(line):
    command = ["despeckle", "phantom", "--json", "--overwrite", *line.split()]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def read(path):
    """By slice, row and column."""
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def labels_are_a_breast_in_every_format():
    names = ["a.nii", "a.nii.gz", "a.mha", "a.mhd", "a.nrrd"]
    report = phantom("--volume-ml 80 --voxel-um 250 --lesions 2 -o " + " -o ".join(names))
    labels = read("a.nii")
    for name in names:
        image = sitk.ReadImage(name)
        assert np.array_equal(sitk.GetArrayFromImage(image), labels), name
        assert np.allclose(image.TransformIndexToPhysicalPoint((1, 2, 3)), (-0.375, -0.625, 0.875)), name
    assert nib.aff2axcodes(nib.load("a.nii").affine) == ("R", "A", "S")

    millilitres = np.bincount(labels.ravel())[1:] * 0.25**3 / 1000
    assert np.allclose(millilitres, list(report["tissues_ml"].values()), atol=0.001)
    assert abs(millilitres.sum() / 80 - 1) < 0.02
    shares = dict(zip(range(1, 7), millilitres / 80, strict=True))
    assert shares[ADIPOSE] > shares[FIBROGLANDULAR] > 0.08 and 0.03 < shares[LIGAMENT] < 0.15, shares
    assert (labels[ndimage.binary_dilation(labels == AIR)] <= SKIN).all(), "only skin meets the air"
    assert not labels[[0, -1]].any() and not labels[:, -1].any() and not labels[..., [0, -1]].any()
    assert ndimage.label(labels == ADIPOSE)[1] > 30, "ligaments part the fat into lobules"
    assert [ndimage.label(labels == lesion)[1] for lesion in (MASS, CYST)] == [1, 1]

    phantom("--volume-ml 80 --voxel-um 250 -o b.nii")
    assert np.array_equal(read("b.nii") != labels, labels >= MASS), "lesions change nothing else"


def blocks_of(path):
    data, blocks = Path(path).read_bytes(), []
    assert data[:12] == b"DSPKOCT\n\1\0\0\0"
    data = data[12:]
    while data:
        length, checksum = struct.unpack_from("<II", data)
        blocks.append(data[8 : 8 + length])
        assert zlib.crc32(blocks[-1]) == checksum
        data = data[8 + length :]
    return blocks


def the_octree_file_is_as_documented():
    phantom("--volume-ml 20 --voxel-um 300 --slices 20..70 -o a.octree -o a.nii")
    header, comment, *_ = blocks_of("a.octree")
    assert struct.unpack("<6I", header)[3:] == (300_000, 20, 70) and b"volume-ml=20 " in comment
    assert np.array_equal(labels_of("a.octree"), read("a.nii"))


def an_octree_is_read_as_documented(path):
    shutil.copy(path, "a.octree")
    phantom("--from a.octree -o a.nii")
    assert np.array_equal(labels_of(path), read("a.nii"))


def labels_of(path):
    """Decodes an octree whose cubes have 16 voxels a side."""
    header, _, *layers = blocks_of(path)
    width, height, _, _, start, end = struct.unpack("<6I", header)
    side = 16
    down, across = -(-height // side), -(-width // side)
    octants = np.array(list(itertools.product([0, 1], repeat=3)))
    slabs = []
    for layer in layers:
        words = np.frombuffer(layer, "<u4")
        # Indices into a grid whose cells halve at each level.
        nodes, slab = np.argwhere(np.ones((1, down, across))), np.zeros((1, down, across), np.uint8)
        for _ in range(side.bit_length() - 1):
            codes = (words[: len(nodes), None] >> np.arange(0, 32, 4) & 15).ravel()
            words, nodes = words[len(nodes) :], (2 * nodes[:, None] + octants).reshape(-1, 3)
            slab = slab.repeat(2, 0).repeat(2, 1).repeat(2, 2)
            slab[tuple(nodes.T)] = codes
            nodes = nodes[codes == SPLIT]
        assert len(words) == len(nodes) == 0
        slabs.append(slab)
    return np.concatenate(slabs)[start % side :][: end - start, :height, :width]


def an_octree_that_lies_is_refused():
    """The checksums are right, so that they are not what catches the lie."""
    phantom("--volume-ml 20 --voxel-um 400 --slices 48..64 -o a.octree")
    header, comment, layer = blocks_of("a.octree")

    def packed(*blocks, version=1):
        framed = (struct.pack("<II", len(block), zlib.crc32(block)) + block for block in blocks)
        return b"DSPKOCT\n" + struct.pack("<I", version) + b"".join(framed)

    def stating(index, value):
        return packed(
            header[: 4 * index] + struct.pack("<I", value) + header[4 * index + 4 :], comment, layer
        )

    for data, why in [
        (packed(header, comment, layer, version=2), "version 2"),
        (packed(header[:20], comment, layer), "too short"),
        (stating(0, 2**32 - 1), "impossible"),
        (stating(1, 0), "impossible"),
        (stating(1, 700), "damaged"),
        (stating(3, 0), "12.5 to 400"),
        (stating(5, 65), "cut short"),
        (stating(5, 48), "impossible"),
        (packed(header, comment, layer, layer), "after its last layer"),
        (packed(header, comment, layer[:-4]), "too few nodes"),
        (packed(header, comment, layer + bytes(4)), "too many nodes"),
        (packed(header, comment, layer[:-1] + b"\xff"), "no tissue"),
        (packed(header, comment, layer[:-1] + b"\x77"), "no tissue"),
        (packed(header, comment, layer)[:-1] + b"\x66", "checksum"),
        (packed(header, comment) + b"\xff" * 8, "too long"),
    ]:
        Path("b.octree").write_bytes(data)
        command = ["despeckle", "phantom", "--from", "b.octree", "-o", "b.nii"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        error = done.stderr.splitlines()[-1]
        assert done.returncode == 1 and "b.octree" in error and why in error, (why, done.stderr)
        assert sorted(path.name for path in Path().iterdir()) == ["a.octree", "b.octree"]


def the_finest_slab_shows_the_same_breast():
    """Voxels 31 times as large share their centres with some of the finest, and so their labels."""
    phantom("--volume-ml 20 --voxel-um 387.5 -o coarse.nii")
    phantom(f"--volume-ml 20 --voxel-um 12.5 --slices {58 * 31 + 14}..{58 * 31 + 17} -o fine.nii")
    fine, coarse = read("fine.nii")[1, 15::31, 15::31], read("coarse.nii")[58]
    assert np.array_equal(fine, coarse[: len(fine), : fine.shape[1]]) and len(np.unique(fine)) == 5
    heights = [(nib.load(name).affine @ (0, 0, z, 1))[2] for name, z in [("fine.nii", 1), ("coarse.nii", 58)]]
    assert np.isclose(*heights)


def a_sweep_has_exact_truth_and_speckle_that_follows_the_probe():
    phantom("--voxel-um 400 --lesions 2 -o a.octree")
    line = "simulate --phantom a.octree --size 160x120 --frames 100 -o a.mha --truth b.mha"
    subprocess.run(["despeckle", *line.split()], check=True)
    clip, truth = read("a.mha").astype(float), read("b.mha").astype(float)
    speckle = clip - truth
    for low in range(20, 180, 40):
        assert abs(speckle[(low <= truth) & (truth < low + 40)].mean()) < 0.6, low
    # The logarithm of exponential power varies by 5.57 dB, and 55 dB span the levels.
    assert abs(speckle[(truth > 90) & (truth < 180)].std() - 5.57 * 255 / 55) < 0.5

    def likeness(lag):
        return np.corrcoef(speckle[: 80 - lag].ravel(), speckle[lag:80].ravel())[0, 1]

    assert likeness(1) > 0.5 > likeness(3) > 0.05 > abs(likeness(10))
    assert np.array_equal(clip[70], clip[90]), "the probe turns at frame 80, and finds the same speckle"
    assert abs(truth[0] - truth[40]).mean() > 4 * abs(truth[0] - truth[1]).mean() > 0
