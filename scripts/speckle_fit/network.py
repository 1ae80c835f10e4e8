"""The `speckle` stage's network, for training. src/stage/speckle/reference.rs defines it."""

import torch
from torch import Tensor
from torch.nn import functional

# The level that each 3x3 convolution works on, and its channels in and out. Mirrors `SHAPE` in
# src/stage/speckle/network.rs.
Layers = list[tuple[int, int, int]]
LAYERS: Layers = [
    (0, 5, 8), (1, 8, 16), (1, 16, 16), (2, 16, 24), (2, 24, 24), (3, 24, 32), (3, 32, 24),
    (2, 24, 24), (2, 24, 16), (1, 16, 16), (1, 16, 8), (0, 8, 8), (0, 8, 4),
]  # fmt: skip
BLOCK = 16
BRIGHT = 5.0


def initial(layers: Layers) -> tuple[Tensor, Tensor]:
    """Every layer's weights and biases, padded with zeros to one shape so that they train as one batch."""
    widest = max(max(layer[1:]) for layer in layers)
    weights = torch.zeros(len(layers), widest, 9 * widest)
    for index, (_, inputs, outputs) in enumerate(layers):
        weights[index, :outputs, : 9 * inputs] = torch.randn(outputs, 9 * inputs) / (9 * inputs) ** 0.5
    weights[-1] *= 0.1
    return weights.requires_grad_(), torch.zeros(len(layers), widest, requires_grad=True)


def enlarge(picture: Tensor, factor: int) -> Tensor:
    return functional.interpolate(picture, scale_factor=factor, mode="bilinear")


def features(grey: Tensor, inside: Tensor, spread: Tensor) -> Tensor:
    """For each cell of 2x2 samples: how far each stands above the surroundings, and the cell above black."""
    total, count = (
        enlarge(functional.avg_pool2d(part, 2 * BLOCK), BLOCK) for part in (grey * inside, inside)
    )
    grey, inside = functional.pixel_unshuffle(grey, 2), functional.pixel_unshuffle(inside, 2)
    light = (inside * (0.5 + (grey / spread).clamp(max=BRIGHT) / 2.5)).mean(1, True)
    return torch.cat([inside * (grey - total / count.clamp(min=1e-9)) / spread, light], 1)


def correction(layers: Layers, weights: Tensor, biases: Tensor, cells: Tensor) -> Tensor:
    """What to add to each sample, in spreads."""
    skips, level = [], 0
    for index, ((depth, inputs, outputs), weight, bias) in enumerate(
        zip(layers, weights, biases, strict=True)
    ):
        if depth > level:
            skips.append(cells)
            cells = functional.avg_pool2d(cells, 2)
        elif depth < level:
            cells = skips.pop() + enlarge(cells, 2)
        level = depth
        kernel = weight[:outputs, : 9 * inputs].reshape(outputs, inputs, 3, 3)
        cells = functional.conv2d(cells, kernel, bias[:outputs], padding=1)
        if index + 1 < len(layers):
            cells = cells.relu()
    return functional.pixel_shuffle(cells, 2)


def as_bytes(layers: Layers, weights: Tensor, biases: Tensor) -> bytes:
    """For each layer: its weights by input, row, column and output, and then its biases."""
    parts = []
    for (_, inputs, outputs), weight, bias in zip(layers, weights, biases, strict=True):
        parts += [weight[:outputs, : 9 * inputs].T.flatten(), bias[:outputs]]
    return bytes(torch.cat(parts).detach().cpu().numpy().astype("<f4").tobytes())
