"""Scores the region `auto` on labelled screens.

A folder holds pictures/NAME.png and labels/NAME.png. A label is 255 on tissue, which must be filtered; 0 on
text, traces and colour, which must be kept; and 128 where either will do.
"""

from pathlib import Path

import cv2
import numpy as np

from . import Array
from .command import process, read

Labelled = dict[str, tuple[Array, Array]]


def grabbed(picture: Array) -> Array:
    """As a cheap frame grabber would deliver it: with noise, and as JPEG."""
    noise = np.random.default_rng(0).normal(0, 3, picture.shape[:2])[..., None]
    noisy = np.clip(picture + noise + 4, 0, 255).astype(np.uint8)
    jpeg = cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))


def stamped(picture: Array, label: Array) -> tuple[Array, Array]:
    """With text and calipers on its tissue. In the new label, they are all that must be kept."""
    rng, scale = np.random.default_rng(int(picture.sum())), max(picture.shape) / 800
    dark = cv2.blur(picture, (31, 31)).max(2) < 140
    room = np.argwhere((cv2.erode(label, np.ones((15, 15))) == 255) & dark)
    ink, thick = np.zeros(label.shape, np.uint8), max(1, round(scale * rng.uniform(1, 2)))
    if len(room):
        corner, *crosses = (tuple(map(int, place[::-1])) for place in rng.choice(room, 3))
        text, size = rng.choice(["RT LOBE", "1.84 cm", "SAG 2"]), max(0.4, scale * rng.uniform(0.45, 0.9))
        cv2.putText(ink, text, corner, 0, size, 255, thick, cv2.LINE_AA)
        for cross in crosses:
            shape = rng.choice([cv2.MARKER_CROSS, cv2.MARKER_TILTED_CROSS])
            cv2.drawMarker(ink, cross, 255, shape, max(9, int(14 * scale)), thick)
    paint, cover = rng.choice([(255, 255, 255), (215, 215, 215), (60, 235, 235)]), ink[..., None] / 255
    tissue = (label == 255) & (cv2.dilate(ink, np.ones((17, 17))) == 0)
    painted = (picture * (1 - cover) + paint * cover + 0.5).astype(np.uint8)
    return painted, np.where(ink > 190, 0, np.where(tissue, 255, 128))


def shares(picture: Array, inverted: Array, label: Array) -> tuple[float, float]:
    """The share of the tissue that was filtered, and the share of what must be kept that was changed."""
    changed = (inverted != picture).any(2)
    # Inverting cannot show on mid-grey.
    visible = abs(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) - 127.5) > 2
    tissue, kept = changed[visible & (label == 255)], changed[visible & (label == 0)]
    return tissue.mean() if tissue.size else 1.0, kept.mean() if kept.size else 0.0


def score(screens: Labelled) -> tuple[float, int]:
    """The share of the screens that pass, and the number that are grossly wrong."""
    inverted = process("--chain levels:black=255:white=0", {name: pair[0] for name, pair in screens.items()})
    found = [shares(picture, inverted[name], label) for name, (picture, label) in screens.items()]
    passed = sum(tissue >= 0.95 and harmed <= 0.01 for tissue, harmed in found)
    return passed / len(found), sum(tissue < 0.7 or harmed > 0.1 for tissue, harmed in found)


def scores(folder: str) -> list[tuple[float, int]]:
    """The score of the screens as they are, grabbed, and stamped."""
    plain = {
        path.stem: (read(path, cv2.IMREAD_COLOR), read(Path(folder, "labels", path.name)))
        for path in sorted(Path(folder, "pictures").glob("*.png"))
    }
    scans = [name for name in plain if min(plain[name][1].shape) >= 200 and not name.startswith("other")]
    return [
        score(plain),
        score({name: (grabbed(picture), label) for name, (picture, label) in plain.items()}),
        score({name: stamped(*plain[name]) for name in scans}),
    ]
