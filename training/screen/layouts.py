"""Whole screens: where the panes go, and how much of the screen was saved."""

import numpy as np

from . import furniture, marks, panes, pictures
from .canvas import Box, Canvas
from .dice import Dice
from .panes import Pane
from .text import Typeface

SHAPES = ["fan"] * 24 + ["linear"] * 14 + ["radial", "panorama"]


def background(dice: Dice, width: int, height: int) -> Canvas:
    colour = np.zeros(3, np.float32)
    if dice.chance(0.3):
        colour = colour + dice.scale(1, 35) if dice.chance(0.55) else dice.shade()
    canvas = Canvas(dice, np.empty((height, width, 3), np.uint8))
    canvas.fill(canvas.box, colour, dice.pick([1] * 7 + [0.4]))
    canvas.truth.fill(0)
    if dice.chance(0.12):
        # What a codec leaves, or the painting out of a name.
        stains = dice.clouds(width, height, dice.scale(20, 150), dice.scale(20, 150)) > dice.between(0, 1.5)
        canvas.rgb += stains.view(np.uint8)[..., None] * np.uint8(dice.count(1, 4) * (colour.max() < 250))
    return canvas


def arrange(dice: Dice, stage: Box, whole: Box) -> tuple[list[Box], list[Box]]:
    """The places of the panes, and of the traces."""
    kind, gap = dice.between(0, 1), dice.pick([0, dice.between(0, 0.03), dice.between(0.003, 0.015)])
    if kind < 0.2:
        tall, wide = dice.between(0.25, 0.62), dice.between(0.22, 0.7)
        pane = stage.part((1 - wide) * dice.pick([0.5, 0.5, dice.between(0, 1)]), 0, wide, tall)
        top = pane.y + pane.height + gap * whole.height + dice.between(0, 20)
        left, bottom = whole.width * dice.between(0, 0.14), whole.height * dice.between(0.86, 1)
        return [pane], [Box(left, top, whole.width * dice.between(0.8, 0.96) - left, bottom - top)]
    if kind < 0.23:
        wide = dice.between(0.3, 0.5)
        return [stage.part(0, 0.1, wide, dice.between(0.5, 0.8))], [stage.part(wide + gap, 0, 1 - wide, 1)]
    if kind < 0.35:
        wide, tall = dice.pick([1, dice.between(0.5, 1)]), dice.between(0.6, 1)
        stage = stage.part((1 - wide) / 2, 0, wide, 1)
        return [stage.part(x, 0, 0.5 - gap, tall) for x in (0, 0.5 + gap)], []
    if kind < 0.375:
        rows, columns = (0, 0.5 + gap), dice.pick([(0, 0.5 + gap), (0.25,)])
        return [stage.part(x, y, 0.5 - gap, 0.5 - gap) for x in columns for y in rows], []
    if kind < 0.435:
        return [], [stage] * dice.chance(0.2)
    wide, tall = (dice.pick([1, 1, 1, 1, dice.between(0.6, 1), dice.between(0.25, 1)]) for _ in range(2))
    return [stage.part((1 - wide) / 2, (1 - tall) * dice.pick([0, 0, 0.5]), wide, tall)], []


def cover(canvas: Canvas, face: Typeface) -> None:
    """Opens a dialog over the scan."""
    dice, field = canvas.dice, panes.area_box(canvas)
    width = canvas.width * dice.scale(0.13, 0.6)
    height = max(0.09 * min(canvas.width, canvas.height), canvas.height * dice.scale(0.08, 0.55))
    x, y = field.point(dice.between(0.15, 0.85), dice.between(0.2, 0.85))
    if dice.chance(0.3):
        x, y = canvas.box.point(0.5, 0.5)
    furniture.dialog(canvas, Box(x - width / 2, y - height / 2, width, height), face)


def screen(dice: Dice, width: int, height: int) -> Canvas:
    canvas = background(dice, width, height)
    whole, face = canvas.box, Typeface(canvas, dice.scale(8, 20) * max(1, width / 900))
    left, top = dice.between(0, dice.pick([0.12, 0.25])), dice.between(0.02, 0.2)
    stage = whole.part(
        left, top, 1 - dice.between(0, dice.pick([0.14, 0.25])) - left, dice.between(0.8, 1.02) - top
    )
    if dice.chance(0.1):
        canvas.fill(stage, np.zeros(3, np.float32))
    boxes, traces = arrange(dice, stage, whole)
    colours, shape, shape_seed = panes.grey_map(dice), dice.pick(SHAPES), dice.count(0, 1 << 30)
    if len(boxes) > 1 and dice.chance(0.3):
        shape = "whole"
    if dice.chance(0.6) and canvas.rgb[0, 0].max() < 36:
        # The field's black is the background's, so that its dark parts have no outline.
        colours = np.maximum(colours, canvas.rgb[0, 0])
    shown = [Pane(canvas, box, colours, shape, shape_seed) for box in boxes]
    field = panes.area_box(canvas)
    for box in traces:
        panes.trace(canvas, box, colours)
        furniture.ruler(canvas, box.part(1.005, 0, 0, 1), face)
        furniture.ruler(canvas, box.part(0, dice.count(0, 1), 1, 0), face, lying=True)
        for pane in shown:
            marks.cursor(pane, 1)
    if dice.chance(0.88):
        furniture.surround(canvas, stage, face)
    for lying, chance in (False, 0.7), (True, 0.12):
        if shown and dice.chance(chance):
            shift = dice.pick([0, 1, 1]) + dice.between(-0.02, 0.08)
            along = field.part(0, shift - 0.05, 1, 0) if lying else field.part(shift, 0, 0, 1)
            furniture.ruler(canvas, along, face, lying)
    for pane in shown:
        if dice.chance(0.06):
            canvas.frame(pane.box, dice.paint())
        if dice.chance(0.85):
            marks.annotate(pane, face)
    if dice.chance(0.04 if shown else 0.6):
        wide, tall = (dice.between(0.25, 0.5 if shown else 1.2) for _ in range(2))
        furniture.form(canvas, whole.part((1 - wide) * dice.between(0, 1), (1 - tall) / 2, wide, tall), face)
    if dice.chance(0.14):
        cover(canvas, face)
    if not shown:
        face.write(
            *whole.point(dice.between(0, 0.6), dice.between(0, 0.6)), 24, dice.paint(), dice.count(1, 6)
        )
    if shown and dice.chance(0.015):
        camera = pictures.photograph(dice, width // 5, height // 5)
        canvas.paste(*whole.point(dice.pick([0, 0.8]), dice.pick([0.1, 0.8])), camera)
    return canvas


def bare(dice: Dice, width: int, height: int) -> Canvas:
    """A scan that was saved without its screen."""
    canvas = background(dice, width, height)
    shape = dice.pick(["whole"] * 32 + SHAPES)
    pane = Pane(canvas, canvas.box, panes.grey_map(dice), shape, dice.count(0, 1 << 30))
    if dice.chance(0.6):
        marks.annotate(pane, Typeface(canvas, dice.scale(9, 24)))
    if dice.chance(0.07):
        cover(canvas, Typeface(canvas, dice.scale(8, 18)))
    return canvas


def cut(canvas: Canvas) -> None:
    """Crops to about the scan area, or to a part of it."""
    dice, field = canvas.dice, panes.area_box(canvas)
    left, top, right, bottom = (dice.between(-0.08, dice.pick([0.03, 0.03, 0.3])) for _ in range(4))
    box = field.part(left, top, 1 - left - right, 1 - top - bottom)
    place = canvas.overlap(box.x, box.y, np.empty((int(box.height), int(box.width))))[0]
    if min(canvas.rgb[place].shape[:2]) >= 96:
        canvas.rgb, canvas.truth = canvas.rgb[place], canvas.truth[place]


def mount(canvas: Canvas) -> None:
    """Adds margins, as a grabber or a page does."""
    dice, (height, width) = canvas.dice, canvas.rgb.shape[:2]
    sides = dice.pick([(1, 0), (0, 1), (0, 1), (1, 1)])
    rows, columns = (
        int(min(side, 700) * dice.between(0.02, 0.45)) * has
        for side, has in zip((height, width), sides, strict=True)
    )
    margins = ((rows, rows), (columns, columns), (0, 0))
    canvas.rgb = np.pad(canvas.rgb, margins, constant_values=dice.pick([0] * 6 + [255, dice.count(0, 255)]))
    canvas.truth = np.pad(canvas.truth, margins)


def draw(dice: Dice) -> tuple[Canvas, bool]:
    """Anything that a user might give, and whether it is no scanner's screen."""
    width = int(dice.scale(440, 900) if dice.chance(0.9) else dice.between(900, 1400))
    height = int(width / (dice.between(1.15, 1.85) if dice.chance(0.85) else dice.between(0.65, 1.15)))
    kind = dice.between(0, 1)
    if kind < 0.22:
        zoom = dice.pick([1, 1, dice.between(0.4, 1)])
        return pictures.picture(dice, int(min(width, 720) * zoom), int(min(height, 600) * zoom)), True
    if kind < 0.41:
        side = dice.scale(130, 640)
        canvas = bare(dice, int(side * dice.scale(0.8, 1.5)), int(side))
    else:
        canvas = screen(dice, width, height)
    if dice.chance(0.17):
        cut(canvas)
    # Bars beside a picture must say nothing of its kind.
    if dice.chance(0.4 if kind < 0.41 else 0.14):
        mount(canvas)
    return canvas, False
