"""Random numbers and random fields, for a batch of pictures at once."""

import math

import torch
from torch import Tensor

# Pictures are drawn at twice the resolution of the `speckle` stage's grid.
SIDE = 256


def uniform(count: int, low: float, high: float) -> Tensor:
    """One number for each picture."""
    return low + (high - low) * torch.rand(count, 1, 1)


def log_uniform(count: int, low: float, high: float) -> Tensor:
    return uniform(count, math.log(low), math.log(high)).exp()


def chance(count: int, probability: float) -> Tensor:
    return torch.rand(count, 1, 1) < probability


def turned(y: Tensor, x: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    return y * angle.cos() - x * angle.sin(), x * angle.cos() + y * angle.sin()


def around(count: int, angle: Tensor) -> tuple[Tensor, Tensor]:
    """Coordinates across and along `angle`, from a random centre."""
    at = torch.arange(SIDE).float()
    return turned(at[:, None] - uniform(count, 0, SIDE), at - uniform(count, 0, SIDE), angle)


def frequencies(angle: Tensor) -> tuple[Tensor, Tensor]:
    cycles = 2 * math.pi * torch.fft.fftfreq(SIDE)
    return turned(cycles[:, None], cycles, angle)


def convolve(picture: Tensor, spectrum: Tensor) -> Tensor:
    return torch.fft.ifft2(torch.fft.fft2(picture) * spectrum)


def clouds(count: int, angle: Tensor, stretch: Tensor, slope: float, finest: float) -> Tensor:
    """A random field of unit variance whose spectrum falls by `slope`."""
    across, along = frequencies(angle)
    radius = (across**2 + (along * stretch) ** 2).sqrt()
    spectrum = (radius + 0.025) ** -slope * (-0.5 * (radius * finest) ** 2).exp()
    field = convolve(torch.randn(count, SIDE, SIDE), spectrum).real
    return (field - field.mean((1, 2), True)) / field.std((1, 2), keepdim=True)
