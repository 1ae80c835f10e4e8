"""Arrays of PyTorch and CuPy. They need those, and a GPU."""

import numpy as np
import pytest

import despeckle

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
cupy = pytest.importorskip("cupy", reason="CuPy is not installed")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
KINDS = {
    "uint8": lambda grey: grey,
    "uint16": lambda grey: grey.astype(np.uint16) * 16,
    "float32": lambda grey: (grey / 255).astype(np.float32),
}


def to_host(array):
    return array.get() if isinstance(array, cupy.ndarray) else array.cpu().numpy()


def agree(found, expected):
    """A GPU divides floats in its own way."""
    return found.dtype == expected.dtype and np.allclose(found, expected, rtol=0, atol=2e-7)


@pytest.mark.parametrize(
    "move", [cupy.asarray, lambda array: torch.from_numpy(array).cuda(), torch.from_numpy]
)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("region", ["full", "auto"])
def test_an_array_stays_where_it_is_and_comes_out_as_numpys(clip, move, kind, colour, region):
    pictures = KINDS[kind](np.stack([clip, clip // 2, clip // 3], -1) if colour else clip)[:3]
    moved = move(pictures.swapaxes(1, 2).copy()).swapaxes(1, 2)
    expected = np.stack([despeckle.denoise(picture, region=region) for picture in pictures])
    one, batch = despeckle.denoise(moved[1], region=region), despeckle.denoise_batch(moved, region=region)
    assert type(batch) is type(moved) and one.device == batch.device == moved.device
    assert agree(to_host(one), expected[1]) and agree(to_host(batch), expected)
    assert np.array_equal(to_host(moved), pictures) and not agree(expected, pictures)
    mask = despeckle.scan_area(moved[0])
    assert mask.device == moved.device and np.array_equal(to_host(mask), despeckle.scan_area(pictures[0]))


def test_a_stream_and_a_long_batch_are_as_on_the_host(clip):
    options = {"chain": "tv:temporal=0.8", "region": "full"}
    found = [to_host(frame) for frame in despeckle.Stream(**options).map(cupy.asarray(clip))]
    assert np.array_equal(found, list(despeckle.Stream(**options).map(clip)))
    many = np.concatenate([clip // (1 + n % 5) for n in range(40)])
    for preset in ["standard", "smooth", "edges"]:
        batch = despeckle.denoise_batch(cupy.asarray(many), preset=preset, region="full")
        assert np.array_equal(
            batch.get(), [despeckle.denoise(one, preset=preset, region="full") for one in many]
        )


def test_it_waits_for_the_callers_stream(clip):
    expected, source = despeckle.denoise(clip[0], region="full"), torch.from_numpy(clip[0]).cuda()
    for library in (torch, cupy) * 3:
        picture, stream = torch.zeros_like(source), torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream), cupy.cuda.ExternalStream(stream.cuda_stream):
            given = picture if library is torch else cupy.asarray(picture)
            torch.cuda._sleep(200_000_000)
            picture.copy_(source)
            assert np.array_equal(to_host(despeckle.denoise(given, region="full") + 0), expected)


def test_an_array_on_the_gpu_is_not_moved_to_the_cpu(clip):
    with pytest.raises(ValueError, match="move it first"):
        despeckle.denoise(cupy.asarray(clip[0]), device="cpu")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("method", "device"), [("fork", "auto"), ("spawn", "cuda"), ("fork", "cuda")])
def test_a_loader_works_or_says_why_not_after_the_parent_has_used_the_gpu(clip, method, device):
    despeckle.denoise(clip[0], device="cuda")
    transform = despeckle.Denoise(region="full", device=device)
    loader = torch.utils.data.DataLoader(
        list(clip), None, num_workers=2, collate_fn=transform, multiprocessing_context=method, timeout=120
    )
    if (method, device) == ("fork", "cuda"):
        with pytest.raises(RuntimeError, match="cannot follow a fork"):
            list(loader)
        return
    expected = despeckle.denoise_batch(clip, region="full", device="cpu" if method == "fork" else "cuda")
    assert np.array_equal(list(loader), expected)
