"""Things that are no scanner's screen: photographs, films, X-rays, slices, documents and test cards."""

import string
from functools import cache
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

from .canvas import LENIENT, Canvas
from .dice import Array, Dice, blur, to_bytes
from .marks import ring
from .text import Typeface

# Those of scikit-image are CC0 or in the public domain. Its astronaut and its camera are left out, to be
# scored on. docs/training.md credits the others.
TEXTURES = ["brick.png", "cell.png", "clock_motion.png", "coins.png", "grass.png", "gravel.png", "text.png"]
TEXTURES += ["hubble_deep_field.jpg", "ihc.png", "retina.jpg"]
SCENES = [("skimage", f"data/{name}") for name in ("chelsea.png", "coffee.png", "rocket.jpg")]
SCENES += [("sklearn", f"datasets/images/{name}") for name in ("china.jpg", "flower.jpg")]
SCENES += [("matplotlib", "mpl-data/sample_data/grace_hopper.jpg")]
PHOTOGRAPHS = [("skimage", f"data/{name}") for name in TEXTURES] + 3 * SCENES
# What gather.py found, by folder.
GATHERED: dict[str, list[Array]] = {}


def load_gathered(pictures: Path) -> None:
    for name in "photographs", "slices":
        paths = sorted((pictures / name).glob("*.webp"))
        if not paths:
            raise FileNotFoundError(f"{pictures} lacks {name}, which training.screen.gather makes")
        GATHERED[name] = [np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)) for path in paths]


@cache
def load(package: str, path: str) -> Array:
    return np.asarray(cv2.imread(str(files(package) / path), cv2.IMREAD_COLOR_RGB))


def cutting(dice: Dice, whole: Array, width: int, height: int) -> Array:
    """All or a part of a picture, any way up."""
    whole = np.rot90(whole, dice.pick([0, 0, 0, 1, 2, 3]))[:, :: dice.sign()]
    zoom = dice.between(dice.pick([0.25, 0.5, 1]), 1)
    rows, columns = (int(side * zoom * min(1, dice.between(0.8, 1.1))) for side in whole.shape[:2])
    top, left = dice.count(0, whole.shape[0] - rows), dice.count(0, whole.shape[1] - columns)
    part = whole[top : top + rows, left : left + columns]
    return cv2.resize(np.ascontiguousarray(part), (width, height), interpolation=cv2.INTER_CUBIC)


def bent(dice: Dice, rgb: Array) -> Array:
    height, width = rgb.shape[:2]
    grain = dice.scale(0.04, 0.5) * width
    steps = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in (width, height)), sparse=True)
    across, down = (
        at + dice.clouds(width, height, grain, grain) * grain * dice.between(0, 0.3) for at in steps
    )
    return cv2.remap(rgb, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def photograph(dice: Dice, width: int, height: int) -> Array:
    whole = dice.pick(GATHERED["photographs"]) if dice.chance(0.87) else load(*dice.pick(PHOTOGRAPHS))
    rgb = cutting(dice, whole, width, height)
    if dice.chance(0.5):
        rgb = rgb[..., dice.random.permutation(3)].copy()
    # So few photographs would be learnt by heart if they were not bent and recoloured.
    if dice.chance(0.25):
        rgb = bent(dice, rgb)
    if dice.chance(0.25):
        knots = dice.random.uniform(-30, 285, (dice.count(2, 5), 1)) + dice.noise(3, 1) * dice.between(0, 50)
        knots = knots + dice.noise(3, len(knots)) * dice.between(0, 40)
        curves = [np.interp(np.linspace(0, len(knots) - 1, 256), range(len(knots)), knot) for knot in knots.T]
        rgb = cv2.LUT(rgb, to_bytes(np.dstack(curves)))
    return rgb


def still_life(dice: Dice, width: int, height: int) -> Array:
    """A few shaded things, with their shadows, on a plain ground."""
    plain = np.full(3, dice.pick([0, 255, dice.between(0, 255)])) if dice.chance(0.6) else dice.colour()
    rgb = to_bytes((1 + dice.between(0, 0.15) * dice.clouds(width, height, 200, 200))[..., None] * plain)
    skins = [dice.pick([photograph, landscape])(dice, width, height) for _ in range(2)]
    count = int(dice.scale(1, 16))
    for _ in range(count):
        radius = dice.between(0.2, 0.5) * height / count**0.5
        shape = ring(dice, (radius, radius * dice.pick([1, dice.scale(0.2, 1.6)])), dice.between(0, 0.12))
        shape = shape[:: dice.pick([1, 1, 12])] + dice.random.uniform(0.2, 0.8, 2) * (width, height)
        mask = cv2.fillPoly(np.zeros((height, width), np.uint8), [shape.astype(np.int32)], 255)
        shade = cv2.blur(np.roll(mask, int(radius / 5) * dice.sign(), (0, 1)), (int(radius / 2) + 1,) * 2)
        cv2.subtract(rgb, cv2.multiply(rgb, cv2.merge([shade] * 3), scale=dice.between(0, 0.5) / 255), rgb)
        texture = dice.between(0, 1)
        skin = cv2.add(
            cv2.convertScaleAbs(dice.pick(skins), alpha=texture),
            (*((1 - texture) * dice.colour()).tolist(), 0),
        )
        cv2.copyTo(cv2.multiply(skin, cv2.merge([shade // 2 + 127] * 3), scale=1 / 255), mask, rgb)
    return rgb


def blob(dice: Dice, width: int, height: int, radius: float) -> Array:
    """A polygon or a rounded shape, somewhere."""
    path = ring(dice, (radius, radius * dice.scale(0.1, 1)), dice.between(0, 0.3))[
        :: dice.pick([1, 1, 12, 16])
    ]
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


def surface(dice: Dice) -> Array:
    """A wall, a floor or a sky: plain, with rows of windows or boards, or with a texture."""
    hue = 1 + (dice.colour() / 255 - 0.5) * dice.scale(0.1, 1.5)
    grey = np.full((96, 96), dice.scale(25, 230), np.float32)
    grey *= 1 + dice.between(0, 0.25) * dice.clouds(96, 96, dice.scale(2, 90), dice.scale(2, 90))
    if dice.chance(0.55):
        across, down = (np.arange(96) / dice.scale(4, 60) % 1 < dice.between(0.4, 1.1) for _ in range(2))
        grey[np.outer(down, across)] *= dice.scale(0.2, 4)
    return photograph(dice, 96, 96) if dice.chance(0.2) else to_bytes(grey[..., None] * hue)


def room(dice: Dice, width: int, height: int) -> Array:
    """Surfaces seen in perspective, as indoors or in a street, and their lamps."""
    rgb = cv2.resize(surface(dice), (width, height), interpolation=cv2.INTER_LINEAR)
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
    for index in range(int(dice.scale(3, 40))):
        size = [int(side * dice.scale(0.15, 2) / (1 + index) ** 0.4) + 8 for side in (width, height)]
        slant = dice.random.uniform(0, dice.pick([0.01, 0.35]), (4, 2)) * dice.pick([(0, 1), (1, 0)])
        quad = (abs(corners - slant) * size).astype(np.float32)
        left, top = (
            dice.count(-side // 2, whole - side // 2)
            for side, whole in zip(size, (width, height), strict=True)
        )
        view = rgb[max(top, 0) : top + size[1], max(left, 0) : left + size[0]]
        warp = cv2.getPerspectiveTransform(
            corners * 95, quad + np.array([min(left, 0), min(top, 0)], np.float32)
        )
        if view.size:
            cv2.warpPerspective(
                surface(dice), warp, view.shape[1::-1], view, borderMode=cv2.BORDER_TRANSPARENT
            )
    for _ in range(dice.count(0, 12) * dice.count(0, 1)):
        cv2.fillPoly(rgb, [blob(dice, width, height, dice.scale(2, 25))], dice.paint().tolist(), cv2.LINE_AA)
    light = np.exp(dice.between(0, 0.7) * dice.clouds(width, height, 220, 160))
    return to_bytes(rgb * light[..., None])


def landscape(dice: Dice, width: int, height: int) -> Array:
    """Bands of sky, hills, water and leaves, each with detail at every scale."""
    w, h = width // 2, height // 2
    rgb, rows, vivid = np.zeros((h, w, 3), np.float32), np.arange(h)[:, None], dice.scale(0.1, 1)
    for band in range(dice.count(1, 5)):
        slope, stretch = dice.between(0.1, 1), dice.pick([1, 1, dice.scale(0.3, 4)])
        detail = sum(
            dice.clouds(w, h, grain * stretch, grain) * (grain / 64) ** slope for grain in (1, 3, 8, 22, 64)
        )
        detail = np.tanh(detail * dice.scale(0.2, 3))[..., None]
        first, second = (vivid * dice.colour() + (1 - vivid) * dice.between(0, 255) for _ in range(2))
        ridge = sum(dice.clouds(w, 1, grain, 1) * grain for grain in (3, 12, 50)) * dice.between(0, 0.6)
        below = rows + ridge > (dice.between(0.1, 0.9) * h if band else -1e6)
        np.copyto(rgb, first + (second - first) * (0.5 + 0.5 * detail), where=below[..., None])
    return cv2.resize(to_bytes(rgb), (width, height), interpolation=cv2.INTER_CUBIC)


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
    grey: Array = np.full((height, width), dice.between(50, 150), np.float32)
    if dice.chance(0.5):
        grain = dice.scale(8, 40)
        grey += np.clip(dice.clouds(width, height, grain, grain) * 3, -1, 1) * dice.between(10, 45)
    for _ in range(dice.count(3, 25)):
        shape, level = blob(dice, width, height, width * dice.scale(0.02, 0.4)), dice.between(0, 230)
        cv2.fillPoly(grey, [shape], level)
        cv2.polylines(grey, [shape], True, dice.pick([level, level, 40, 255]), dice.count(1, 7))
    size = dice.between(0.3, 0.48) if dice.chance(0.65) else dice.between(0.5, 1)
    radius = size * min(width, height)
    skin = (ring(dice, (radius, radius * dice.between(0.7, 1)), 0.04) + (width / 2, height / 2)).astype(
        np.int32
    )
    grain = dice.scale(1, 4)
    if dice.chance(0.7):
        # Organs have no corners.
        steps, bend = np.mgrid[:height, :width][::-1].astype(np.float32), dice.scale(25, 120)
        across, down = (at + dice.clouds(width, height, bend, bend) * bend * 0.2 for at in steps)
        grey = cv2.remap(grey, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        grey = grey + dice.between(0, 14) * dice.clouds(width, height, bend / 3, bend / 3)
    grey += dice.scale(1, 10) * dice.clouds(width, height, grain, grain)
    grey *= cv2.fillPoly(np.zeros_like(grey), [skin], 1)
    cv2.polylines(grey, [skin], True, dice.between(60, 255), dice.count(1, 14))
    # A slice has few samples, and is often enlarged.
    shrink = dice.pick([1, dice.between(0.2, 0.6)])
    grey = cv2.resize(
        blur(grey, dice.scale(0.6, 3)), None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA
    )
    grey = grey + dice.between(0, 5) * dice.noise(*grey.shape[::-1]) * (grey > 5)
    grey = cv2.resize(grey, (width, height), interpolation=dice.pick([cv2.INTER_NEAREST, cv2.INTER_LINEAR]))
    return np.dstack([to_bytes(grey)] * 3)


def real_section(dice: Dice, width: int, height: int) -> Array:
    """A real slice, with the noise of a lower dose, and as few samples as a slice may have."""
    samples = int(dice.scale(64, 400))
    grey = cutting(dice, dice.pick(GATHERED["slices"]), samples, samples)[..., 0].copy()
    if dice.chance(0.5):
        grey = bent(dice, grey)
    noise = blur(dice.noise(samples, samples), dice.between(0.3, 1)) * dice.scale(1, 16)
    grey = to_bytes(grey + noise * (grey > dice.pick([-1, 5])))
    return np.dstack([cv2.resize(grey, (width, height), interpolation=cv2.INTER_CUBIC)] * 3)


def print_on(page: Canvas) -> Array:
    """How much ink covers each pixel: running text in columns, and the rules of a table or a chart."""
    dice, face = page.dice, Typeface(page, page.dice.scale(7, 40))
    face.in_segments = False
    letters = dice.pick([string.ascii_lowercase + "aeeinost"] * 5 + [string.ascii_letters, string.digits])
    text = np.hstack([face.letter(" " if dice.chance(0.17) else letters) for _ in range(400)])
    text, ink = np.tile(text, 3), np.zeros((page.height, page.width), np.uint8)
    columns, margin = dice.pick([1, 1, 1, 2, 3]), dice.between(0, 0.15)
    step, ragged = int(len(text) * dice.between(1, 1.7)), dice.pick([0.1, 0.1, 0.3, 0.9])
    for column in range(columns):
        box = page.box.part(margin, margin, 1 - 2 * margin, dice.between(0.5, 1) - margin)
        box = box.part(column / columns, 0, 0.95 / columns, 1)
        for y in range(int(box.y), int(box.y + box.height), step):
            length = box.width * (dice.between(0, 1) if dice.chance(ragged) else 1) * dice.chance(0.9)
            place, line = page.overlap(
                box.x, y, text[:, dice.count(0, text.shape[1] // 3) :][:, : int(length)]
            )
            ink[place] = line
    for _ in range(dice.pick([0, 0, dice.count(1, 12)])):
        ink[dice.count(0, page.height - 1)] = ink[:, dice.count(0, page.width - 1)] = 255
    return ink


def document(dice: Dice, width: int, height: int) -> Array:
    """A printed page: as it was made, scanned, or photographed."""
    paper = np.full(3, 255.0) if dice.chance(0.4) else dice.between(150, 240) + dice.colour() / 16
    page = Canvas(dice, np.empty((height, width, 3), np.uint8))
    shades = np.linspace(paper, dice.shade() * dice.between(0, 0.6), 256)[None]
    page.rgb = cv2.LUT(cv2.merge([print_on(page)] * 3), to_bytes(shades))
    for _ in range(dice.pick([0, 0, 1, 2])):
        size = (int(side * dice.between(0.15, 0.5)) for side in (width, height))
        page.paste(*page.box.point(dice.between(0, 0.6), dice.between(0, 0.6)), photograph(dice, *size))
    if dice.chance(0.4):
        return page.rgb
    turn = cv2.getRotationMatrix2D(
        (width / 2, height / 2), dice.sign() * dice.scale(0.2, 30), dice.between(0.75, 1.4)
    )
    desk = dice.pick([paper, dice.shade()]).tolist()
    rgb = cv2.warpAffine(page.rgb, turn, (width, height), borderValue=desk)
    return to_bytes(rgb * (1 + dice.between(0, 0.2) * dice.clouds(width, height, 400, 400))[..., None])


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
    by_camera = [photograph] * 17 + [collage] + [room] * 3 + [landscape] + [still_life] * 2
    kind = dice.pick(by_camera + [radiograph, section, real_section, document] * 4 + [drawing] * 2)
    rgb = kind(dice, width, height)
    has_signs = kind in by_camera and dice.chance(0.15)
    if has_signs:
        # Signs and print, seen at a slant.
        sign = Canvas(dice, np.ascontiguousarray(rgb))
        for _ in range(dice.count(1, 6)):
            place = sign.box.point(dice.between(0, 0.7), dice.between(0, 0.8))
            Typeface(sign, dice.scale(10, 60)).write(
                *place, 20, dice.pick([dice.shade(), dice.paint()]), dice.count(1, 4)
            )
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), dice.sign() * dice.scale(4, 100), 1.15)
        rgb = cv2.warpAffine(sign.rgb, turn, (width, height), borderMode=cv2.BORDER_REFLECT)
    if dice.chance(0.3):
        sharpness = dice.scale(0.4, 3)
        rgb = cv2.addWeighted(rgb, 1 + sharpness, blur(rgb, dice.scale(0.8, 4)), -sharpness, 0)
    if dice.chance(0.3):
        rgb = np.dstack([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)] * 3)
    gain = dice.scale(0.06, 0.5) if kind in by_camera and dice.chance(0.24) else dice.between(0.8, 1.2)
    rgb = cv2.LUT(rgb, to_bytes(255 * gain * np.linspace(0, 1, 256) ** dice.scale(0.6, 1.8)))
    if dice.chance(0.4):
        noise = dice.noise(width, height)[..., None]
        if kind in by_camera and dice.chance(0.5):
            noise = np.dstack([dice.noise(width, height) for _ in range(3)])
        rgb = to_bytes(rgb + noise * dice.scale(2, 30) * min(gain, 1))
    if kind in by_camera and dice.chance(0.1):
        # Through an endoscope or a microscope.
        radius = dice.between(0.45, 0.65) * height
        field = ring(dice, (radius, radius))[:: dice.pick([1, 1, 6])] + (
            width * dice.between(0.45, 0.6),
            height / 2,
        )
        rgb = rgb * cv2.fillPoly(np.zeros((height, width), np.uint8), [field.astype(np.int32)], 1)[..., None]
    canvas = Canvas(dice, rgb)
    canvas.truth[..., LENIENT] = 255 * (has_signs or kind in (document, photograph))
    if dice.chance(0.27):
        bars, black = dice.between(0.04, 0.25), np.zeros(3, np.float32)
        for start in 0, 1 - bars:
            lying = width < 1.5 * height or bars < 0.16
            canvas.fill(
                canvas.box.part(0, start, 1, bars + 0.002)
                if lying
                else canvas.box.part(start, 0, bars + 0.002, 1),
                black,
            )
    if dice.chance(0.1):
        rim, mount = dice.between(0.01, 0.15), np.full(3, dice.pick([0, 0, 255]), np.float32)
        for x, y, wide, tall in (0, 0, 1, rim), (0, 1 - rim, 1, 1), (0, 0, rim, 1), (1 - rim, 0, 1, 1):
            canvas.fill(canvas.box.part(x, y, wide, tall), mount)
    face = Typeface(canvas, dice.scale(10, 32))
    for _ in range(dice.count(1, 4) if dice.chance(0.3) else 0):
        x, y = canvas.box.point(dice.between(0, 0.8), dice.pick([0.02, 0.88, dice.between(0, 1)]))
        face.write(x, y, int(dice.scale(1, 30)), dice.paint(), dice.count(1, 2))
    return canvas
