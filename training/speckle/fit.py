"""Fit the weights of the `speckle` stage to simulated scans. src/stage/speckle/reference.rs defines it."""

import argparse
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from ..network import Layers, Network, enlarge
from ..optimiser import Optimiser
from . import scenes

LAYERS: Layers = [
    (0, 5, 8), (1, 8, 16), (1, 16, 16), (2, 16, 24), (2, 24, 24), (3, 24, 32), (3, 32, 24),
    (2, 24, 24), (2, 24, 16), (1, 16, 16), (1, 16, 8), (0, 8, 8), (0, 8, 4),
]  # fmt: skip
BLOCK = 16
BRIGHT = 5.0
BATCH = 24
RATE = 0.004
# The extra weight of errors at points, thin lines and edges. Least squares alone would fade them.
SALIENCE = 1.5


def features(grey: Tensor, inside: Tensor, spread: Tensor) -> Tensor:
    """For each cell of 2x2 samples: how far each stands above the surroundings, and the cell above black."""
    total, count = (
        enlarge(functional.avg_pool2d(part, 2 * BLOCK), BLOCK) for part in (grey * inside, inside)
    )
    grey, inside = functional.pixel_unshuffle(grey, 2), functional.pixel_unshuffle(inside, 2)
    light = (inside * (0.5 + (grey / spread).clamp(max=BRIGHT) / 2.5)).mean(1, True)
    return torch.cat([inside * (grey - total / count.clamp(min=1e-9)) / spread, light], 1)


def dataset(count: int) -> tuple[Tensor, Tensor]:
    """The network's input; and the correction that it should give, with the region and the salience."""
    inputs, targets = [], []
    for _ in range(count // 500):
        pictures, spread = scenes.examples(500)
        grey, mean, inside = pictures.split(1, 1)
        inputs.append(features(grey, inside, spread).half())
        padded = functional.pad(mean, (3, 3, 3, 3), "replicate")
        salience = ((mean - functional.avg_pool2d(padded, 7, 1)) / spread).square().clamp(max=2)
        # The way back to the pixels blurs, most of all across, so the target is sharpened to match.
        across, down = padded.diff(n=2, dim=3)[..., 3:-3, 2:-2], padded.diff(n=2, dim=2)[..., 2:-2, 3:-3]
        wanted = (mean - 0.11 * across - 0.04 * down - grey) / spread
        targets.append(torch.cat([wanted, inside, salience], 1).half())
    return torch.cat(inputs), torch.cat(targets)


def loss(network: Network, data: tuple[Tensor, Tensor]) -> Tensor:
    chosen = torch.randint(len(data[0]), (BATCH,))
    cells, target = (part[chosen].float() for part in data)
    wanted, inside, salience = target.split(1, 1)
    error = (network(cells) - wanted) * inside
    # Errors that alternate are small, but the eye finds them.
    ripple = sum(error.diff(dim=dim).square().sum((1, 2, 3)) for dim in (2, 3))
    squares = (error.square() * (1 + SALIENCE * salience)).sum((1, 2, 3)) + 0.5 * ripple
    # A mean of logarithms, like a mean PSNR. The floor keeps empty scenes from taking over.
    return (squares / (inside.sum((1, 2, 3)) + 1) + 0.03).log().mean()


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("output", type=Path, help="the folder for speckle.safetensors")
    cli.add_argument("--scenes", type=int, default=50_000)
    cli.add_argument("--steps", type=int, default=95_000)
    args = cli.parse_args()
    torch.set_default_device("cuda")
    torch.manual_seed(2026)
    torch.backends.cudnn.benchmark = True
    data, network = dataset(args.scenes), Network(LAYERS, gain=1)
    optimiser = Optimiser(network, lambda: loss(network, data), RATE)
    for step in range(args.steps):
        optimiser.advance(step / args.steps)
        if step % 5000 == 4999:
            optimiser.stream.synchronize()
            print(f"step {step + 1}: loss {optimiser.loss.item():.4f}", flush=True)
    torch.cuda.synchronize()
    network.save(args.output / "speckle.safetensors")


if __name__ == "__main__":
    main()
