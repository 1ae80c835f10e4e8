"""Tissue as the beams see it, before scan conversion: a column for each beam, and depth running down."""

import csv
import math
from pathlib import Path

import cv2
import numpy as np

from .dice import Array, Dice, blur

# Crops of real scans, as levels from 0 to 1.
REAL: list[Array] = []


def load_real(pictures: Path) -> None:
    """Cuts from `pictures` the boxes that tissue.tsv lists."""
    with (Path(__file__).parent / "tissue.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            x, y, width, height = map(int, row["box"].split(","))
            picture = cv2.imread(str(pictures / f"{row['picture']}.png"), cv2.IMREAD_GRAYSCALE)
            if picture is None:
                raise FileNotFoundError(f"{pictures} lacks {row['picture']}.png")
            crop = picture[y : y + height, x : x + width].astype(np.float32)
            crop = (crop - crop.min()) / 255
            shrink = min(1, 800 / max(crop.shape))
            REAL.append(cv2.resize(crop, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA))


def depths(height: int) -> Array:
    return np.linspace(0, 1, height, dtype=np.float32)[:, None]


def real(dice: Dice, width: int, height: int) -> Array:
    crop = dice.pick(REAL)
    zoom = dice.scale(0.5, 1.8) if dice.chance(0.5) else max(width / crop.shape[1], height / crop.shape[0])
    angle = dice.between(-0.6, 0.6) if dice.chance(0.3) else 0
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    steps = turn * [dice.sign() * dice.scale(0.75, 1.33) / zoom, 1 / zoom]
    spare = max(0, crop.shape[0] - height / zoom)
    centre = [crop.shape[1] * dice.between(0.3, 0.7), height / zoom / 2 + spare * dice.between(0, 1) ** 2]
    matrix = np.c_[steps, centre - steps @ [width / 2, height / 2]]
    flags = cv2.WARP_INVERSE_MAP | dice.pick([cv2.INTER_CUBIC, cv2.INTER_LINEAR])
    grey = cv2.warpAffine(crop, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(cv2.pow(np.maximum(grey, 1e-4), dice.scale(0.7, 1.5)) * dice.scale(0.75, 1.9))


def organs(dice: Dice, db: Array) -> None:
    """Adds chambers, vessels, lesions and their walls."""
    height, width = db.shape
    for _ in range(dice.count(0, 9)):
        centre = (dice.count(0, width), dice.count(0, height))
        radius = dice.scale(0.02, 0.35) * max(width, height)
        axes = (int(radius * dice.scale(0.6, 2.5)) + 1, int(radius * dice.scale(0.4, 1.2)) + 1)
        angle = dice.between(0, 180) if dice.chance(0.5) else dice.between(-15, 15)
        fill = dice.between(-75, -45) if dice.chance(0.55) else dice.between(-40, -12)
        cv2.ellipse(db, centre, axes, angle, 0, 360, fill, -1)
        for _ in range(dice.count(0, 2)):
            start, thickness = dice.between(0, 360), int(dice.scale(1, 12))
            end = start + dice.between(40, 360)
            cv2.ellipse(db, centre, axes, angle, start, end, dice.between(-24, 2), thickness)


def interfaces(dice: Dice, width: int, height: int) -> Array:
    """The amplitude of what reflects like a mirror: fascia, septa, valves, bone, needles and points."""
    mirror = np.zeros((height, width), np.float32)
    slope = dice.between(-0.5, 0.5)
    for _ in range(int(dice.scale(1, 30)) - 1):
        length, x, y = dice.scale(0.03, 1.2) * width, dice.between(0, width), dice.between(0, 0.9) * height
        along = np.linspace(-0.5, 0.5, 12)
        tilt = dice.pick([slope, dice.between(-0.12, 0.12), dice.between(-1.2, 1.2)])
        down = y + length * along * (tilt + along * dice.between(-0.5, 0.5)) + dice.noise(12, 1)[0] * 0.7
        points = (16 * np.c_[x + length * along, down]).astype(np.int32)
        cv2.polylines(mirror, [points], False, dice.scale(0.08, 1.3), int(dice.scale(1, 5)), shift=4)
    for _ in range(dice.count(1, 20) if dice.chance(0.3) else 0):
        cv2.circle(mirror, (dice.count(0, width), dice.count(0, height)), 1, dice.scale(0.2, 2), -1)
    return np.asarray(mirror * np.maximum(1 + 0.55 * dice.clouds(width, height, dice.scale(6, 40), 8), 0))


def simulated(dice: Dice, width: int, height: int) -> Array:
    w, h = width // 2 + 1, height // 2 + 1
    db = dice.between(-36, -16) + dice.between(0, 5) * dice.clouds(w, h, 40, 30)
    organs(dice, db)
    if dice.chance(0.7):
        layers = dice.clouds(w, h, dice.scale(5, 90), dice.scale(1.5, 7))
        db += dice.between(1, 7) * layers * np.maximum(1 - dice.between(0, 3) * depths(h), 0.15)
    if dice.chance(0.75):
        warp = [dice.between(0, 6) * dice.clouds(w, h, 18, 18) + at for at in np.mgrid[:h, :w][::-1]]
        across, down = (at.astype(np.float32) for at in warp)
        db = blur(cv2.remap(db, across, down, 1, borderMode=cv2.BORDER_REFLECT), dice.scale(0.4, 3))
    amplitude = cv2.resize(cv2.exp(db / 8.686), (width, height)) + dice.scale(0.0003, 0.006)

    axial = dice.scale(0.55, 2.2)
    lateral = max(1.1, axial * dice.scale(1.2, 4))
    gain = math.sqrt(2 * math.pi * axial * lateral)
    mirror = interfaces(dice, width, height) if dice.chance(0.75) else np.float32(0)
    power, looks = np.full((height, width), 1e-9, np.float32), dice.pick([1, 1, 2, 3])
    for part in range(2 * looks):
        echo = amplitude * dice.noise(width, height) * gain + (mirror if part % 2 else 0)
        power += blur(echo, lateral, axial) ** 2 / looks
    grey = np.maximum(1 + cv2.log(power) * (4.343 / dice.between(42, 75)), 1e-4)
    if dice.chance(0.7):
        grey = cv2.pow(grey, dice.between(1, 2.6)) * dice.between(0.9, 1.5)
    if dice.chance(0.4):
        # A scanner's own speckle reduction.
        grey = cv2.addWeighted(blur(grey, dice.between(1, 3.5)), 0.7, grey, 0.3, 0)
    return np.asarray(grey)


def raw(dice: Dice, width: int, height: int) -> Array:
    """Speckle as a research scanner or a simulator gives it: one look, and no smoothing."""
    db = np.full((height, width), dice.between(-34, -14), np.float32)
    organs(dice, db)
    axial = dice.scale(0.45, 1.4)
    lateral = axial * dice.between(1.2, 2.6)
    amplitude = cv2.exp(db / 8.686) * math.sqrt(2 * math.pi * axial * lateral)
    power = sum(blur(amplitude * dice.noise(width, height), lateral, axial) ** 2 for _ in range(2))
    grey = np.maximum(1 + np.log(power + 1e-9) * (4.343 / dice.between(48, 66)), 0)
    return np.asarray(grey)


def shading(dice: Dice, width: int, height: int) -> Array:
    """The gain at each place: cavities, shadows, B-lines, lost contact, and the fading with depth."""
    w, h = width // 4 + 2, height // 4 + 2
    gain, depth = np.ones((h, w), np.float32), depths(h)
    if dice.chance(0.4):
        holes = dice.clouds(w, h, dice.scale(10, 50), dice.scale(7, 35)) + dice.between(-0.2, 1.3)
        gain *= np.clip(holes * dice.scale(1, 9), dice.pick([0, 0.05, 0.15]), 1)
    if dice.chance(0.35):
        beams = np.clip(dice.clouds(w, 1, dice.scale(3, 30), 1) + 0.9, dice.between(0, 0.2), 1.7)
        gain *= 1 + (beams - 1) * np.clip((depth - dice.between(-0.1, 0.6)) * 15, 0, 1)
    if dice.chance(0.25):
        sideways = np.abs(np.linspace(-1, 1, w, dtype=np.float32) + dice.between(-0.4, 0.4))
        gain *= np.clip((dice.between(0.7, 1.3) - sideways) * dice.scale(1.5, 8), dice.between(0, 0.15), 1)
    if dice.chance(0.12):
        # A sonographer may turn the near field off, and fluid or lost contact can do so too.
        edge = dice.between(0.1, 0.5) + 0.12 * dice.clouds(w, 1, w / 3, 1)
        gain *= np.clip((depth - edge) * dice.scale(4, 25) + 0.25 * dice.clouds(w, h, 12, 5), 0, 1)
    if dice.chance(0.5):
        gain *= np.exp(-dice.between(0, 4) * depth ** dice.between(1, 3))
    if dice.chance(0.15):
        gain *= np.clip(depth * dice.scale(2, 10), dice.between(0.05, 0.4), 1)
    if dice.chance(0.025):
        # A probe in the air.
        gain = np.exp(-depth * dice.between(10, 25)) * (1.5 + 0.6 * np.sin(depth * 150)) + 0.01 * gain
    return cv2.resize(gain, (width, height))


def tissue(dice: Dice, width: int, height: int) -> Array:
    """Levels from 0 to 255."""
    if dice.chance(0.09):
        # The engine halves a large screen, which makes its speckle finer still.
        zoom = 2 if dice.chance(0.3) and max(width, height) < 600 else 1
        grey = cv2.resize(
            raw(dice, zoom * width, zoom * height), (width, height), interpolation=cv2.INTER_AREA
        )
        return np.clip(grey * 255, 0, 255).astype(np.float32)
    grey = real(dice, width, height) if dice.chance(0.55) else simulated(dice, width, height)
    if dice.chance(0.25):
        sharpness = dice.between(0.3, 1.5)
        grey = cv2.addWeighted(grey, 1 + sharpness, blur(grey, dice.between(0.8, 2.5)), -sharpness, 0)
    if dice.chance(0.8):
        grey = grey * shading(dice, width, height)
    if dice.chance(0.4):
        # Weak echoes are cut off, so the dark parts of the field are as black as what is round it.
        grey = (grey - dice.between(0.1, 0.7) * float(grey[::4, ::4].mean())) * dice.between(1, 1.9)
    if dice.chance(0.08):
        # Too much gain.
        grey = grey * dice.between(1.5, 3)
    if dice.chance(0.25):
        floor = dice.clouds(width, height, dice.between(2, 6), dice.between(1, 2)) + 1.2
        grey = grey + dice.scale(0.003, 0.05) * floor * depths(height) ** dice.between(0, 2)
    return np.clip(grey * 255, 0, 255).astype(np.float32)
