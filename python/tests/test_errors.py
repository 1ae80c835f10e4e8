"""What is wrong is refused, with what is wanted."""

import numpy as np
import pytest

import despeckle

GREY = np.zeros((20, 30), np.uint8)


@pytest.mark.parametrize(
    ("picture", "options", "kind", "words"),
    [
        ([[1, 2]], {}, TypeError, "NumPy, PyTorch or CuPy array, not list"),
        (GREY.astype(float), {}, TypeError, "float32 from 0 to 1, not float64"),
        (GREY[0], {}, ValueError, r"\(H, W\) or \(H, W, 3\), not \(30,\)"),
        (GREY[:0], {}, ValueError, r"not \(0, 30\)"),
        (np.stack([GREY] * 3), {}, ValueError, "channels last"),
        (np.stack([GREY] * 4, -1), {}, ValueError, "alpha"),
        (np.stack([GREY] * 8), {}, ValueError, "denoise_batch"),
        (np.zeros((1, 20_000), np.uint8), {}, ValueError, "16,?384"),
        (np.float32([[0, np.nan]]), {}, ValueError, "has NaN"),
        (np.float32([[0, np.inf]]), {}, ValueError, "from 0 to inf"),
        (np.float32([[0, 255]]), {}, ValueError, "from 0 to 1, but this has values from 0 to 255"),
        (GREY, {"presets": "smooth"}, TypeError, "Did you mean preset"),
        (GREY, {"preset": "smoth"}, ValueError, "smooth"),
        (GREY, {"chain": "tv:iterations=-1"}, ValueError, "iterations"),
        (GREY, {"chain": 15}, TypeError, "chain must be text"),
        (GREY, {"chain": "tv", "preset": "smooth"}, ValueError, "not both"),
        (GREY, {"region": (1, 2, 3)}, ValueError, r"\(x, y, width, height\)"),
        (GREY, {"region": GREY}, ValueError, "bool mask.*not an array of uint8"),
        (GREY, {"region": GREY.T > 0}, ValueError, "mask"),
        (GREY, {"region": (40, 0, 5, 5)}, ValueError, "outside"),
        (GREY, {"marks": "drop"}, ValueError, "keep"),
        (GREY, {"device": "gpu"}, ValueError, "cuda"),
        (GREY, {"threads": 0}, ValueError, "from 1 to"),
        (GREY, {"range": (0, 100)}, ValueError, "for uint16"),
        (GREY.astype(np.uint16), {"range": (9, 9)}, ValueError, "black < white"),
    ],
)
def test_it_is_refused_and_the_next_call_works(picture, options, kind, words):
    with pytest.raises(kind, match=words):
        despeckle.denoise(picture, **options)
    assert np.array_equal(despeckle.denoise(GREY), GREY)


def test_a_batch_needs_its_own_axis_and_outlasts_an_error():
    with pytest.raises(ValueError, match=r"\(N, H, W\)"):
        despeckle.denoise_batch(GREY)
    with pytest.raises(ValueError, match="outside"):
        despeckle.denoise_batch(GREY[None], region=(40, 0, 5, 5))
    assert len(despeckle.denoise_batch(GREY[None], report=True)[1]) == 1


@pytest.mark.parametrize("make", [despeckle.Stream, despeckle.Denoise])
def test_options_are_checked_before_the_first_picture(make):
    with pytest.raises(ValueError, match="smooth"):
        make(preset="smoth")
