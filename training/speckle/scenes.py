"""Random scenes, as echogenicity in dB below white."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from .fields import SIDE, around, chance, clouds, log_uniform, uniform

# The side of the real pictures that scenes are cut from.
SOURCE_SIDE = 384


def drawn(count: int) -> Tensor:
    """Cysts, lesions, layers, fibres and points."""
    # Most anatomy lies across the beam, since that is what echoes.
    lie = torch.where(chance(count, 0.75), 0.25 * torch.randn(count, 1, 1), uniform(count, 0, math.pi))
    one = torch.ones(count, 1, 1)
    bend, wobble = clouds(count, lie, one, 2, 35), clouds(count, lie, one, 2, 6)
    db = uniform(count, -35, -17) + uniform(count, 0, 2.5) * clouds(count, lie, one, 2, 40)
    texture = clouds(count, lie, log_uniform(count, 1, 6), 1.4, 1.0) * uniform(count, 0.5, 5)
    textured = chance(count, 0.45)
    db = db + texture * textured * chance(count, 0.6)

    def fibres() -> Tensor:
        across = around(count, lie)[0] + uniform(count, 2, 14) * bend
        spacing, found = log_uniform(count, 12, 45), torch.zeros_like(db)
        width, gain = uniform(count, 0.8, 2.6), uniform(count, 3, 12)
        for line in range(-16, 17):
            offset = (across - spacing * (line + uniform(count, -0.3, 0.3))) / (
                width * uniform(count, 0.7, 1.4)
            )
            found = torch.maximum(found, (-0.5 * offset**4).exp() * gain * uniform(count, 0.5, 1.2))
        return found

    db = db + fibres() * chance(count, 0.22)
    busy, layered = log_uniform(count, 0.02, 1.0), fibres()
    for _ in range(60):
        angle = torch.where(chance(count, 0.5), lie, uniform(count, 0, math.pi))
        across, along = around(count, angle)
        radius, kind = log_uniform(count, 3, 90), uniform(count, 0, 1)
        across = across + uniform(count, 0, 0.12) * radius * wobble * chance(count, 0.4)
        length = radius * log_uniform(count, 0.6, 2.5)
        ellipse = (torch.hypot(across / radius, along / length) - 1) * radius
        box = torch.maximum(across.abs() - radius * uniform(count, 0.2, 1), along.abs() - length)
        ring = ellipse.abs() - log_uniform(count, 1, 5)
        band = (across + uniform(count, 0, 12) * bend).abs() - log_uniform(count, 1, 20)
        band = torch.maximum(band, along.abs() - log_uniform(count, 20, 600))
        distance = torch.where(
            kind < 0.55, ellipse, torch.where(kind < 0.7, box, torch.where(kind < 0.8, ring, band))
        )
        soft = torch.where(chance(count, 0.8), 0.3, log_uniform(count, 0.5, 6))
        cover = torch.sigmoid(-distance / soft) * (torch.rand(count, 1, 1) < busy)
        fill = (
            uniform(count, -52, -6)
            + texture * textured * uniform(count, -1, 1)
            + layered * chance(count, 0.05)
        )
        fill = fill + across / (radius + 10) * uniform(count, -4, 4) * textured
        db = torch.lerp(db, torch.where(chance(count, 0.5), fill, db + 7 * torch.randn(count, 1, 1)), cover)
    dotted = chance(count, 0.4)
    for _ in range(8):
        down, across = around(count, 0 * one)
        point = torch.hypot(down * uniform(count, 0.45, 1.1), across) < uniform(count, 1.5, 4)
        db = torch.where(point & dotted & chance(count, 0.6), db + uniform(count, 13, 28), db)
    return db


def borrowed(count: int, sources: Tensor) -> Tensor:
    """Parts of real pictures. Each of `sources` has a mean of 0 and a deviation of 1."""
    angle = torch.where(chance(count, 0.7), 0.2 * torch.randn(count, 1, 1), uniform(count, 0, 2 * math.pi))
    down, across = around(count, angle)
    zoom = 2 / SOURCE_SIDE * log_uniform(count, 0.5, 1.6)
    places = torch.stack([across * zoom * log_uniform(count, 0.8, 2), down * zoom], 3)
    chosen = sources[torch.randint(len(sources), (count,))]
    cut = functional.grid_sample(chosen[:, None], places, "bicubic", "reflection", align_corners=False)[:, 0]
    return uniform(count, -34, -20) + cut * log_uniform(count, 3, 13)


def scenes(count: int, sources: Tensor) -> Tensor:
    db = torch.where(chance(count, 0.27), borrowed(count, sources), drawn(count))
    db = torch.where(chance(count, 0.06), uniform(count, -30, -14), db)
    depth = torch.linspace(-0.5, 0.5, SIDE)[:, None]
    return (db - depth * uniform(count, -8, 28) * chance(count, 0.35)).clamp(-65, 0)
