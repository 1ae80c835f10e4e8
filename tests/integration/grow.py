"""Judges `despeckle grow` by scipy.ndimage.label. Arrays are indexed x first, as nibabel has them."""

import json
import subprocess

import nibabel as nib
import numpy as np
from PIL import Image
from scipy import ndimage


def grow(source, seeds, span, output):
    seeds = [word for seed in seeds for word in ("--seed", ",".join(map(str, seed)))]
    command = ["despeckle", "grow", source, *seeds, "--range", span, "-o", output, "--overwrite", "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def components(in_range, seeds):
    labels = ndimage.label(in_range)[0]
    region = np.isin(labels, [labels[tuple(seed)] for seed in seeds])
    assert len(seeds) < region.sum() < in_range.sum(), "the case must tell growing from a threshold"
    return region


def largest_parts(in_range, count):
    """A seed in each."""
    labels = ndimage.label(in_range)[0]
    largest = np.argsort(np.bincount(labels.ravel())[1:])[-count:] + 1
    return [np.argwhere(labels == label)[-1] for label in largest]


def regions_are_the_seeds_components():
    random = np.random.default_rng(0)
    affine = np.array([[0, -2, 0, 10], [0.5, 0, 0, -7], [0, 0, -3, 4], [0, 0, 0, 1]])
    for values, low, high in [
        (np.array([6, 7, 8], np.uint8), 6.2, 7.9),
        (np.array([0, 32767, 65535], np.uint16), 40000, 1e9),
        (np.array([-301, -300, -20, -19, 0, 5], np.int16), -300, -20),
        # Single precision cannot tell these apart.
        (np.array([2**30, 2**30 + 1, 2**30 + 2], np.int32), 2**30 + 1, 2**30 + 1),
        # As stored, 0.3 is a little more than as typed.
        (np.array([0.3, 0.31, np.nan], np.float32), 0.1, 0.3),
    ]:
        volume = random.choice(values, (131, 23, 17))
        image = nib.Nifti1Image(volume, affine)
        image.header.set_slope_inter(2, 100)
        image.to_filename("in.nii")
        in_range = (low <= volume) & (volume <= high)
        seeds = largest_parts(in_range, 2)
        counts = grow("in.nii", seeds, f"{low}..{high}", "out.nii.gz")
        mask, region = nib.load("out.nii.gz"), components(in_range, seeds)
        assert mask.get_data_dtype() == np.uint8 and np.allclose(mask.affine, affine)
        assert np.array_equal(mask.get_fdata(), region), values
        assert (counts["voxels"], counts["in_range"]) == (region.sum(), in_range.sum())
        assert np.isclose(counts["volume_mm3"], 3 * region.sum())


def spiral(side):
    y, x = np.indices((side, side))
    ring = np.minimum.reduce([x, y, side - 1 - x, side - 1 - y])
    return (ring % 2 == 0) != ((x == ring) & (y == ring + 1))


def pictures_grow_by_four_neighbours_and_along_a_spiral():
    noise = np.random.default_rng(0).integers(1000, 2000, (150, 97)).astype(np.uint16)
    winding = spiral(1001).astype(np.uint8) * 200
    assert ndimage.label(winding)[1] == 1
    # Cut near its inner end, it leaves a piece that only a leak would reach.
    winding[490, 500] = 0
    for values, mode, low, high, seeds in [
        (noise, "I;16", 1200, 1780, largest_parts((noise >= 1200) & (noise <= 1780), 1)),
        (winding, "RGB", 200, 200, [(0, 0)]),
    ]:
        Image.fromarray(values.T.copy()).convert(mode).save("in.png")
        grow("in.png", seeds, f"{low}..{high}", "out.png")
        region = components((low <= values) & (values <= high), seeds)
        assert np.array_equal(np.asarray(Image.open("out.png")).T, 255 * region)


def the_brain_grows_as_scipy_labels_it(brain):
    volume = nib.load(brain).dataobj.get_unscaled()
    seeds = [(70, 120, 100)]
    grow(brain, seeds, "200..255", "out.nii")
    assert np.array_equal(nib.load("out.nii").dataobj, components(volume >= 200, seeds))
