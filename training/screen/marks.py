"""What an operator puts on the tissue: calipers, outlines, cursors, labels and symbols."""

import math

import numpy as np

from .canvas import Box, Canvas
from .dice import Array, Dice
from .panes import Pane
from .text import Typeface

# Paths of points, from -1 to 1.
Strokes = list[list[tuple[float, float]]]
PLUS: Strokes = [[(-1, 0), (1, 0)], [(0, -1), (0, 1)]]
CROSS: Strokes = [[(-1, -1), (1, 1)], [(-1, 1), (1, -1)]]
OPEN_PLUS: Strokes = [[(0.35 * x, 0.35 * y), (x, y)] for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))]
DIAMOND: Strokes = [[(0, -1), (1, 0), (0, 1), (-1, 0), (0, -1)]]
SQUARE: Strokes = [[(-0.6, -0.6), (0.6, -0.6), (0.6, 0.6), (-0.6, 0.6), (-0.6, -0.6)]]
TRIANGLE: Strokes = [[(-0.7, -0.7), (0.7, 0), (-0.7, 0.7), (-0.7, -0.7)]]
ARROW: Strokes = [[(0, 0), (1, -0.7), (1, -0.25), (2.5, -0.25), (2.5, 0.25), (1, 0.25), (1, 0.7), (0, 0)]]


def turned(points: Array, angle: float) -> Array:
    return np.asarray(points @ [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])


def ring(dice: Dice, radii: tuple[float, float], wobble: float = 0) -> Array:
    angle = np.linspace(0, 2 * np.pi, 49)
    radius = 1 + wobble * np.sin(dice.count(2, 4) * angle + dice.between(0, 6))
    return turned(np.c_[np.cos(angle), np.sin(angle)] * radii * radius[:, None], dice.between(0, 3))


def dotted(canvas: Canvas, path: Array, paint: Array, pen: int) -> None:
    """Along a path: dots, dashes or an unbroken line."""
    dice = canvas.dice
    if dice.chance(0.3):
        return canvas.lines([path], paint, pen)
    run = np.r_[0, np.cumsum(np.hypot(*np.diff(path, axis=0).T))]
    gap = dice.scale(4, 20) + pen
    starts = np.arange(0, run[-1] + 1e-3, gap)
    dash = dice.pick([0, 0, 1, 1, gap / 2])
    ends = [
        np.c_[np.interp(at, run, path[:, 0]), np.interp(at, run, path[:, 1])]
        for at in (starts, starts + dash)
    ]
    if dash > 1:
        return canvas.lines(list(np.stack(ends, 1)), paint, pen)
    square = (pen - 1 + dash) * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    return canvas.lines(list(ends[0].round()[:, None] + square), paint, solid=True)


def symbol(canvas: Canvas, at: Array, size: float, paint: Array) -> None:
    """A focus marker, an arrow, or the dot that shows which way the probe is held."""
    dice = canvas.dice
    shape = (
        np.array(dice.pick([TRIANGLE, ARROW, DIAMOND, SQUARE])[0])
        if dice.chance(0.7)
        else ring(dice, (0.8, 0.8))
    )
    angle = dice.between(0, 7) if dice.chance(0.4) else dice.count(0, 3) * math.pi / 2
    canvas.lines([at + size * turned(shape, angle)], paint, solid=dice.chance(0.6))


def body_mark(canvas: Canvas, box: Box) -> None:
    """A sketch of the body, with the probe's place on it."""
    dice = canvas.dice
    if dice.chance(0.4):
        canvas.fill(box, np.zeros(3, np.float32))
        canvas.frame(box, dice.paint())
    centre, reach = np.array(box.point(0.5, 0.5)), np.array([box.width, box.height]) / 2
    curves = [
        ring(dice, (dice.between(0.1, 0.6), dice.between(0.1, 0.6)), 0.2)[: dice.count(12, 49)]
        + dice.random.uniform(-0.35, 0.35, 2)
        for _ in range(dice.count(2, 5))
    ]
    canvas.lines([centre + curve * reach for curve in curves], dice.paint(), dice.count(1, 2))
    canvas.lines([centre + dice.random.uniform(-0.4, 0.4, (2, 2)) * reach], dice.paint(), 3)


def calipers(pane: Pane, face: Typeface, pen: int) -> None:
    canvas, dice = pane.canvas, pane.canvas.dice
    paint, arm = dice.paint(), round(dice.between(3, 8) * (0.6 + 0.5 * pen))
    for _ in range(dice.count(1, 4)):
        start = pane.spot().round()
        path = np.array([start, start + ((pane.spot() - start) * dice.between(0.2, 1)).round()])
        if dice.chance(0.25):
            radius = dice.between(0.05, 0.3) * pane.box.width
            path = start + ring(dice, (radius, radius * dice.between(0.5, 1)), dice.pick([0, 0, 0.15]))
        if dice.chance(0.7):
            dotted(canvas, path, paint, dice.count(1, pen))
        strokes = dice.pick([PLUS] * 5 + [CROSS] * 4 + [OPEN_PLUS, PLUS + CROSS, DIAMOND, SQUARE])
        for end in path[0], path[len(path) // 2]:
            canvas.lines([end.round() + arm * np.array(stroke) for stroke in strokes], paint, pen)
            if dice.chance(0.3):
                face.write(end[0] + arm + 2, end[1] + dice.between(-16, 4), 1, paint)


def cursor(pane: Pane, pen: int) -> None:
    """The line of a Doppler gate, an M-mode beam or a needle guide."""
    canvas, dice = pane.canvas, pane.canvas.dice
    top, gate, paint = np.array(pane.box.point(dice.between(0.35, 0.65), 0)), pane.spot(), dice.paint()
    if dice.chance(0.3):
        top[0] = gate[0]
    way = (gate - top) / (np.hypot(*(gate - top)) + 1e-3)
    dotted(canvas, np.array([top, top + way * pane.box.height * 0.95]), paint, pen)
    bar = turned(way, math.pi / 2) * dice.between(3, 12)
    canvas.lines(
        [gate + way * along + np.array([-bar, bar]) for along in (0, dice.between(4, 20))], paint, pen + 1
    )


def annotate(pane: Pane, face: Typeface) -> None:
    canvas, dice = pane.canvas, pane.canvas.dice
    pen = dice.pick([1, 1, 1, 1, 1, 2, 2, 2, 3, 4])
    if dice.chance(0.18):
        pane.colour_flow()
    if dice.chance(0.45):
        calipers(pane, face, pen)
    if dice.chance(0.2):
        cursor(pane, dice.count(1, 2))
    for _ in range(dice.count(1, 3) if dice.chance(0.5) else 0):
        label = face if dice.chance(0.3) else Typeface(canvas, dice.scale(9, dice.pick([22, 46])))
        x, y = pane.spot()
        paint = dice.paint()
        if dice.chance(0.1):
            plate = Box(x - 3, y - 2, 5 * label.line_height, label.line_height + 4)
            canvas.fill(plate, dice.shade() * dice.between(0, 0.6), keeps_area=plate.height < 24)
        elif dice.chance(0.04):
            paint = np.zeros(3, np.float32)
        label.write(x, y, 10, paint, dice.pick([1, 1, 1, 2, 4]))
    for _ in range(dice.count(1, 3) if dice.chance(0.3) else 0):
        symbol(canvas, pane.spot(), dice.between(3, 11), dice.paint())
    if dice.chance(0.1):
        side = dice.between(0.08, 0.2) * canvas.width
        body_mark(canvas, Box(*pane.box.point(dice.pick([0, 0.8]), dice.between(0.1, 0.75)), side, side))
