"""Things that are no scanner's screen: photographs, films, X-rays, slices, drawings and test cards."""

from functools import cache
from importlib.resources import files

import cv2
import numpy as np

from .canvas import Canvas
from .dice import Array, Dice, blur, to_bytes
from .marks import ring
from .text import Typeface

# From scikit-image, which gives each as CC0 or in the public domain. Its astronaut and its camera are
# left out, to be scored on.
PHOTOGRAPHS = [
    "brick.png", "cell.png", "chelsea.png", "clock_motion.png", "coffee.png", "coins.png", "grass.png",
    "gravel.png", "hubble_deep_field.jpg", "ihc.png", "retina.jpg", "rocket.jpg", "text.png",
] + ["chelsea.png", "coffee.png", "rocket.jpg"] * 3  # fmt: skip


@cache
def load(name: str) -> Array:
    return np.asarray(cv2.imread(str(files("skimage") / "data" / name), cv2.IMREAD_COLOR_RGB))


def photograph(dice: Dice, width: int, height: int) -> Array:
    whole = np.rot90(load(dice.pick(PHOTOGRAPHS)), dice.pick([0, 0, 0, 1, 2, 3]))[:, :: dice.sign()]
    zoom = dice.between(0.35, 1)
    rows, columns = (int(side * zoom * dice.between(0.8, 1)) for side in whole.shape[:2])
    top, left = dice.count(0, whole.shape[0] - rows), dice.count(0, whole.shape[1] - columns)
    part = whole[top : top + rows, left : left + columns]
    if dice.chance(0.5):
        part = part[..., dice.random.permutation(3)]
    return cv2.resize(np.ascontiguousarray(part), (width, height), interpolation=cv2.INTER_CUBIC)


def blob(dice: Dice, width: int, height: int, radius: float) -> Array:
    """A polygon or a rounded shape, somewhere."""
    path = ring(dice, (radius, radius * dice.scale(0.1, 1)), dice.between(0, 0.3))[:: dice.pick([1, 1, 12, 16])]
    return (path + (dice.between(0, width), dice.between(0, height))).astype(np.int32)


def collage(dice: Dice, width: int, height: int) -> Array:
    """Shapes of all sizes, each hiding others, have the statistics of a scene."""
    sources = [photograph(dice, width, height) for _ in range(2)]
    rgb, vivid = sources[0].copy(), dice.between(0, 1)
    for index in range(int(dice.scale(4, 250))):
        shape = blob(dice, width, height, width * dice.between(0.1, 0.5) / (1 + index) ** 0.5)
        if index < 6 and dice.chance(0.5):
            cv2.copyTo(sources[1], cv2.fillPoly(np.zeros((height, width), np.uint8), [shape], 1), rgb)
        else:
            colour = vivid * dice.colour() + (1 - vivid) * dice.between(0, 255)
            cv2.fillPoly(rgb, [shape], colour.tolist(), cv2.LINE_AA)
    light = 1 + dice.between(0, 0.3) * dice.clouds(width, height, 150, 150)
    light += dice.between(0, 0.15) * dice.clouds(width, height, *[dice.scale(2, 20)] * 2)
    return to_bytes(rgb * light[..., None])


def radiograph(dice: Dice, width: int, height: int) -> Array:
    """Soft tissue and bones, whose shadows add up."""
    w, h = width // 2, height // 2
    body = np.zeros((h, w), np.float32)
    if dice.chance(0.4):
        body += 1
    else:
        axes = (int(w * dice.between(0.12, 0.55)), int(h * dice.between(0.45, 2)))
        cv2.ellipse(body, (w // 2, h // 2), axes, dice.between(-20, 20), 0, 360, 1, -1)
    body = blur(body, dice.scale(1, 14))
    density = dice.between(0.15, 0.5) + dice.between(0.03, 0.15) * dice.clouds(w, h, 70, 70)
    for _ in range(dice.count(2, 16)):
        shape, bone = blob(dice, w, h, w * dice.scale(0.05, 0.6)), np.zeros((h, w), np.float32)
        for step in range(dice.pick([1, 1, 1, 6])):
            moved = shape + np.array([0, step * h // 9], np.int32)
            cv2.fillPoly(bone, [moved], dice.between(0.3, 1))
            cv2.polylines(bone, [moved], True, dice.between(0.7, 1.4), dice.count(1, 5))
        density += blur(bone, dice.scale(0.5, 4)) * dice.between(-0.1, 0.3)
    grain = dice.scale(1.5, 8)
    grey = cv2.resize(density * body, (width, height), interpolation=cv2.INTER_CUBIC)
    grey = grey * (1 + dice.scale(0.005, 0.06) * dice.clouds(width, height, grain, grain))
    grey = to_bytes(grey * dice.between(200, 330) + dice.between(0, 30) * dice.count(0, 1))
    return np.dstack([255 - grey if dice.chance(0.15) else grey] * 3)


def section(dice: Dice, width: int, height: int) -> Array:
    """A slice of CT or MRI: organs of even level within a skin or a skull."""
    grey = np.full((height, width), dice.between(50, 150), np.float32)
    if dice.chance(0.5):
        grain = dice.scale(8, 40)
        grey += np.clip(dice.clouds(width, height, grain, grain) * 3, -1, 1) * dice.between(10, 45)
    for _ in range(dice.count(3, 25)):
        shape, level = blob(dice, width, height, width * dice.scale(0.02, 0.25)), dice.between(0, 230)
        cv2.fillPoly(grey, [shape], level)
        cv2.polylines(grey, [shape], True, dice.pick([level, level, 40, 255]), dice.count(1, 7))
    size = dice.between(0.3, 0.48) if dice.chance(0.75) else dice.between(0.5, 1)
    radius = size * min(width, height)
    skin = (ring(dice, (radius, radius * dice.between(0.7, 1)), 0.04) + (width / 2, height / 2)).astype(np.int32)
    grain = dice.scale(1, 4)
    grey += dice.scale(1, 10) * dice.clouds(width, height, grain, grain)
    grey *= cv2.fillPoly(np.zeros_like(grey), [skin], 1)
    cv2.polylines(grey, [skin], True, dice.between(60, 255), dice.count(1, 14))
    return np.dstack([to_bytes(blur(grey, dice.scale(0.6, 3)))] * 3)


def drawing(dice: Dice, width: int, height: int) -> Array:
    """Flat shapes, bars, ramps and checks."""
    tiles = dice.random.integers(0, 256, (int(dice.scale(1, 20)), int(dice.scale(1, 20)), 3), np.uint8)
    rgb = cv2.resize(tiles, (width, height), interpolation=dice.pick([cv2.INTER_NEAREST, cv2.INTER_LINEAR]))
    if dice.chance(0.6):
        rgb[:] = dice.pick([0, 0, 255, dice.count(0, 255)])
    for _ in range(dice.count(0, 5)):
        shape, paint = blob(dice, width, height, width * dice.scale(0.05, 0.4)), dice.paint().tolist()
        if dice.chance(0.4):
            cv2.rectangle(rgb, cv2.boundingRect(shape), paint, -1)
        else:
            cv2.fillPoly(rgb, [shape], paint)
    return rgb


def picture(dice: Dice, width: int, height: int) -> Canvas:
    kind = dice.pick([photograph] * 4 + [collage] * 4 + [radiograph] * 3 + [section, section, drawing])
    rgb = kind(dice, width, height)
    if dice.chance(0.3):
        rgb = np.dstack([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)] * 3)
    gain = dice.between(0.08, 0.4) if kind in (photograph, collage) and dice.chance(0.2) else dice.between(0.8, 1.2)
    rgb = cv2.LUT(rgb, to_bytes(255 * gain * np.linspace(0, 1, 256) ** dice.scale(0.6, 1.8)))
    if dice.chance(0.4):
        noise = dice.noise(width, height)[..., None]
        if kind in (photograph, collage) and dice.chance(0.5):
            noise = np.dstack([dice.noise(width, height) for _ in range(3)])
        rgb = to_bytes(rgb + noise * dice.scale(2, 30) * min(gain, 1))
    canvas = Canvas(dice, rgb)
    if dice.chance(0.35):
        bars, black = dice.between(0.04, 0.25), np.zeros(3, np.float32)
        for start in 0, 1 - bars:
            lying = width < 1.5 * height or bars < 0.16
            canvas.fill(canvas.box.part(0, start, 1, bars + 0.002) if lying else canvas.box.part(start, 0, bars + 0.002, 1), black)
    face = Typeface(canvas, dice.scale(10, 32))
    for _ in range(dice.count(1, 3) if dice.chance(0.3) else 0):
        x, y = canvas.box.point(dice.between(0, 0.8), dice.pick([0.02, 0.88, dice.between(0, 1)]))
        face.write(x, y, int(dice.scale(1, 30)), dice.paint(), dice.count(1, 2))
    return canvas
