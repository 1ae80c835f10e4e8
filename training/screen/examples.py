"""From a drawn screen to what the networks are given: by way of grabbers, scalers and codecs."""

from typing import NamedTuple

import cv2
import numpy as np

from . import layouts
from .canvas import AREA, CONTRAST, INK, LENIENT
from .dice import Array, Dice, blur, to_bytes

# These mirror crates/engine/src/scene/screen/thumbnail.rs and crates/engine/src/scene/marks.
WIDTH, HEIGHT = 320, 256
LIT, STRONGEST_TINT, TINT_SLACK, MIDDLE, HALO = 32, 48, 7, 64, 16

PATCH, PATCHES = 96, 8


class Example(NamedTuple):
    """Bytes, with the channels last."""

    # For the area: the cells, the share of each pixel that is scan area, and whether it is no screen.
    thumbnail: Array
    area: Array
    is_picture: Array
    # For the marks: patches of luma, colour, whether each pixel is a mark, and its weight in the loss.
    patches: Array


def resized(picture: Array, width: int, height: int) -> Array:
    """Each pixel is the mean of what it covers. OpenCV does that for one direction at a time."""
    rows = cv2.resize(picture, (picture.shape[1], height), interpolation=cv2.INTER_AREA)
    return cv2.resize(rows, (width, height), interpolation=cv2.INTER_AREA)


def rescale(dice: Dice, rgb: Array, truth: Array) -> tuple[Array, Array]:
    height, width = rgb.shape[:2]
    zoom = dice.pick([dice.scale(0.4, 1), 0.5, dice.scale(1, 1.7), dice.scale(1, 1.4)])
    if dice.chance(0.22):
        zoom = dice.scale(64, 280) / min(width, height)
    zoom = min(zoom, 1400 / max(width, height))
    size = max(48, int(width * zoom * dice.pick([1, 1, dice.scale(0.7, 1.4)]))), max(48, int(height * zoom))
    kind = dice.pick([cv2.INTER_CUBIC, cv2.INTER_LINEAR, cv2.INTER_AREA]) if zoom > 0.6 else cv2.INTER_AREA
    truth = cv2.resize(truth, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    if zoom < 0.45:
        # Marks this small are mere specks, which tissue has too.
        truth[..., CONTRAST] = truth[..., CONTRAST] // 4
    return cv2.resize(rgb, size, interpolation=kind), truth


def degrade(dice: Dice, rgb: Array, truth: Array) -> tuple[Array, Array]:
    if dice.chance(0.4):
        rgb, truth = rescale(dice, rgb, truth)
    if dice.chance(0.03):
        # One field of interlaced video.
        rgb, truth = rgb[::2], truth[::2]
    rgb, truth, (height, width) = np.ascontiguousarray(rgb), np.ascontiguousarray(truth), rgb.shape[:2]
    if dice.chance(0.25):
        spread = dice.scale(0.4, 1.4), dice.scale(0.4, 1.1)
        rgb = blur(rgb, *spread)
        truth[..., INK : CONTRAST + 1] = blur(truth[..., INK : CONTRAST + 1].copy(), *spread)
    if dice.chance(0.08):
        # Analogue video, which carries colour coarsely.
        luma, *chroma = cv2.split(cv2.cvtColor(blur(rgb, 0.9, 0.6), cv2.COLOR_RGB2YCrCb))
        spread = dice.between(1.5, 4), dice.between(0.7, 1.5)
        rgb = cv2.cvtColor(cv2.merge([luma, *(blur(part, *spread) for part in chroma)]), cv2.COLOR_YCrCb2RGB)
        truth[..., INK : CONTRAST + 1] = blur(truth[..., INK : CONTRAST + 1].copy(), 0.9, 0.6)
    if dice.chance(0.08):
        rgb = cv2.addWeighted(rgb, 1.7, blur(rgb, 1.5), -0.7, 0)
    if dice.chance(0.5):
        black = dice.pick([0, 4, 16, dice.between(-10, 30)])
        rgb = cv2.LUT(rgb, to_bytes(black + np.arange(256) * dice.between(0.72, 1.08)))
    if dice.chance(0.3):
        grain = (
            dice.noise(width, height)
            if dice.chance(0.7)
            else dice.clouds(width, height, dice.between(1, 4), 1)
        )
        noise = (grain * dice.between(0.7, 5)).round().astype(np.int16)
        rgb = cv2.add(rgb, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
    if dice.chance(0.55):
        quality = dice.count(60, 95) if dice.chance(0.7) else dice.count(20, 60)
        coded = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        rgb = np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))
    return rgb, truth


def split(dice: Dice, rgb: Array) -> tuple[Array, Array]:
    """Luma, and chroma about 128: as the engine reads it from YUV, from RGB or from grey."""
    luma, *chroma = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    if dice.chance(0.5):
        red, green, blue = cv2.split(rgb)
        chroma = [cv2.addWeighted(channel, 0.5, green, -0.5, 127.75) for channel in (red, blue)]
    return luma, np.full((*luma.shape, 2), 128, np.uint8) if dice.chance(0.15) else cv2.merge(chroma)


def thumbnail(luma: Array, chroma: Array) -> Array:
    """For each cell of 4x4 samples, the roots of: 2x2 means, its roughness each way, and its colour."""
    fine = resized(luma.astype(np.float32), 2 * WIDTH, 2 * HEIGHT)
    cells = WIDTH // 2, HEIGHT // 2
    means = resized(fine, WIDTH, HEIGHT)
    across, down = np.abs(fine[:, ::2] - fine[:, 1::2]), np.abs(fine[::2] - fine[1::2])
    rows = chroma[(2 * np.arange(cells[1]) + 1) * len(chroma) // HEIGHT]
    colour = np.maximum(*np.abs(rows.astype(np.float32) - 128).transpose(2, 0, 1))
    parts = [means[y::2, x::2] for y in (0, 1) for x in (0, 1)]
    parts += [4 * resized(across, *cells), 4 * resized(down, *cells), 2 * resized(colour, *cells)]
    return to_bytes(16 * np.sqrt(np.dstack(parts)))


def off_tint(luma: Array, chroma: Array, inside: Array) -> Array:
    """How far each pixel's chroma is beyond that of the tissue."""
    samples = chroma[::7, ::7][inside[::7, ::7] & (luma[::7, ::7] >= LIT)].astype(int) - 128
    low, high = np.zeros(2, int), np.zeros(2, int)
    if 4 * (abs(samples) <= 1).all(1).sum() < len(samples):
        first, cast, third = np.sort(samples, 0)[[n * len(samples) // 4 for n in (1, 2, 3)]]
        if abs(cast).max() <= STRONGEST_TINT:
            slack = np.clip(third - first - abs(cast) // 2, 0, TINT_SLACK)
            low, high = -(5 * np.maximum(-cast, 0) // 2) - slack, 5 * np.maximum(cast, 0) // 2 + slack
    beyond = [np.maximum(low[c] + 128 - np.arange(256), np.arange(256) - 128 - high[c]) for c in (0, 1)]
    return np.asarray(
        cv2.max(
            *(cv2.LUT(part, to_bytes(table)) for part, table in zip(cv2.split(chroma), beyond, strict=True))
        )
    )


def patches(dice: Dice, luma: Array, chroma: Array, truth: Array, is_picture: bool) -> Array:
    area, ink, contrast, lenient = (
        np.ascontiguousarray(truth[..., c]) for c in (AREA, INK, CONTRAST, LENIENT)
    )
    inside = (area > 127) | is_picture
    core = (ink > 8) & (ink > cv2.dilate(ink, np.ones((5, 5))) // 3)
    marked = cv2.dilate(core.view(np.uint8), np.ones((3, 3)))
    near = cv2.dilate(inside.view(np.uint8), np.ones((9, 9)))
    weight: Array = cv2.LUT(near, to_bytes(np.r_[40, np.full(255, 60 if is_picture else 255)]))
    weight[(lenient > 0) & (marked == 0)] //= 6
    weight[(lenient > 150) & (marked == 0)] = 0
    # Nobody could see these; and either answer will do just beside a mark.
    weight[(marked == 1) & (cv2.dilate(contrast, np.ones((7, 7))) < 20)] = 0
    weight[cv2.dilate(marked, np.ones((3, 3))) > marked] //= 8
    whole = cv2.merge([luma, off_tint(luma, chroma, inside), marked, weight])
    border = max(HALO, (PATCH - min(luma.shape) + 1) // 2)
    whole = cv2.copyMakeBorder(
        whole, border, border, border, border, cv2.BORDER_CONSTANT, value=(MIDDLE, 0, 0, 0)
    )

    # Round marks on the tissue, round its sharpest echoes, and anywhere.
    peaks = (
        cv2.morphologyEx(luma, cv2.MORPH_TOPHAT, np.ones((5, 5)))[::2, ::2]
        * (inside & (weight == 255) & (marked == 0))[::2, ::2]
    )
    wanted = [
        (core & inside)[::2, ::2],
        peaks > 0.6 * peaks.max(),
        inside[::2, ::2],
        np.ones(peaks.shape, bool),
    ]
    places, found = [np.flatnonzero(where) for where in wanted], []
    for kind in 0, 0, 0, 1, 1, 2, 2, 3:
        choices = next(place for place in places[kind:] if len(place))
        centre = border + 2 * np.array(divmod(choices[dice.count(0, len(choices) - 1)], peaks.shape[1]))
        y, x = np.clip(centre - dice.random.integers(8, PATCH - 8, 2), 0, np.subtract(whole.shape[:2], PATCH))
        found.append(whole[y : y + PATCH, x : x + PATCH])
    return np.stack(found)


def example(seed: int, with_marks: bool) -> Example:
    dice = Dice(seed)
    canvas, is_picture = layouts.draw(dice)
    rgb, truth = degrade(dice, canvas.rgb, canvas.truth)
    luma, chroma = split(dice, rgb)
    area = resized(np.ascontiguousarray(truth[..., AREA]), WIDTH, HEIGHT)
    cut = patches(dice, luma, chroma, truth, is_picture) if with_marks else np.zeros(1, np.uint8)
    return Example(thumbnail(luma, chroma), area, np.array(is_picture, np.uint8), cut)
