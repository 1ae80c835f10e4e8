"""Measures what PSNR misses: false bright spots, and lost focus. docs/presets.md defines the measures."""

from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from . import Array, to_bytes
from .command import process, read
from .speckle import bmode


def even_tissue(seed: int) -> Array:
    """Compounded and smoothed speckle that fades with depth, under a scanner's grey map."""
    rng = np.random.default_rng(seed)
    db = np.repeat(np.linspace(-14, rng.uniform(-50, -30), 384)[:, None], 384, 1)
    axial = rng.uniform(1, 2.5)
    seeds = range(100 * seed, 100 * seed + rng.integers(1, 4))
    frames = [next(bmode(db, (axial, 2 * axial), 60, frame_seed))[0] for frame_seed in seeds]
    grey = ndimage.gaussian_filter(np.mean(frames, 0), rng.uniform(0, 0.6) * axial)
    return to_bytes(255 * (grey / 255) ** rng.uniform(1.2, 3.2))


def count_spots(picture: Array) -> int:
    height = picture.astype(np.float32) - cv2.medianBlur(picture, 41)
    deviation = 1.48 * cv2.medianBlur(np.minimum(4 * abs(height), 255).astype(np.uint8), 41) / 4
    return int(ndimage.label((height > np.maximum(8, 5 * deviation))[20:-20, 20:-20])[1])


def false_spots(options: str) -> float:
    """In a million pixels of even tissue, which has none."""
    pictures = process(options, {str(seed): even_tissue(seed) for seed in range(12)})
    return 1e6 * sum(map(count_spots, pictures.values())) / (len(pictures) * 344**2)


def gradient(picture: Array, sigma: float) -> Array:
    levels = picture.astype(np.float32)
    return np.array([ndimage.gaussian_filter(levels, sigma, order) for order in ((1, 0), (0, 1))])


def focus(before: Array, after: Array, tissue: Array) -> tuple[float, float, float]:
    """Roughness left, edges kept, and halo."""
    scale = max(1, np.sqrt(tissue.sum()) / 400)
    coarse = gradient(before, 2 * scale)
    yy, xx, xy = (
        ndimage.gaussian_filter(coarse[i] * coarse[j], 6 * scale) for i, j in ((0, 0), (1, 1), (0, 1))
    )
    strength = np.hypot(*coarse) * np.hypot(yy - xx, 2 * xy) / (yy + xx + 1e-6)
    borders = tissue & (strength > np.percentile(strength[tissue], 98))
    fine = [gradient(picture, 0.8 * scale) for picture in (before, after)]
    rough = [np.median(np.hypot(*g)[tissue]) for g in fine]
    steep = [((g * coarse).sum(0)[borders] / np.hypot(*coarse)[borders]).mean() for g in fine]
    around = np.ones((int(12 * scale) | 1,) * 2)
    beyond = (after > cv2.dilate(before, around) + 2.0) | (after < cv2.erode(before, around) - 2.0)
    return rough[1] / rough[0], steep[1] / steep[0], beyond[tissue].mean()


def targets(picture: Array, tissue: Array) -> tuple[Array, Array]:
    """What to add to the picture for six bright points, and for two faint lesions."""
    scale, rng = max(1, np.sqrt(tissue.sum()) / 400), np.random.default_rng(int(picture.sum()))
    room = np.argwhere(tissue & (cv2.dilate(picture, np.ones((9, 9))) < 170))
    y, x = np.indices(picture.shape) / scale
    away = [np.hypot(y - py / scale, x - px / scale) for py, px in rng.choice(room, 8)]
    points = np.max([80 * np.exp(-0.5 * (r / 1.8) ** 2) for r in away[:6]], 0)
    return points, -0.25 * picture * (np.minimum(away[6], away[7]) < 12)


def real_scans(options: str, screens: str) -> Array:
    """Roughness, edges, halo, points and lesions of each labelled scan, cropped to its tissue."""
    pictures, tissue = {}, {}
    for path in sorted(Path(screens, "pictures").glob("*.png")):
        inside = read(Path(screens, "labels", path.name)) == 255
        if inside.sum() > 30_000 and not path.name.startswith("other"):
            bounds = ndimage.find_objects(inside.astype(int))[0]
            pictures[path.stem], tissue[path.stem] = read(path)[bounds], inside[bounds]
    added = {name: targets(picture, tissue[name]) for name, picture in pictures.items()}
    plain = process(options, pictures)
    planted = process(options, {name: to_bytes(pictures[name] + sum(added[name])) for name in pictures})

    def kept(name: str, target: Array) -> float:
        return float(((planted[name] - plain[name].astype(float)) * target).sum() / (target**2).sum())

    return np.array(
        [
            [*focus(pictures[name], plain[name], tissue[name]), *(kept(name, t) for t in added[name])]
            for name in pictures
        ]
    )
