"""Seeded B-mode speckle, with its exact ground truth."""

import itertools
from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy import ndimage, special

from . import Array, to_bytes


def phantom(side: int = 256) -> Array:
    """Echogenicity in dB below white: tissue, two layers, a vessel, cysts, lesions and points."""
    y, x = np.mgrid[:side, :side] / side
    db: Array = -25 - 4 * y
    db[np.abs(y - 0.10 - 0.02 * np.sin(9 * x)) < 0.012] = -11
    db[np.abs(y - 0.17 - 0.03 * np.sin(5 * x + 1)) < 0.006] = -14
    vessel = np.abs(y - 0.90 + 0.10 * x)
    db[vessel < 0.055], db[vessel < 0.04] = -13, -46
    for cx, cy, radius, step in [
        (0.22, 0.38, 0.11, -20),
        (0.52, 0.38, 0.09, -6),
        (0.80, 0.38, 0.09, 9),
        (0.15, 0.65, 0.05, -20),
        (0.33, 0.65, 0.025, -20),
        (0.50, 0.65, 0.05, 6),
    ]:
        db[np.hypot(x - cx, y - cy) < radius] += step
    for cx in (0.68, 0.78, 0.88):
        db[np.hypot(x - cx, y - 0.65) < 0.008] = -4
    return db


def compress(power: Array, range_db: float) -> Array:
    """Log compression: a power of 1 is white, and range_db below it is black."""
    return np.asarray(255 * (1 + 10 * np.log10(np.maximum(power, 1e-30)) / range_db))


def expected_grey(mean_power: Array, range_db: float) -> Array:
    """The exact mean of clip(compress(P), 0, 255), where P is exponential with this mean."""
    black = 10 ** (-range_db / 10)
    return np.asarray(
        255 / -np.log(black) * (special.exp1(black / mean_power) - special.exp1(1 / mean_power))
    )


def bmode(
    db: Array, psf: tuple[float, float], range_db: float, seed: int, rho: float = 0.9, speed: float = 1.0
) -> Iterator[tuple[Array, Array]]:
    """An endless clip of 8-bit frames, each with its truth.

    psf    the axial and lateral standard deviations of the Gaussian point spread function, in pixels
    rho    the scatterers' correlation from frame to frame; 1 freezes the speckle
    speed  the peak lateral motion in pixels a frame; the speckle moves with the tissue
    """
    rng = np.random.default_rng(seed)
    pad = 16
    power = np.pad(10 ** (db / 10), pad, mode="reflect")
    ky, kx = (np.exp(-0.5 * (np.arange(-pad, pad + 1) / s) ** 2) for s in psf)
    ky, kx = ky / np.linalg.norm(ky), kx / np.linalg.norm(kx)

    def blur(image: Array, along_y: Array, along_x: Array) -> Array:
        return np.asarray(ndimage.convolve1d(ndimage.convolve1d(image, along_y, axis=0), along_x, axis=1))

    def draw() -> Array:
        return np.asarray((rng.normal(size=power.shape) + 1j * rng.normal(size=power.shape)) / np.sqrt(2))

    truth = expected_grey(blur(power, ky**2, kx**2), range_db)
    y, x = np.indices(db.shape)
    scatterers = draw()
    for t in itertools.count():
        shift = speed * 24 / (2 * np.pi) * np.sin(2 * np.pi * t / 24)  # one beat in 24 frames
        at = [y + pad + 0.7 * shift * np.sin(np.pi * x / db.shape[1]), x + pad + shift]
        echo = ndimage.map_coordinates(blur(np.sqrt(power) * scatterers, ky, kx), at, mode="mirror")
        yield (
            to_bytes(compress(np.abs(echo) ** 2, range_db)),
            ndimage.map_coordinates(truth, at, mode="mirror"),
        )
        scatterers = rho * scatterers + np.sqrt(1 - rho**2) * draw()


def save(clip: Iterator[tuple[Array, Array]], frames: int) -> None:
    """Write 000.png and so on, and the last frame's truth.png."""
    for index, (frame, truth) in enumerate(itertools.islice(clip, frames)):
        Image.fromarray(frame).save(f"{index:03}.png")
        Image.fromarray(to_bytes(truth)).save("truth.png")
