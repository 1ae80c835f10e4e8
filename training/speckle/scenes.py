"""Random scenes as random scanners would show them, each with its exact speckle-free mean.

Everything is drawn at twice the resolution of the `speckle` stage's grid, and then brought down to it.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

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


def tissue(count: int) -> Tensor:
    """Echogenicity in dB below white."""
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
    busy, layered = log_uniform(count, 0.04, 1.0), fibres()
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
    return db.clamp(-65, 0)


def scan(db: Tensor) -> tuple[Tensor, Tensor]:
    """Speckled grey levels, and their mean. Half the scanners show raw speckle, and half tame it."""
    count = len(db)
    tame = chance(count, 0.45)
    tilt = torch.where(tame & chance(count, 0.5), uniform(count, -0.8, 0.8), 0)
    down, across = frequencies(tilt)
    fine = torch.where(chance(count, 0.08), uniform(count, 0.35, 0.7), 1)
    axial, lateral = (2 * fine * log_uniform(count, 0.68, 1.6) for _ in range(2))
    reach = (down * axial) ** 2 + (across * lateral) ** 2
    beam = (-0.5 * reach).exp()
    beam = beam / beam.square().mean((1, 2), True).sqrt()
    power = 10 ** (db / 10)
    mean_power = convolve(power, torch.fft.fft2(torch.fft.ifft2(beam).real.square())).real

    span = torch.where(tame, uniform(count, 45, 110), uniform(count, 46, 64))
    gamma, gain = (
        torch.where(tame, log_uniform(count, 0.9, 2.6), 1),
        torch.where(tame, uniform(count, 120, 290), 255),
    )

    def grey(echo: Tensor) -> Tensor:
        return (gain * (1 + 10 * echo.clamp(min=1e-12).log10() / span).clamp(min=0) ** gamma).clamp(max=255)

    looks = torch.where(tame, torch.randint(1, 5, (count, 1, 1)), 1)
    speckled = torch.zeros_like(db)
    for look in range(4):
        echo = convolve(power.sqrt() * torch.randn(db.shape, dtype=torch.cfloat), beam)
        speckled += grey(echo.abs().square()) * (look < looks) / looks
    # Power is exponential: sum its density over a ladder of logarithms.
    ladder = torch.linspace(-9, 2.5, 47)
    shares = (ladder - ladder.exp()).softmax(0)
    mean = torch.zeros_like(db)
    for rung, share in zip(ladder.exp(), shares, strict=True):
        mean += share * grey(mean_power * rung)
    blur = (-0.5 * reach * torch.where(tame, uniform(count, 0, 0.6), 0) ** 2).exp()
    return convolve(speckled, blur).real, convolve(mean, blur).real


def region(count: int) -> Tensor:
    """A scan area's edge crosses some pictures, and overlays make holes in them."""
    inside, cut = torch.ones(count, SIDE, SIDE, dtype=torch.bool), chance(count, 0.3)
    for _ in range(5):
        across, along = around(count, uniform(count, 0, 2 * math.pi))
        hole = (across.abs() < log_uniform(count, 1, 20)) & (along.abs() < log_uniform(count, 4, 150))
        inside &= ~(cut & torch.where(chance(count, 0.25), across > 60, hole))
    return inside


def examples(count: int) -> tuple[Tensor, Tensor]:
    """Speckled grey, its mean and the region, as three channels on the grid; and the noise's spread."""
    speckled, mean = scan(tissue(count))
    pictures = torch.stack([speckled.round(), mean], 1)
    # Where the grid is as fine as the pixels, nothing is averaged.
    rows = torch.where(
        chance(count, 0.5)[..., None], pictures[:, :, ::2], pictures.unflatten(2, (-1, 2)).mean(3)
    )
    pictures = torch.where(chance(count, 0.15)[..., None], rows[..., ::2], rows.unflatten(3, (-1, 2)).mean(4))
    inside = functional.max_pool2d(region(count)[:, None].float(), 2)

    # As src/scene/noise.rs measures it, give or take.
    corners = torch.stack([speckled[:, y : y + 240 : 3, x : x + 240 : 3] for y in (0, 6) for x in (0, 6)])
    mixed = (corners[0] - corners[1] - corners[2] + corners[3]).abs()
    mixed[(corners.amin(0) <= 4) | (corners.amax(0) >= 250)] = math.nan
    spread = (mixed.flatten(1).nanmedian(1).values / 1.349).nan_to_num(1).clamp(min=1)
    return torch.cat([pictures, inside], 1), spread[:, None, None, None] * (
        0.15 * torch.randn(count, 1, 1, 1)
    ).exp()
