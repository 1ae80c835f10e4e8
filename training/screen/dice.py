"""The random choices and noise that every part of a generated screen is made of."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

import cv2
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
T = TypeVar("T")
BANK = 3000


@cache
def noise_bank() -> Array:
    """Cutting noise from this is many times quicker than drawing it."""
    return np.random.default_rng(0).standard_normal((BANK, BANK), np.float32)


def blur(picture: Array, across: float, down: float | None = None) -> Array:
    return cv2.GaussianBlur(picture, (0, 0), across, sigmaY=down or across)


def to_bytes(levels: Array) -> Array:
    return np.asarray(np.clip(levels, 0, 255) + 0.5, np.uint8)


class Dice:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.random.random()

    def scale(self, low: float, high: float) -> float:
        """Uniform in its logarithm."""
        return math.exp(self.between(math.log(low), math.log(high)))

    def count(self, low: int, high: int) -> int:
        """Both ends included."""
        return int(self.between(low, high + 1))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.count(0, len(choices) - 1)]

    def sign(self) -> int:
        return self.pick([-1, 1])

    def noise(self, width: int, height: int) -> Array:
        """White, with unit variance. Do not write to it."""
        x, y = self.count(0, BANK - width), self.count(0, BANK - height)
        return noise_bank()[y : y + height, x : x + width]

    def clouds(self, width: int, height: int, across: float, down: float) -> Array:
        """Smooth noise with features of about this many pixels."""
        small = self.noise(int(width / across) + 2, int(height / down) + 2)
        return cv2.resize(small, (width, height), interpolation=cv2.INTER_CUBIC)

    def colour(self) -> Array:
        return self.random.uniform(0, 255, 3).astype(np.float32)

    def paint(self) -> Array:
        """What scanners write in: mostly white or grey, and otherwise a bright colour."""
        if self.chance(0.58):
            return np.full(3, 255 if self.chance(0.4) else self.between(130, 255), np.float32)
        usual = [(255, 255, 0), (0, 255, 0), (0, 255, 255), (255, 170, 40), (120, 180, 255), (220, 220, 130)]
        hue = np.array(self.pick(usual), np.float32) if self.chance(0.7) else self.colour() + 1
        pale = self.between(0, 0.75) if self.chance(0.5) else 0
        return np.asarray((hue / hue.max() * (1 - pale) + pale) * self.between(160, 255), np.float32)

    def shade(self) -> Array:
        """A panel's colour."""
        level = self.between(12, 110) if self.chance(0.8) else self.between(110, 250)
        blue = np.array([self.between(0.1, 0.9), self.between(0.5, 1), 1.3])
        hue = self.pick([np.ones(3), np.ones(3), blue, 0.5 + self.colour() / 400])
        return np.asarray(np.clip(level * hue, 0, 255), np.float32)
