"""Fit the weights of the `speckle` stage to simulated scans. crates/engine/src/stages/speckle/reference.rs defines it."""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..network import Layers, Network, enlarge
from ..optimiser import Optimiser
from ..screen import pictures, tissue
from . import scanners, scenes

LAYERS: Layers = [
    (0, 6, 8), (1, 8, 24), (1, 24, 24), (2, 24, 32), (2, 32, 32), (3, 32, 48), (3, 48, 48), (3, 48, 32),
    (2, 32, 32), (2, 32, 24), (1, 24, 16), (1, 16, 8), (0, 8, 8), (0, 8, 4),
]  # fmt: skip
# These mirror crates/engine/src/ops/local_noise/mod.rs and crates/engine/src/stages/speckle/network.rs.
BLOCK = 8
BRIGHT = 5.0
BATCH = 80
RATE = 0.004
# The extra weight of an error that would be seen as a spot or a pit in even tissue.
SPOTS = 2.0


def statistics(grey: Tensor, inside: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
    """For each block: the mean level of its wide surroundings, and the noise's deviation near it."""

    def around(values: Tensor, reach: int) -> Tensor:
        tent = reach + 1 - torch.arange(-reach, reach + 1, device=grey.device).abs().float()
        sums = functional.avg_pool2d(values, BLOCK, divisor_override=1)
        return functional.conv2d(sums, tent.outer(tent)[None, None], padding=reach)

    padded = functional.pad(grey * inside, (1, 2, 1, 2))
    a, b, c, d = padded[..., :-3, :-3], padded[..., :-3, 3:], padded[..., 3:, :-3], padded[..., 3:, 3:]
    lit = (a.minimum(b).minimum(c.minimum(d)) / 4).clamp(max=1)
    rough = (0.625 * (a - b - c + d).abs()).minimum(4.5 * spread)
    local = (around(lit * rough, 1) + 16 * spread) / (around(lit, 1) + 16)
    level = around(grey * inside, 4) / around(inside, 4).clamp(min=1)
    return level, local.clamp(0.35 * spread, 2.5 * spread)


def features(grey: Tensor, inside: Tensor, spread: Tensor) -> Tensor:
    """For each cell: how far its samples stand above the surroundings, its brightness, and its noise."""
    level, local = (enlarge(part, BLOCK // 2) for part in statistics(grey, inside, spread))
    grey, inside = functional.pixel_unshuffle(grey, 2), functional.pixel_unshuffle(inside, 2)
    light = (inside * (0.5 + (grey / spread).clamp(max=BRIGHT) / 2.5)).mean(1, True)
    above = inside * ((grey - level) / spread).clamp(-64, 64)
    return torch.cat([above, light, inside.mean(1, True) * local / spread], 1)


def load_sources(folder: Path) -> Tensor:
    """Real tissue and photographs, about as often as each other."""
    tissue.load_real(folder)
    pictures.load_gathered(folder)
    photographs = [rgb.mean(2, np.float32) for rgb in pictures.GATHERED["photographs"]]
    # The blur takes away most of a scan's own speckle, and leaves its fibres and layers.
    scans = [cv2.GaussianBlur(crop, (0, 0), 1.2) for crop in tissue.REAL]
    chosen = photographs + len(photographs) // len(scans) * scans
    side = (scenes.SOURCE_SIDE,) * 2
    sources = torch.tensor(
        np.array([cv2.resize(grey, side, interpolation=cv2.INTER_AREA) for grey in chosen])
    )
    return (sources - sources.mean((1, 2), True)) / sources.std((1, 2), keepdim=True)


def dataset(count: int, sources: Tensor) -> tuple[Tensor, Tensor]:
    """The network's input; and the correction that it should give, the region, and where all is even."""
    inputs, targets = [], []
    for _ in range(count // 1000):
        shown, spread = scanners.examples(scenes.scenes(1000, sources))
        grey, mean, inside = shown.split(1, 1)
        inputs.append(features(grey, inside, spread).half())
        padded = functional.pad(mean, (3, 3, 3, 3), "replicate")
        detail = functional.max_pool2d((mean - functional.avg_pool2d(padded, 7, 1)).abs(), 7, 1, 3)
        # The way back to the pixels blurs, most of all across, so the target is sharpened to match.
        across, down = padded.diff(n=2, dim=3)[..., 3:-3, 2:-2], padded.diff(n=2, dim=2)[..., 2:-2, 3:-3]
        wanted = (mean - 0.11 * across - 0.04 * down - grey) / spread
        targets.append(torch.cat([wanted, inside, detail < 0.08 * spread], 1).half())
    return torch.cat(inputs), torch.cat(targets)


def loss(network: Network, data: tuple[Tensor, Tensor]) -> Tensor:
    chosen = torch.randint(len(data[0]), (BATCH,))
    cells = data[0][chosen].contiguous(memory_format=torch.channels_last)
    wanted, inside, even = data[1][chosen].float().split(1, 1)
    with torch.autocast(cells.device.type, torch.bfloat16, cache_enabled=False):
        error = (network(cells).float() - wanted) * inside
    # Errors that alternate are small, but the eye finds them.
    ripple = sum(error.diff(dim=dim).square().sum((1, 2, 3)) for dim in (2, 3))
    squares = error.square() + SPOTS * even * (error.abs() - 0.3).relu().square()
    # A mean of logarithms, like a mean PSNR. The floor keeps empty scenes from taking over.
    return ((squares.sum((1, 2, 3)) + 0.3 * ripple) / (inside.sum((1, 2, 3)) + 1) + 0.025).log().mean()


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("pictures", type=Path, help="the folder of pictures that the screens are drawn from")
    cli.add_argument("output", type=Path, help="the folder for speckle.safetensors")
    cli.add_argument("--scenes", type=int, default=60_000)
    cli.add_argument("--seconds", type=float, default=290)
    args = cli.parse_args()
    torch.set_default_device("cuda")
    torch.manual_seed(2026)
    torch.backends.cudnn.benchmark = True
    data, network = dataset(args.scenes, load_sources(args.pictures)), Network(LAYERS, gain=1)
    optimiser = Optimiser(network, lambda: loss(network, data), RATE)
    start, steps = time.monotonic(), 0
    while (progress := (time.monotonic() - start) / args.seconds) < 1:
        for _ in range(20):
            optimiser.advance(progress)
        optimiser.stream.synchronize()
        if (steps := steps + 20) % 10_000 == 0:
            print(f"{progress:.0%}: {steps} steps, loss {optimiser.loss.item():.4f}", flush=True)
    network.save(args.output / "speckle.safetensors")


if __name__ == "__main__":
    main()
