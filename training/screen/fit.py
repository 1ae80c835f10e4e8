"""Fit the networks for the scan area and for marks, side by side, to generated screens."""

import argparse
import time
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from ..network import Layers, Network
from ..optimiser import Optimiser
from . import pictures, tissue
from .examples import PATCHES
from .supply import Supply

# On its last level, each cell sees the whole screen.
AREA: Layers = [
    (0, 8, 16), (1, 16, 24), (1, 24, 24), (2, 24, 40), (2, 40, 40), (3, 40, 56), (3, 56, 56), (4, 56, 64),
    (4, 64, 64), (5, 64, 64), (5, 64, 64), (5, 64, 64), (4, 64, 64), (4, 64, 56), (3, 56, 56), (3, 56, 40),
    (2, 40, 40), (2, 40, 24), (1, 24, 16), (0, 16, 8), (0, 8, 8),
]  # fmt: skip
MARKS: Layers = [
    (0, 5, 16), (1, 16, 24), (1, 24, 24), (2, 24, 32), (2, 32, 32), (2, 32, 24), (1, 24, 16), (0, 16, 8),
    (0, 8, 4),
]  # fmt: skip
AREA_BATCH, MARKS_BATCH = 64, 256
RATE = 0.01
# A mark that is filtered counts this many times as much as tissue that is not.
MISS = 1.5
# A pixel of a hole in the area, such as a dialog, counts for this many more.
HOLE = 2


def area_cells(thumbnail: Tensor) -> Tensor:
    """The last channel tells the frame from the zeros beyond it."""
    return functional.pad(thumbnail / 64 - 1, (0, 1), value=1).permute(0, 3, 1, 2)


def marks_cells(luma: Tensor, colour: Tensor) -> Tensor:
    parts = functional.pixel_unshuffle(luma / 64 - 1, 2), functional.avg_pool2d(colour.clamp(max=32) / 16, 2)
    return torch.cat(parts, 1).contiguous(memory_format=torch.channels_last)


def run(network: Network, cells: Tensor) -> Tensor:
    with torch.autocast(cells.device.type, torch.bfloat16, cache_enabled=False):
        return network(cells).float()


def half_mirrored(batch: Tensor) -> Tensor:
    """Its third dimension runs across."""
    first, second = batch.chunk(2)
    return torch.cat([first, second.flip(2)])


def holes(area: Tensor) -> Tensor:
    """What is outside the area, but has it close by on both sides."""
    coarse = functional.avg_pool2d(area[:, None], 8)
    closed = -functional.max_pool2d(-functional.max_pool2d(coarse, 9, 1, 4), 9, 1, 4)
    return functional.interpolate(closed - coarse, scale_factor=8)[:, 0] * (1 - area)


def area_loss(network: Network, supply: Supply) -> Tensor:
    chosen = supply.choose(AREA_BATCH)
    thumbnail, area, is_picture = (part[chosen] for part in supply.parts[:3])
    thumbnail, area, is_picture = half_mirrored(thumbnail), half_mirrored(area) / 255, is_picture.float()
    # A mirrored cell has its left and right means swapped.
    means = thumbnail[AREA_BATCH // 2 :, ..., :4].unflatten(3, (2, 2))
    means.copy_(means.flip(4))
    gain = 0.85 + 0.22 * torch.rand_like(is_picture)[:, None, None, None]
    inside, picture = run(network, area_cells(thumbnail * gain)).unbind(1)
    # Few pixels are near an edge or in the gap between two panes, so they count for more.
    near = functional.avg_pool2d(area, 7, 1, 3, count_include_pad=False)
    counts = 1 + 12 * near * (1 - near) + HOLE * holes(area)
    outline = functional.binary_cross_entropy_with_logits(inside, area, counts, reduction="none").mean((1, 2))
    # A small scan matters as much as a large one.
    weight = (1 - is_picture) * (area.mean((1, 2)) + 0.1).rsqrt()
    kind = functional.binary_cross_entropy_with_logits(picture.mean((1, 2)), 0.002 + 0.996 * is_picture)
    return (outline * weight).mean() + 0.4 * kind


def marks_loss(network: Network, supply: Supply) -> Tensor:
    patches = half_mirrored(supply.parts[3].flatten(0, 1)[supply.choose(MARKS_BATCH, PATCHES)])
    luma, colour, marked, weight = patches.permute(0, 3, 1, 2).float().split(1, 1)
    gain = 0.85 + 0.3 * torch.rand_like(luma[:, :, :1, :1])
    logits = run(network, marks_cells((luma * gain).clamp(max=255), colour))
    return functional.binary_cross_entropy_with_logits(
        logits, marked, weight / 255 * (1 + (MISS - 1) * marked)
    )


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("pictures", type=Path, help="the folder with the pictures of tissue.tsv and gather.py")
    cli.add_argument("output", type=Path, help="the folder for area.safetensors and marks.safetensors")
    cli.add_argument("--seconds", type=float, default=550)
    cli.add_argument("--held", type=int, default=100_000, help="examples in the GPU's memory, at 520 kB each")
    cli.add_argument("--start", type=Path, help="go on from the weights in this folder, with other screens")
    cli.add_argument("--area-only", action="store_true", help="neither fit nor write marks.safetensors")
    args = cli.parse_args()
    tissue.load_real(args.pictures)
    pictures.load_gathered(args.pictures)
    # Each kind of pass has screens of its own.
    first_chunk = 10**6 * (bool(args.start) + 2 * args.area_only)
    supply = Supply(args.held, "cuda", first_chunk, with_marks=not args.area_only)
    torch.manual_seed(2026)
    torch.backends.cudnn.benchmark = True
    with torch.device("cuda"):
        area, marks = Network(AREA, gain=1.3), Network(MARKS, gain=1.3)
    if args.start:
        area.load(args.start / "area.safetensors")
        marks.load(args.start / "marks.safetensors")
    rate = RATE / 4 if args.start else RATE
    supply.collect(at_least=3000 if args.start else 500)
    optimisers = [Optimiser(area, lambda: area_loss(area, supply), rate)]
    supply.collect()
    if not args.area_only:
        optimisers.append(Optimiser(marks, lambda: marks_loss(marks, supply), rate))
    start, steps = time.monotonic(), 0
    while (progress := (time.monotonic() - start) / args.seconds) < 1:
        for optimiser in optimisers * 4:
            optimiser.advance(progress)
        supply.collect()
        torch.cuda.synchronize()
        if (steps := steps + 4) % 2000 == 0:
            losses = ", ".join(f"{optimiser.loss.item():.4f}" for optimiser in optimisers)
            print(f"{progress:.0%}: {steps} steps, {supply.drawn} screens, losses {losses}", flush=True)
    supply.pool.terminate()
    area.save(args.output / "area.safetensors")
    if not args.area_only:
        marks.save(args.output / "marks.safetensors")


if __name__ == "__main__":
    main()
