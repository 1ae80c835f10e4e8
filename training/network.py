"""The U-Net that every set of weights is for. crates/engine/src/network/reference.rs defines it."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

# The level that each 3x3 convolution works on, and its channels in and out.
Layers = list[tuple[int, int, int]]


def enlarge(picture: Tensor, factor: int) -> Tensor:
    return functional.interpolate(picture, scale_factor=factor, mode="bilinear")


class Network:
    """The layers' weights are padded with zeros to one shape, so that they are updated as one batch."""

    def __init__(self, layers: Layers, gain: float) -> None:
        widest = max(max(layer[1:]) for layer in layers)
        weights = torch.zeros(len(layers), widest, 9 * widest)
        for index, (_, inputs, outputs) in enumerate(layers):
            spread = gain / (9 * inputs) ** 0.5
            weights[index, :outputs, : 9 * inputs] = spread * torch.randn(outputs, 9 * inputs)
        weights[-1] *= 0.1
        self.layers, self.weights = layers, weights.requires_grad_()
        self.biases = torch.zeros(len(layers), widest, requires_grad=True)

    def convolutions(self) -> list[tuple[int, Tensor, Tensor]]:
        """Each layer's level, kernel and bias."""
        return [
            (level, weight[:outputs, : 9 * inputs].reshape(outputs, inputs, 3, 3), bias[:outputs])
            for (level, inputs, outputs), weight, bias in zip(
                self.layers, self.weights, self.biases, strict=True
            )
        ]

    def __call__(self, cells: Tensor) -> Tensor:
        """Each four outputs of a cell become its 2x2 pixels in one channel."""
        skips, before = [], 0
        for index, (level, kernel, bias) in enumerate(self.convolutions()):
            if level > before:
                skips.append(cells)
                cells = functional.avg_pool2d(cells, 2)
            elif level < before:
                # Autocast would widen the enlargement to 32 bits, which doubles the time of a step.
                with torch.autocast(cells.device.type, enabled=False):
                    cells = skips.pop() + enlarge(cells, 2)
            cells, before = functional.conv2d(cells, kernel, bias, padding=1), level
            if index + 1 < len(self.layers):
                cells = cells.relu()
        return functional.pixel_shuffle(cells, 2)

    def load(self, path: Path) -> None:
        tensors = load_file(path)
        with torch.no_grad():
            for index, (_, inputs, outputs) in enumerate(self.layers):
                self.weights[index, :outputs, : 9 * inputs] = tensors[f"{index}.weight"].flatten(1)
                self.biases[index, :outputs] = tensors[f"{index}.bias"]

    def save(self, path: Path) -> None:
        tensors = {}
        for index, (_, kernel, bias) in enumerate(self.convolutions()):
            tensors[f"{index}.weight"] = kernel.detach().cpu().half().contiguous()
            tensors[f"{index}.bias"] = bias.detach().cpu().half()
        save_file(tensors, path, {"levels": ",".join(str(layer[0]) for layer in self.layers)})
