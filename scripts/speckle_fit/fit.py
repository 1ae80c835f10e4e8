"""Fit the weights of the `speckle` stage to simulated scans. Needs PyTorch and a GPU.

python scripts/speckle_fit/fit.py src/stage/speckle/weights.bin
"""

import argparse
from pathlib import Path

import network
import scenes
import torch
from torch import Tensor
from torch.nn import functional

BATCH = 24
RATE = 0.004
# The extra weight of errors at points, thin lines and edges. Least squares alone would fade them.
SALIENCE = 1.5


def dataset(count: int) -> tuple[Tensor, Tensor]:
    """The network's input; and the correction that it should give, with the region and the salience."""
    inputs, targets = [], []
    for _ in range(count // 500):
        pictures, spread = scenes.examples(500)
        grey, mean, inside = pictures.split(1, 1)
        inputs.append(network.features(grey, inside, spread).half())
        padded = functional.pad(mean, (3, 3, 3, 3), "replicate")
        salience = ((mean - functional.avg_pool2d(padded, 7, 1)) / spread).square().clamp(max=2)
        # The way back to the pixels blurs, most of all across, so the target is sharpened to match.
        across, down = padded.diff(n=2, dim=3)[..., 3:-3, 2:-2], padded.diff(n=2, dim=2)[..., 2:-2, 3:-3]
        wanted = (mean - 0.11 * across - 0.04 * down - grey) / spread
        targets.append(torch.cat([wanted, inside, salience], 1).half())
    return torch.cat(inputs), torch.cat(targets)


def orthogonal(update: Tensor) -> Tensor:
    """Brings each matrix's singular values near 1 (the Muon optimiser's Newton-Schulz steps)."""
    update = update / (update.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = update @ update.mT
        update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
    return update


class Fit:
    """One network in training. A step is captured as a CUDA graph, since its kernels are tiny."""

    def __init__(self, layers: network.Layers, data: tuple[Tensor, Tensor]) -> None:
        self.layers, self.data = layers, data
        self.weights, self.biases = network.initial(layers)
        self.momentum = torch.zeros_like(self.weights)
        self.rate, self.loss = torch.tensor(0.0), torch.tensor(0.0)
        self.adam = torch.optim.Adam([self.biases], lr=self.rate, capturable=True, fused=True)
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            for _ in range(3):
                self.step()
        with torch.cuda.graph(self.graph, stream=self.stream):
            self.step()

    def step(self) -> None:
        chosen = torch.randint(len(self.data[0]), (BATCH,))
        cells, target = (part[chosen].float() for part in self.data)
        wanted, inside, salience = target.split(1, 1)
        error = (network.correction(self.layers, self.weights, self.biases, cells) - wanted) * inside
        # Errors that alternate are small, but the eye finds them.
        ripple = sum(error.diff(dim=dim).square().sum((1, 2, 3)) for dim in (2, 3))
        squares = (error.square() * (1 + SALIENCE * salience)).sum((1, 2, 3)) + 0.5 * ripple
        # A mean of logarithms, like a mean PSNR. The floor keeps empty scenes from taking over.
        loss = (squares / (inside.sum((1, 2, 3)) + 1) + 0.03).log().mean()
        slope, self.biases.grad = torch.autograd.grad(loss, [self.weights, self.biases])
        self.adam.step()
        with torch.no_grad():
            self.momentum.lerp_(slope, 0.05)
            self.weights -= self.rate * (orthogonal(slope.lerp(self.momentum, 0.95)) + 0.01 * self.weights)
            self.loss.lerp_(loss, 0.002)

    def advance(self, progress: float, rate: float) -> None:
        with torch.cuda.stream(self.stream):
            self.rate.fill_(rate * min(50 * progress, 1 - progress))
            self.graph.replay()


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("output", type=Path)
    cli.add_argument("--scenes", type=int, default=50_000)
    cli.add_argument("--steps", type=int, default=95_000)
    args = cli.parse_args()
    torch.set_default_device("cuda")
    torch.manual_seed(2026)
    torch.backends.cudnn.benchmark = True
    fit = Fit(network.LAYERS, dataset(args.scenes))
    for step in range(args.steps):
        fit.advance(step / args.steps, RATE)
        if step % 5000 == 4999:
            fit.stream.synchronize()
            print(f"step {step + 1}: loss {fit.loss.item():.4f}", flush=True)
    torch.cuda.synchronize()
    args.output.write_bytes(network.as_bytes(fit.layers, fit.weights, fit.biases))


if __name__ == "__main__":
    main()
