"""Scenes as random scanners would show them, each with its exact speckle-free mean."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from .fields import SIDE, around, chance, convolve, frequencies, log_uniform, uniform


def scan(db: Tensor, tame: Tensor) -> Tensor:
    """Speckled grey levels and their mean. A scanner that is `tame` compounds, smooths and bends its map."""
    count = len(db)
    tilt = torch.where(tame & chance(count, 0.3), uniform(count, -0.8, 0.8), 0)
    fine = torch.where(chance(count, 0.08), uniform(count, 0.35, 0.7), 1)
    axial, lateral = (2 * fine * log_uniform(count, 0.7, widest) for widest in (1.65, 1.8))
    span = torch.where(tame, uniform(count, 45, 110), uniform(count, 46, 64))
    gamma = torch.where(tame, log_uniform(count, 0.9, 3.2), 1)
    gain = torch.where(tame, uniform(count, 150, 320), 255)
    looks = torch.where(tame, log_uniform(count, 1, 7).floor(), 1)
    steering = uniform(count, 0, 0.3) * chance(count, 0.4)

    def reach(angle: Tensor) -> Tensor:
        down, across = frequencies(angle)
        return (down * axial) ** 2 + (across * lateral) ** 2

    def beam(angle: Tensor) -> Tensor:
        spectrum = (-0.5 * reach(angle)).exp()
        return spectrum / spectrum.square().mean((1, 2), True).sqrt()

    def grey(echo: Tensor) -> Tensor:
        return (gain * (1 + 10 * echo.clamp(min=1e-12).log10() / span).clamp(min=0) ** gamma).clamp(max=255)

    power, speckled, mean = 10 ** (db / 10), torch.zeros_like(db), torch.zeros_like(db)
    for look, side in enumerate([0, 1, -1, 0.5, -0.5, 0]):
        scatterers = power.sqrt() * torch.randn(db.shape, dtype=torch.cfloat)
        speckled += (
            grey(convolve(scatterers, beam(tilt + side * steering)).abs().square()) * (look < looks) / looks
        )
    mean_power = convolve(power, torch.fft.fft2(torch.fft.ifft2(beam(tilt)).real.square())).real
    # Power is exponential: sum its density over a ladder of logarithms.
    ladder = torch.linspace(-9, 2.5, 47)
    for rung, share in zip(ladder.exp(), (ladder - ladder.exp()).softmax(0), strict=True):
        mean += share * grey(mean_power * rung)
    blur = (-0.5 * reach(tilt) * torch.where(tame, uniform(count, 0, 0.7), 0) ** 2).exp()
    return convolve(torch.stack([speckled, mean], 1), blur[:, None]).real


def fanned(pictures: Tensor, chosen: Tensor) -> Tensor:
    """Scan conversion: the beams spread from an apex, so the grain turns and widens with depth."""
    count, at = len(pictures), torch.linspace(-1, 1, SIDE)
    radius, side = log_uniform(count, 1.8, 6), uniform(count, -0.7, 0.7)
    down, across = at[:, None] + radius * side.cos(), at + radius * side.sin()
    beams = (torch.atan2(across, down) - side) * radius * uniform(count, 0.7, 1)
    places = torch.stack([beams, torch.hypot(down, across) - radius], 3)
    converted = functional.grid_sample(pictures, places, "bilinear", "reflection", align_corners=True)
    return torch.where(chosen[..., None], converted, pictures)


def with_reflectors(pictures: Tensor) -> Tensor:
    """Wires and calcifications echo like mirrors, and have no speckle of their own."""
    count, bright = len(pictures), torch.zeros_like(pictures[:, 0])
    rise = 0.25 * pictures[:, 0].sub(pictures[:, 1]).std((1, 2), keepdim=True) * chance(count, 0.25)
    for _ in range(5):
        down, across = around(count, torch.zeros(count, 1, 1))
        distance = torch.hypot(down / log_uniform(count, 0.9, 2.2), across) / log_uniform(count, 1.2, 3)
        bright += (-0.5 * distance**2).exp() * rise * log_uniform(count, 18, 50)
    return (pictures + bright[:, None]).clamp(max=255)


def compressed(grey: Tensor, chosen: Tensor) -> Tensor:
    """As JPEG and the video codecs do it: the cosine transform of each block, in coarse steps."""
    at = torch.arange(8).float()
    cosines = (math.pi * at[:, None] * (at + 0.5) / 8).cos() * torch.where(at == 0, 0.125, 0.25).sqrt()[
        :, None
    ]
    blocks = grey.view(len(grey), SIDE // 8, 8, SIDE // 8, 8).transpose(2, 3)
    step = log_uniform(len(grey), 2, 14)[..., None, None] * (1 + 0.25 * (at[:, None] + at))
    kept = cosines.T @ ((cosines @ blocks @ cosines.T / step).round() * step) @ cosines
    return torch.where(chosen, kept.transpose(2, 3).reshape(grey.shape), grey).round().clamp(0, 255)


def region(count: int) -> Tensor:
    """A scan area's edge crosses some pictures, and overlays make holes in them."""
    inside, cut = torch.ones(count, SIDE, SIDE, dtype=torch.bool), chance(count, 0.3)
    for _ in range(5):
        across, along = around(count, uniform(count, 0, 2 * math.pi))
        hole = (across.abs() < log_uniform(count, 1, 20)) & (along.abs() < log_uniform(count, 4, 150))
        inside &= ~(cut & torch.where(chance(count, 0.25), across > 60, hole))
    return inside


def examples(db: Tensor) -> tuple[Tensor, Tensor]:
    """Speckled grey, its mean and the region, as three channels on the grid; and the noise's spread."""
    count = len(db)
    tame = chance(count, 0.5)
    speckled, mean = with_reflectors(fanned(scan(db, tame), tame & chance(count, 0.45))).unbind(1)
    speckled = compressed(speckled, tame & chance(count, 0.35))
    pictures = torch.stack([speckled, mean], 1)
    # Where the grid is as fine as the pixels, nothing is averaged.
    rows = torch.where(
        chance(count, 0.5)[..., None], pictures[:, :, ::2], pictures.unflatten(2, (-1, 2)).mean(3)
    )
    pictures = torch.where(chance(count, 0.15)[..., None], rows[..., ::2], rows.unflatten(3, (-1, 2)).mean(4))
    inside = functional.max_pool2d(region(count)[:, None].float(), 2)

    # As crates/engine/src/scene/noise.rs measures it, give or take.
    corners = torch.stack([speckled[:, y : y + 240 : 3, x : x + 240 : 3] for y in (0, 6) for x in (0, 6)])
    mixed = (corners[0] - corners[1] - corners[2] + corners[3]).abs()
    mixed[(corners.amin(0) <= 4) | (corners.amax(0) >= 250)] = math.nan
    spread = (mixed.flatten(1).nanmedian(1).values / 1.349).nan_to_num(1).clamp(min=1)
    # After `temporal` there is less noise than was measured.
    error = (0.12 * torch.randn(count, 1, 1)).exp() * torch.where(
        tame & chance(count, 0.25), uniform(count, 1, 2), 1
    )
    return torch.cat([pictures, inside], 1), spread[:, None, None, None] * error[..., None]
