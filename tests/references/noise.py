"""A blind estimate of the noise, from histograms of 2x2 mixed differences."""

import numpy as np

from . import Array

BLACK, WHITE = 4, 250  # boxes that touch the background or burnt-in text are left out
LAGS = (1, 2, 4, 8, 16, 32)
MIN_SHARE = 0.02  # with fewer usable boxes, the picture counts as free of noise
ROUNDING = 2.0  # a smaller deviation is mostly 8-bit rounding
PLATEAU = 1.15  # once the noise is uncorrelated, doubling the lag raises the deviation by less


def deviation(grey: Array, dy: int, dx: int) -> float:
    """The robust deviation of (a - b - c + d) / 2 over the corners of dy by dx boxes, on every second row."""
    g = grey.astype(np.int32)
    a, b, c, d = g[:-dy:2, :-dx], g[:-dy:2, dx:], g[dy::2, :-dx], g[dy::2, dx:]
    low = np.minimum(np.minimum(a, b), np.minimum(c, d))
    high = np.maximum(np.maximum(a, b), np.maximum(c, d))
    drawn = ((a == b) & (c == d)) | ((a == c) & (b == d))  # flat panels, rules and grey bars
    usable = (low > BLACK) & (high < WHITE) & ~drawn
    counts = np.bincount(np.abs(a - b - c + d)[usable], minlength=1)
    if counts.sum() < max(64, MIN_SHARE * a.size):
        return 0.0
    half, below = counts.sum() / 2, np.cumsum(counts)
    k = np.searchsorted(below, half)
    median = float(k + 0.5 - (below[k] - half) / counts[k])  # interpolated inside bin k
    return max(median, 0.0) / (2 * 0.6745)


def grain(deviations: list[float]) -> float:
    """The speckle's size in pixels: the lag at which the deviation reaches 3/4 of its first plateau."""
    flat = (i for i in range(1, len(LAGS)) if ROUNDING < deviations[i] < PLATEAU * deviations[i - 1])
    target = 0.75 * max(deviations[: next(flat, len(LAGS) - 1) + 1])
    k = next(i for i, found in enumerate(deviations) if found >= target)
    if k == 0:
        return 1.0
    return float(LAGS[k - 1] * 2 ** ((target - deviations[k - 1]) / (deviations[k] - deviations[k - 1])))


def noise(grey: Array) -> float:
    """The noise's standard deviation in grey levels."""
    across = 2 if deviation(grey, 2, 2) > ROUNDING else 8  # an enlarged picture needs a wider box
    ly = grain([deviation(grey, lag, across) for lag in LAGS])
    lx = grain([deviation(grey, across, lag) for lag in LAGS])
    # A smooth picture has no plateau. Without a cap, its anatomy would pass for noise.
    largest = max(4.5, max(grey.shape) / 120)
    ly, lx = min(ly, largest / 2), min(lx, largest)
    # The box at whose four corners the noise is independent.
    dy, dx = (1, 1) if max(ly, lx) < 1.1 else (int(2 * ly + 0.5), int(2 * lx + 0.5))
    return deviation(grey, dy, dx)


def sigma(grey: Array) -> float:
    """The sigma of the noise model f = u + sqrt(u) g."""
    lit = grey[(grey > BLACK) & (grey < WHITE)]
    return float(noise(grey) / np.sqrt(lit, dtype=np.float64).mean()) if lit.size else 0.0
