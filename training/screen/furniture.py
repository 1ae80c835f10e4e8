"""All that a scanner shows around its scan: panels, bars, rulers, curves, thumbnails, forms and dialogs."""

import cv2
import numpy as np

from . import marks
from .canvas import Box, Canvas
from .dice import to_bytes
from .panes import coloured, grey_map
from .text import Typeface
from .tissue import tissue


def panel(canvas: Canvas, box: Box, face: Typeface) -> None:
    """A banner, a menu or a row of buttons."""
    dice = canvas.dice
    shade = dice.shade()
    canvas.fill(box, shade, dice.pick([1, 1, dice.between(0.4, 1.6)]))
    paint = dice.paint() if shade.mean() < 130 else dice.shade() * 0.3
    columns = max(1, int(box.width / dice.between(50, 200)))
    rows = max(1, min(12, int(box.height / face.line_height / dice.between(1, 3))))
    button, filled = dice.shade() if dice.chance(0.45) else None, dice.between(0, 1)
    for index in range(rows * columns):
        cell = box.part(
            (index % columns + 0.05) / columns, (index // columns + 0.08) / rows, 0.9 / columns, 0.84 / rows
        )
        if button is not None and dice.chance(0.8):
            canvas.fill(cell, button, dice.pick([1, 0.6]))
        if dice.chance(filled):
            face.write(cell.x + 2, cell.y, int(1.5 * cell.width / face.line_height) + 1, paint)


def form(canvas: Canvas, box: Box, face: Typeface) -> None:
    """A dialog, such as the one for a patient's details."""
    dice = canvas.dice
    shade = np.full(3, dice.between(170, 255), np.float32) if dice.chance(0.55) else dice.shade()
    canvas.fill(box, shade)
    paint = dice.paint() if shade.mean() < 130 else dice.shade() * 0.3
    field, columns = dice.pick([np.full(3, 255, np.float32), dice.shade(), None]), dice.count(1, 3)
    rows = max(1, min(14, int(box.height / face.line_height / dice.between(1.3, 4))))
    for index in range(rows * columns):
        cell = box.part(
            (index % columns + 0.04) / columns, (index // columns + 0.2) / rows, 0.9 / columns, 0.7 / rows
        )
        if field is not None and dice.chance(0.8):
            canvas.fill(cell.part(0.4, 0, dice.between(0.3, 0.6), 1), field)
        if dice.chance(0.85):
            face.write(cell.x, cell.y, int(1.3 * cell.width / face.line_height) + 1, paint)
    if dice.chance(0.5):
        canvas.fill(box.part(0, 0, 1, 0.06), dice.shade())


def dialog(canvas: Canvas, box: Box, face: Typeface) -> None:
    """A window over the scan: a message, a menu or a small form. It may be as dark as the field."""
    dice = canvas.dice
    dark, light = np.full(3, dice.between(0, 70), np.float32), np.full(3, dice.between(150, 255), np.float32)
    shade = dice.pick([dark, dark, dark * dice.between(0, 0.3), dice.shade(), dice.shade(), light])
    paint = dice.paint() if shade.mean() < 130 else dice.shade() * 0.3
    if dice.chance(0.85 if shade.max() < 15 else 0.5):
        rim = dice.count(1, 4)
        outer = Box(box.x - rim, box.y - rim, box.width + 2 * rim, box.height + 2 * rim)
        canvas.fill(outer, dice.pick([paint, dice.shade() + 40]))
    canvas.fill(box, shade, dice.pick([1, 1, 1, dice.between(0.6, 1.4)]))
    rows = max(1, min(12, int(box.height / face.line_height / dice.between(1, 2.2))))
    has_title, has_buttons, has_fields = (rows > 1 and dice.chance(chance) for chance in (0.5, 0.5, 0.35))
    field, filled = dice.pick([dice.shade(), shade * 0.4, shade + 25, light]), dice.between(0.4, 1.3)
    for index in range(rows):
        row = box.part(0, index / rows, 1, 1 / rows)
        places = [row.part(0.04, 0.1, 0.92, 0.8)]
        if has_title and index == 0:
            canvas.fill(row, dice.shade())
        elif has_buttons and index == rows - 1:
            places = [row.part(x, 0.1, 0.25, 0.75) for x in dice.pick([(0.38,), (0.15, 0.6), (0.42, 0.7)])]
            for place in places:
                canvas.fill(place, field)
        elif has_fields:
            canvas.fill(row.part(0.4, 0.1, 0.55, 0.8), field)
        for place in places:
            if index == 0 or dice.chance(filled):
                face.write(place.x, place.y, int(1.7 * place.width / face.line_height) + 1, paint)


def bar(canvas: Canvas, box: Box) -> None:
    """The grey map, or the colours of flow."""
    dice = canvas.dice
    ramp = np.linspace(255, 0, int(box.height) + 2)[:: dice.pick([1, 1, 1, -1]), None].repeat(
        int(box.width) + 1, 1
    )
    if dice.chance(0.2):
        ramp = ramp // 16 * 16
    flow = cv2.applyColorMap(to_bytes(ramp), dice.pick([cv2.COLORMAP_JET, cv2.COLORMAP_HOT]))[..., ::-1]
    canvas.paste(box.x, box.y, coloured(ramp, grey_map(dice)) if dice.chance(0.75) else flow)


def ruler(canvas: Canvas, box: Box, face: Typeface, lying: bool = False) -> None:
    """Ticks down the left of a box, or along its top."""
    dice = canvas.dice
    paint, ticks, long = dice.paint(), dice.count(5, 30), dice.between(1, 9)
    reach = np.array([0, long] if lying else [long, 0])
    places = np.array([box.point(at, 0) if lying else box.point(0, at) for at in np.linspace(0, 1, ticks)])
    strokes = [np.array([at, at + reach * (1 if index % 5 else 1.7)]) for index, at in enumerate(places)]
    canvas.lines(strokes + [places] * dice.chance(0.25), paint, dice.pick([1, 1, 2]))
    for x, y in places[::5] + 2 * reach if dice.chance(0.6) else []:
        face.write(x, y - 6 * (not lying), 2, paint)
    if dice.chance(0.5):
        marks.symbol(canvas, places[dice.count(0, ticks - 1)] - reach, dice.between(3, 8), dice.paint())


def ecg(canvas: Canvas, box: Box) -> None:
    dice = canvas.dice
    x = np.arange(int(box.width) + 2)
    beat = x / dice.between(50, 200) % 1
    waves = [(0.15, 0.04, 0.15), (0.3, 0.012, 1), (0.33, 0.012, -0.3), (0.6, 0.06, 0.3)]
    rise = sum(size * np.exp(-(((beat - at) / width) ** 2)) for at, width, size in waves)
    y = box.y + box.height * (1 - rise) + dice.between(0, 1.5) * dice.clouds(len(x), 1, 6, 1)[0]
    canvas.lines([np.c_[box.x + x, y]], dice.paint(), dice.pick([1, 1, 2]))


def thumbnails(canvas: Canvas, box: Box) -> None:
    """Small copies of stored screens, in a row or a column."""
    dice, side = canvas.dice, int(min(box.width, box.height, 0.12 * canvas.width))
    for index in range(dice.count(1, 6) if side > 20 else 0):
        y, x = np.mgrid[: int(0.75 * side), : side - 4] / side - np.array([0.05, 0.48])[:, None, None]
        inside = (abs(x) < np.minimum(y + dice.pick([0, 0.1, 1]), 0.38)) & (np.hypot(x, y) < 0.65) & (y > 0)
        small = cv2.resize(tissue(dice, 128, 96), inside.shape[::-1], interpolation=cv2.INTER_AREA) * inside
        step = (index * side, 0) if box.width > box.height else (0, index * 0.82 * side)
        canvas.paste(box.x + step[0], box.y + step[1], small[..., None].repeat(3, 2))


def surround(canvas: Canvas, stage: Box, face: Typeface) -> None:
    """Fills the margins round the `stage`, where the scan is. Some of it strays onto the scan."""
    dice, whole = canvas.dice, canvas.box
    right, bottom = stage.point(1, 1)
    reach = [
        dice.pick([1, dice.between(1, 1.5), dice.between(0.5, 1), dice.between(0.5, 1)]) for _ in range(4)
    ]
    under, beside = (whole.height - bottom) * reach[2], (whole.width - right) * reach[3]
    margins = [
        (
            0.5,
            Box(0, 0, whole.width, stage.y * reach[0]).part(
                *dice.pick([(0, 0, 1, 1)] * 3 + [(0.15, 0, 0.85, 1)])
            ),
        ),
        (0.15, Box(0, stage.y, stage.x * min(reach[1], 1.02), stage.height)),
        (0.28, Box(0, whole.height - under, whole.width, under)),
        (0.15, Box(whole.width - beside, stage.y, beside, stage.height)),
    ]
    for index, (chance, box) in enumerate(margins):
        if dice.chance(chance) and min(box.width, box.height) > 4:
            panel(canvas, box, face)
        if index and dice.chance(0.07):
            thumbnails(canvas, box)
    for row in range(dice.count(1, 2) if dice.chance(0.15) else 0):
        # Shaded strips of settings, which may lie on the scan.
        tall, left = 1.3 * face.line_height, dice.between(0, 0.4)
        strip = Box(
            left * whole.width,
            max(0, stage.y - (row + 0.9) * tall),
            whole.width * dice.between(0.3, 1 - left),
            tall,
        )
        canvas.fill(strip, np.full(3, dice.between(40, 130), np.float32), dice.between(0.3, 1))
        for x in np.arange(strip.x + 5, strip.x + strip.width - 70, dice.between(90, 200)):
            face.write(x, strip.y, 9, np.full(3, 240, np.float32))
    for _ in range(dice.pick([0, 1, 1, 1, 2])):
        x = dice.pick([dice.between(0, stage.x + 10), dice.between(right - 20, whole.width - 10)])
        bar(
            canvas,
            Box(
                x,
                whole.height * dice.between(0.08, 0.5),
                dice.between(5, 22),
                whole.height * dice.between(0.1, 0.45),
            ),
        )
    paint = dice.paint()
    for _ in range(dice.count(0, 5)):
        face.write(*whole.point(dice.between(0, 0.85), dice.between(0, 0.02)), 24, paint, dice.count(1, 2))
    for _ in range(dice.count(0, 4)):
        x = dice.pick(
            [dice.between(0, 15), right + dice.between(-40, 20), whole.width * dice.between(0.8, 0.92)]
        )
        face.write(
            x,
            whole.height * dice.between(0.07, 0.7),
            10,
            dice.pick([paint, dice.paint()]),
            int(dice.scale(1, 18)),
        )
    for _ in range(dice.count(0, 2)):
        face.write(*whole.point(dice.between(0, 0.8), dice.between(0.85, 0.97)), 28, paint, dice.count(1, 2))
    if dice.chance(0.25):
        ecg(
            canvas,
            whole.part(
                dice.between(0.02, 0.2),
                dice.between(0.7, 0.9),
                dice.between(0.3, 0.8),
                dice.between(0.03, 0.1),
            ),
        )
    if dice.chance(0.2):
        marks.body_mark(canvas, whole.part(dice.pick([0.03, 0.85]), dice.between(0.5, 0.82), 0.1, 0.14))
    if dice.chance(0.25):
        # The curve of the gain against depth.
        x = dice.pick([stage.x, right]) + dice.between(-30, 30) + dice.noise(7, 1)[0] * dice.between(0, 8)
        canvas.lines([np.c_[x, np.linspace(stage.y, bottom, 7)]], dice.paint())
    if dice.chance(0.25):
        side = int(dice.between(14, 45))
        logo = np.dstack([dice.clouds(side, side, 7, 7)] * 3) * 70 + dice.colour()
        canvas.paste(*whole.point(dice.pick([0.005, 0.93]), dice.between(0, 0.1)), logo)
