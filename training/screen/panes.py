"""Scan areas of every shape, and the traces that are shown beside them."""

import math

import cv2
import numpy as np

from .canvas import AREA, LENIENT, Box, Canvas
from .dice import Array, Dice, blur, to_bytes
from .tissue import tissue

# For each pixel, the beam and the depth that it shows. Both run from 0 to 1 within the field.
Beams = tuple[Array, Array]


def linear(dice: Dice, x: Array, y: Array, width: int, height: int) -> Beams:
    """A rectangle, a steered parallelogram or a trapezoid."""
    depth, kind = y / height, dice.between(0, 1)
    slant = min(0.35 * width, dice.between(0.1, 0.4) * height) if kind < 0.27 else 0
    if kind < 0.1:
        return (x - slant * (depth if dice.chance(0.5) else 1 - depth)) / (width - slant), depth
    across = (x - width / 2) / (width - 2 * slant * (1 - depth))
    return across + 0.5, depth * (1 + slant / width * across**2 * dice.pick([0, 1]))


def fan(dice: Dice, x: Array, y: Array, width: int, height: int) -> Beams:
    """A sector or a curved array. Zoomed, it overflows the pane."""
    half = dice.between(0.5, 0.82) if dice.chance(0.7) else dice.scale(0.25, 1.75)
    near = dice.between(0, 0.05) if dice.chance(0.45) else dice.between(0.08, 0.45 if half < 1 else 0.2)
    apex = -near * math.cos(half) if half < math.pi / 2 else -math.cos(half)
    far = min(height / (1 + apex), width / 2 / math.sin(min(half, math.pi / 2)) * dice.between(1, 1.15))
    if dice.chance(0.25):
        far *= dice.between(1.05, 1.7)
        apex -= dice.between(0, 0.25) * dice.pick([0, 1])
    x, y = x - width / 2, y - apex * far
    steer = dice.between(-0.3, 0.3) if dice.chance(0.08) else 0
    depth = (np.sqrt(x**2 + y**2) / far - near) / (1 - near)
    if dice.chance(0.12):
        # A phased array's flat face.
        depth = np.where(y < far * (near + 0.07), -1, depth)
    return (np.arctan2(x, y) - steer) / (2 * half) + 0.5, depth


def radial(dice: Dice, x: Array, y: Array, width: int, height: int) -> Beams:
    x, y, hole = x - width / 2, y - height / 2, dice.between(0, 0.14)
    radius = np.hypot(x, y) / (min(width, height) / 2 * dice.pick([1, 1, 1, 1.2]))
    return np.arctan2(x, y) / 6.2832 + 0.5, (radius - hole) / (1 - hole)


def panorama(dice: Dice, x: Array, y: Array, width: int, height: int) -> Beams:
    radius, thickness = width * dice.scale(0.5, 2), height * dice.between(0.3, 0.65)
    x, y = x - width * dice.between(0.25, 0.75), radius - y
    angle = np.arctan2(x, y)
    wave = np.sin(angle * dice.between(3, 12) + dice.between(0, 6)) * dice.between(0, 0.04) * height
    first, last = (math.asin(max(-0.9, min(0.9, float(end) / radius))) for end in (x.min(), x.max()))
    return (angle - first) / (last - first), (radius - np.hypot(x, y) + wave) / thickness - 0.06


def grey_map(dice: Dice) -> Array:
    """The colour of each level: grey, or tinted."""
    levels = np.arange(256, dtype=np.float32)[:, None] / 255
    if dice.chance(0.74):
        return to_bytes(255 * levels * np.ones(3))
    usual = [(1, 0.82, 0.55), (1, 0.9, 0.75), (0.9, 0.88, 1), (0.7, 0.85, 1), (1, 0.7, 0.35)]
    hue = np.array(dice.pick(usual)) if dice.chance(0.6) else 1 - dice.colour() / dice.between(600, 3000)
    hue = hue / hue.max()
    return to_bytes(255 * (levels * hue if dice.chance(0.5) else levels ** (1 / hue)))


def coloured(grey: Array, colours: Array) -> Array:
    return cv2.applyColorMap(to_bytes(grey), colours[:, None])


class Pane:
    """One scan on the canvas."""

    def __init__(self, canvas: Canvas, box: Box, colours: Array, shape: str, shape_seed: int) -> None:
        """Panes with one `shape_seed` are the same shape."""
        dice, shape_dice = canvas.dice, Dice(shape_seed)
        turns = 0 if shape_dice.chance(0.85) else shape_dice.pick([2, 2, 2, 2, 1, 3])
        width, height = max(16, int(box.width)), max(16, int(box.height))
        if turns % 2:
            width, height = height, width
        x, y = np.meshgrid(
            *(np.arange(side, dtype=np.float32) + 0.5 for side in (width, height)), sparse=True
        )
        shapes = {"linear": linear, "fan": fan, "radial": radial, "panorama": panorama}
        beams = shapes[shape](shape_dice, x, y, width, height) if shape in shapes else (x / width, y / height)
        across, depth = (part.astype(np.float32, "C") for part in np.broadcast_arrays(*beams))
        inside = (across >= 0) & (across <= 1) & (depth >= 0) & (depth <= 1)
        if shape == "fan" and dice.chance(0.15):
            grey = tissue(dice, width, height)
        else:
            beam_count = int(width * (1 if shape in ("linear", "whole") else dice.between(0.55, 1.1))) + 8
            samples = height if shape in ("linear", "whole", "fan") else height // 2 + 8
            echoes, kind = tissue(dice, beam_count, samples), dice.pick([cv2.INTER_LINEAR, cv2.INTER_CUBIC])
            places = across * beam_count - 0.5, depth * samples - 0.5
            grey = cv2.remap(echoes, *places, kind, borderMode=cv2.BORDER_REPLICATE)
        self.canvas = canvas
        self.place, grey = canvas.overlap(box.x, box.y, np.rot90(grey, turns))
        self.inside, self.across, self.depth = (
            canvas.overlap(box.x, box.y, np.rot90(part, turns))[1] for part in (inside, across, depth)
        )
        self.box = Box(self.place[1].start, self.place[0].start, grey.shape[1], grey.shape[0])
        if grey.size:
            mask = np.ascontiguousarray(self.inside).view(np.uint8)
            cv2.copyTo(coloured(grey, colours), mask, canvas.rgb[self.place])
            cv2.copyTo(cv2.merge([255 * mask] + [0 * mask] * 3), mask, canvas.truth[self.place])

    def spot(self) -> Array:
        """A point, most likely in the field."""
        dice = self.canvas.dice
        for _ in range(6):
            x, y = dice.between(0, self.box.width), dice.between(0, self.box.height)
            if self.inside.size and self.inside[int(y), int(x)]:
                break
        return np.array([self.box.x + x, self.box.y + y])

    def colour_flow(self) -> None:
        """A colour box, with flow, power or an elastogram in it."""
        canvas, dice, (height, width) = self.canvas, self.canvas.dice, self.inside.shape
        if not self.inside.size:
            return
        across = self.across - dice.between(0.35, 0.65) + dice.pick([0, 0, 0.3, -0.3]) * (self.depth - 0.5)
        depth = self.depth - dice.between(0.3, 0.6)
        box = self.inside & (abs(across) < dice.between(0.1, 0.42)) & (abs(depth) < dice.between(0.1, 0.4))
        grain = dice.scale(4, 70)
        flow = dice.clouds(width, height, grain * dice.between(1, 3), grain)
        speed = np.clip(abs(flow) + dice.between(0, 0.5) * dice.clouds(width, height, 7, 5), 0, 2.5) / 2.5
        at = box & (abs(flow) > dice.between(0, 1.8))
        towards = np.stack([90 + 400 * speed[at], 500 * speed[at] - 220, 10 + 0 * speed[at]], 1)
        hues = np.where((flow[at] > 0)[:, None] | dice.chance(0.3), towards, towards[:, ::-1])
        rgb = canvas.rgb[self.place]
        if dice.chance(0.15):
            at = box
            hues = cv2.applyColorMap(to_bytes(128 + 70 * flow), cv2.COLORMAP_JET)[at] * 0.5 + rgb[at] * 0.5
        rgb[at] = to_bytes(hues)
        canvas.truth[self.place][..., LENIENT] |= to_bytes(
            cv2.dilate(at.view(np.uint8), np.ones((5, 5))) * 100
        )
        side = dice.pick([3, 3, 5])
        rim = box & ~cv2.erode(box.view(np.uint8), np.ones((side, side)), borderValue=0).view(bool)
        if dice.chance(0.15):
            rim &= np.add.outer(np.arange(height), np.arange(width)) % 9 < 5
        cover = rim.view(np.uint8) * np.uint8(255 if dice.chance(0.6) else dice.between(70, 200))
        canvas.stamp(self.box.x, self.box.y, cover, dice.paint())


def spectrum(dice: Dice, width: int, height: int, beat: Array) -> Array:
    up, base = np.linspace(1, 0, height, dtype=np.float32)[:, None], dice.between(0.1, 0.9)
    pulse = np.exp(-(((beat % 1 - 0.3) / dice.between(0.04, 0.2)) ** 2)) + dice.between(0, 0.4) * dice.count(
        0, 1
    )
    pulse += dice.between(-0.7, 0.8) * np.exp(-(((beat % 1 - 0.65) / dice.between(0.05, 0.15)) ** 2))
    if dice.chance(0.3):
        pulse = np.minimum(10 * (beat % 1), np.exp(-dice.between(1, 6) * (beat % 1 - 0.1))) + dice.between(
            0, 0.4
        )
    peak = (0.9 - base if base < 0.55 else 0.1 - base) * dice.between(0.4, 1)
    share = (up - base) / (pulse * peak + dice.between(0, 0.03) * dice.noise(width, 1) + 1e-4)
    grey = ((share > 0) & (share < 1)) * np.clip(share + dice.between(0, 1.5), 0, 1) * dice.between(70, 230)
    grey = grey + dice.between(0, 200) * dice.count(0, 1) * np.exp(
        -(((up - base) * dice.between(8, 30)) ** 2)
    )
    grey = blur(grey.astype(np.float32), dice.scale(0.3, 2)) + dice.scale(1, 45) * dice.count(0, 1)
    return np.asarray(
        grey * (1 + dice.between(0.1, 0.5) * dice.clouds(width, height, dice.scale(1, 4), dice.scale(1, 5)))
    )


def m_mode(dice: Dice, width: int, height: int, beat: Array) -> Array:
    """One beam through time. What it meets moves with the heart, and drifts across it."""
    wave = np.sin(2 * np.pi * beat) + dice.between(0, 0.6) * np.sin(4 * np.pi * beat + dice.between(0, 6))
    down = (
        np.arange(height)[:, None]
        + wave * dice.clouds(1, height, 1, height / 4) * dice.between(0, 0.07) * height
    )
    across = 24 + dice.scale(0.3, 8) * (wave + dice.clouds(width, 1, dice.scale(2, 30), 1)) + 0 * down
    places = across.astype(np.float32), down.astype(np.float32)
    grey = cv2.remap(tissue(dice, 48, height), *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(grey * (1 + dice.between(0, 0.3) * dice.clouds(width, height, dice.scale(1, 5), 1.5)))


def trace(canvas: Canvas, box: Box, colours: Array) -> None:
    """A Doppler spectrum or an M-mode strip, which may be part of the way through its sweep."""
    dice, width, height = canvas.dice, max(16, int(box.width)), max(16, int(box.height))
    beat = (np.arange(width) / width * dice.scale(1.5, 12) + dice.between(0, 1)).astype(np.float32)
    is_spectrum = dice.chance(0.55)
    grey = (spectrum if is_spectrum else m_mode)(dice, width, height, beat)
    if dice.chance(0.35):
        start = dice.count(0, width) * dice.count(0, 1)
        grey[:, start : start + int(dice.scale(3, width / 2))] = 0
    rgb = coloured(grey, colours if dice.chance(0.7) else grey_map(dice))
    canvas.paste(box.x, box.y, rgb)
    if is_spectrum:
        level = dice.between(0.1, 0.9)
        canvas.lines([np.array([box.point(0, level), box.point(1, level)])], dice.paint())


def area_box(canvas: Canvas) -> Box:
    return Box(*cv2.boundingRect(np.ascontiguousarray(canvas.truth[..., AREA])))
