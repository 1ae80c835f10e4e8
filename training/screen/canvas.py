"""A screen that is being drawn, with the truth about each of its pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from .dice import Array, Dice, to_bytes

# The channels of `Canvas.truth`: the scan area; how much of a pixel a mark covers; by how many levels
# it changed the pixel; and where a mark is not the only right answer, as on flow and solid furniture.
AREA, INK, CONTRAST, LENIENT = range(4)


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    def part(self, x: float, y: float, width: float, height: float) -> "Box":
        """In shares of this box."""
        left, top = self.point(x, y)
        return Box(left, top, width * self.width, height * self.height)

    def point(self, x: float, y: float) -> tuple[float, float]:
        return self.x + x * self.width, self.y + y * self.height


class Canvas:
    def __init__(self, dice: Dice, rgb: Array) -> None:
        self.dice, self.rgb = dice, rgb
        self.height, self.width = rgb.shape[:2]
        self.box = Box(0, 0, self.width, self.height)
        self.truth = np.zeros((self.height, self.width, 4), np.uint8)
        # The style that one scanner keeps to.
        self.smooth, self.outlined = dice.chance(0.6), dice.chance(0.25)

    def overlap(self, x: float, y: float, patch: Array) -> tuple[tuple[slice, slice], Array]:
        """Where a patch with its corner here lies on the canvas, and that part of it."""
        x, y, (height, width) = int(x), int(y), patch.shape[:2]
        left, top = min(max(x, 0), self.width), min(max(y, 0), self.height)
        right, bottom = max(left, min(x + width, self.width)), max(top, min(y + height, self.height))
        part = patch[max(top - y, 0) :, max(left - x, 0) :][: bottom - top, : right - left]
        return (slice(top, bottom), slice(left, right)), part

    def paste(self, x: float, y: float, rgb: Array, keeps_area: bool = False) -> None:
        """Something opaque that is no tissue."""
        place, rgb = self.overlap(x, y, rgb)
        self.rgb[place] = rgb if rgb.dtype == np.uint8 else to_bytes(rgb)
        self.truth[place].view(np.uint32)[:] &= 255 * keeps_area
        rim = np.full((rgb.shape[0] + 4, rgb.shape[1] + 4), 255, np.uint8)
        place, rim = self.overlap(place[1].start - 2, place[0].start - 2, rim)
        self.truth[place][..., LENIENT] = rim

    def fill(self, box: Box, colour: Array, fade: float = 1, keeps_area: bool = False) -> None:
        """A panel, whose colour is `fade` times as bright at the bottom."""
        width, height = max(1, int(box.width)), max(1, int(box.height))
        column = to_bytes(np.linspace(1, fade, height)[:, None, None] * colour)
        self.paste(box.x, box.y, cv2.resize(column, (width, height), interpolation=0), keeps_area)

    def blend(self, x: float, y: float, cover: Array, paint: Array) -> None:
        place, cover = self.overlap(x, y, cover)
        at = np.nonzero(cover)
        rgb, truth, share = self.rgb[place], self.truth[place], cover[at]
        change = (paint - rgb[at]) * (share[:, None] / np.float32(255))
        rgb[at] = to_bytes(rgb[at] + change)
        drawn = truth[at]
        drawn[:, INK] = np.maximum(drawn[:, INK], share)
        drawn[:, CONTRAST] = np.maximum(drawn[:, CONTRAST], np.abs(change).max(1))
        truth[at] = drawn

    def stamp(self, x: float, y: float, cover: Array, paint: Array) -> None:
        """A mark. `cover` runs from 0 to 255."""
        if self.outlined:
            rim = cv2.dilate(np.pad(cover, 1), np.ones((3, 3), np.uint8))
            self.blend(x - 1, y - 1, rim, np.zeros(3, np.float32))
        self.blend(x, y, cover, paint)

    def lines(self, paths: list[Array], paint: Array, thickness: int = 1, solid: bool = False) -> None:
        """Marks along paths of (x, y) points, or within them."""
        points = np.concatenate(paths)
        corner = np.floor(points.min(0)) - thickness - 2
        width, height = (points.max(0) - corner + thickness + 3).astype(int)
        cover, kind = np.zeros((height, width), np.uint8), cv2.LINE_AA if self.smooth else cv2.LINE_8
        whole = [np.round(path - corner).astype(np.int32) for path in paths]
        if solid:
            cv2.fillPoly(cover, whole, 255, kind)
        else:
            cv2.polylines(cover, whole, False, 255, thickness, kind)
        self.stamp(corner[0], corner[1], cover, paint)

    def frame(self, box: Box, paint: Array) -> None:
        self.lines([np.array([box.point(x, y) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))])], paint)
