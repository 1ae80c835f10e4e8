"""Writing, in outline fonts, in bitmap fonts made from them, and in seven segments."""

import string
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .canvas import Canvas
from .dice import Array

FONT_PACKAGES = ["font_roboto", "font_source_sans_pro", "font_hanken_grotesk", "matplotlib"]
NO_LETTERS = ("Display", "STIXSiz", "STIXNonUni", "cm", "LastResort", "Thin", "ExtraLight", "Hairline")
ALPHABETS = [
    string.ascii_uppercase + " " * 5,
    string.digits * 2 + ".:/-%+cm  ",
    string.ascii_letters + string.digits * 2 + " " * 14 + "./:%=#<>()",
]
SEGMENTS: list[Any] = [
    np.s_[0, :5],
    np.s_[4, :5],
    np.s_[8, :5],
    np.s_[:5, 0],
    np.s_[4:, 0],
    np.s_[:5, 4],
    np.s_[4:, 4],
]


@cache
def fonts() -> list[list[Path]]:
    """By package. Slanted ones are few."""
    found = [sorted(Path(str(files(package))).rglob("*.[ot]tf")) for package in FONT_PACKAGES]
    return [
        [
            path
            for index, path in enumerate(paths)
            if not any(word in path.name for word in NO_LETTERS)
            and (index % 4 == 0 or not ("It" in path.name or "Oblique" in path.name))
        ]
        for paths in found
    ]


@cache
def load_font(path: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@cache
def glyph(path: Path, size: int, smooth: bool, letter: str) -> Array:
    font = load_font(path, size)
    picture = Image.new("L", (max(1, round(font.getlength(letter))), int(1.25 * size) + 1))
    pen = ImageDraw.Draw(picture)
    pen.fontmode = "L" if smooth else "1"
    pen.text((0, size), letter, 255, font, "ls")
    return np.array(picture)


class Typeface:
    """One font at one size, in pixels."""

    def __init__(self, canvas: Canvas, size: float) -> None:
        self.canvas, dice = canvas, canvas.dice
        self.path, self.in_segments = dice.pick(dice.pick(fonts())), dice.chance(0.06)
        self.zoom = max(1, int(size / 9)) if self.in_segments or dice.chance(0.1) else 1
        self.size = int(size / self.zoom) if size < 24 * self.zoom else int(size / self.zoom) // 4 * 4
        self.smooth = self.zoom == 1 and (canvas.smooth or dice.chance(0.4))
        self.stretch = dice.between(0.7, 1.3) if self.smooth and dice.chance(0.3) else 1
        self.line_height = max(size, 9) * dice.between(1.1, 1.6)

    def letter(self, alphabet: str) -> Array:
        dice = self.canvas.dice
        if not self.in_segments:
            return glyph(self.path, self.size, self.smooth, dice.pick(alphabet))
        cover = np.zeros((9, 7), np.uint8)
        for segment in SEGMENTS:
            if dice.chance(0.7):
                cover[segment] = 255
        return cover

    def write(self, x: float, y: float, length: int, paint: Array, lines: int = 1) -> None:
        """Lines of up to `length` letters."""
        dice = self.canvas.dice
        for line in range(lines):
            alphabet = dice.pick(ALPHABETS)
            cover = np.hstack([self.letter(alphabet) for _ in range(dice.count(length // 3 + 1, length))])
            size = (max(1, int(cover.shape[1] * self.zoom * self.stretch)), cover.shape[0] * self.zoom)
            cover = cv2.resize(cover, size, interpolation=cv2.INTER_AREA)
            self.canvas.stamp(x, y + line * self.line_height, cover, paint)
