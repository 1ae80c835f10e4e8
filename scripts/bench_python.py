"""Time the Python package beside what people use now. Install it first, with `pip install ./python`.

The GPU's part needs PyTorch.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from serving import RELEASE

import despeckle

ROUNDS = 7
ITERATIONS = 15


def by_turns(work: dict[str, Callable[[], object]], seconds: float = 0.2) -> dict[str, float]:
    """The median µs of a call of each."""
    rounds: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(ROUNDS):
        for name, call in work.items():
            call()
            times, end = [], time.perf_counter() + seconds
            while (start := time.perf_counter()) < end:
                call()
                times.append(1e6 * (time.perf_counter() - start))
            rounds[name].append(statistics.median(times))
    return {name: statistics.median(times) for name, times in rounds.items()}


def simulated(binary: Path, size: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frame.png")
        subprocess.run([binary, "simulate", f"--size={size}", "-o", path], check=True, capture_output=True)
        return np.asarray(Image.open(path))


def overhead(picture: Any, device: str) -> None:
    """With no stage, all that a call takes beyond the copy is its own."""
    call = partial(despeckle.denoise, picture, chain="none", region="full", device=device)
    times = by_turns({"call": call, "copy": picture.copy})
    print(f"on {device}, a call adds {times['call'] - times['copy']:.0f} µs to the engine and the copy")


def on_cpu(picture: Any) -> None:
    from skimage.restoration import denoise_tv_chambolle

    ours = partial(despeckle.denoise, picture, device="cpu", threads=2)
    stream = despeckle.Stream(device="cpu", threads=2, region="full")
    times = by_turns(
        {
            "scikit-image": partial(denoise_tv_chambolle, picture, eps=0, max_num_iter=ITERATIONS),
            "denoise, full": partial(ours, region="full"),
            "denoise, auto": ours,
            "Stream.process, full": partial(stream.process, picture),
        }
    )
    for name, spent in times.items():
        print(f"{name}: {spent:.0f} µs, {times['scikit-image'] / spent:.1f} times scikit-image's speed")


def on_gpu(picture: Any) -> None:
    import torch

    def minmod(a: Any, b: Any) -> Any:
        return torch.where(a * b > 0, torch.minimum(a.abs(), b.abs()), 0)

    def step(u: Any, f: Any) -> Any:
        """An iteration of plain `tv`, with a λ for each picture."""
        padded = torch.nn.functional.pad(u, (1, 1, 1, 1), mode="replicate")
        dx, dy = padded.diff(dim=2), padded.diff(dim=1)
        across = dx[:, 1:-1] * torch.rsqrt(
            dx[:, 1:-1] ** 2 + minmod(dy[:, 1:, :-1], dy[:, :-1, :-1]) ** 2 + 36
        )
        down = dy[..., 1:-1] * torch.rsqrt(
            dy[..., 1:-1] ** 2 + minmod(dx[:, :-1, 1:], dx[:, :-1, :-1]) ** 2 + 36
        )
        k = across.diff(dim=2) + down.diff(dim=1)
        pull = (k * u * (u - f) / (u + f)).mean((1, 2), keepdim=True).clamp(0, 5)
        return (u + 1.5 * (k + pull * ((f / u) ** 2 - 1))).clamp_min(1)

    def theirs() -> None:
        f = batch.float() + 1
        u = f.clone()
        for _ in range(ITERATIONS):
            u = compiled(u, f)
        (u - 0.5).clamp(0, 255).byte()
        torch.cuda.synchronize()

    batch = torch.from_numpy(np.stack([picture[n % 200 :, n:][:256, :256] for n in range(256)])).cuda()
    compiled, ours = torch.compile(step, dynamic=False), partial(despeckle.denoise_batch, batch)
    times = by_turns(
        {
            "compiled PyTorch": theirs,
            "tv:sigma=2, full": partial(ours, chain="tv:sigma=2", region="full"),
            "tv, full": partial(ours, chain="tv", region="full"),
            "standard, full": partial(ours, region="full"),
            "standard, auto": ours,
        },
        0.1,
    )
    print(f"256 pictures of 256x256 on {torch.cuda.get_device_name()}")
    for name, spent in times.items():
        print(f"{name}: {spent:.0f} µs, {times['compiled PyTorch'] / spent:.2f} times PyTorch's speed")


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("device", choices=["cpu", "cuda"])
    cli.add_argument("--binary", type=Path, default=RELEASE)
    args = cli.parse_args()
    picture = simulated(args.binary, "640x480")
    overhead(picture, args.device)
    (on_cpu if args.device == "cpu" else on_gpu)(picture)


if __name__ == "__main__":
    main()
