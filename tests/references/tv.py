"""The Jin-Yang total-variation flow in float64, after Gulo et al. 2016, Eqs. 4 to 8.

The noise model is f = u + sqrt(u) g, with g ~ N(0, sigma^2), in 8-bit grey levels.
The energy is TV(u) + lambda * sum (f - u)^2 / u.

It departs from the paper twice. The step is damped, so that dark pixels cannot overshoot. And delta is
not near zero, where the scheme oscillates and float32 drifts far from float64.
"""

import numpy as np

from . import Array

OFFSET = 1.0  # added to the grey levels, so that black can be divided by
STEP = 0.075  # dt = STEP * s, where s is the noise's standard deviation in grey levels
SOFTEN = 4.0  # delta = (SOFTEN * dt)^2; 4 is the stability bound of the explicit step
LAMBDA_MAX = 8.0  # lambda <= LAMBDA_MAX * mean / s


def minmod(a: Array, b: Array) -> Array:
    """Eq. 6: the smaller of a and b in magnitude, or 0 when their signs differ."""
    return np.asarray(np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), 0)))


def curvature(u: Array, delta: float, region: Array) -> Array:
    """div(grad u / |grad u|) by the differences of Eq. 5. No flux crosses the region's border."""
    p, m = np.pad(u, 1), np.pad(region, 1)
    a, b = (p[1:-1, 2:] - u) * (region & m[1:-1, 2:]), (u - p[1:-1, :-2]) * (region & m[1:-1, :-2])
    c, d = (p[2:, 1:-1] - u) * (region & m[2:, 1:-1]), (u - p[:-2, 1:-1]) * (region & m[:-2, 1:-1])
    px = a / np.sqrt(a * a + minmod(c, d) ** 2 + delta)
    py = c / np.sqrt(c * c + minmod(a, b) ** 2 + delta)
    return np.asarray(np.diff(px, axis=1, prepend=0) + np.diff(py, axis=0, prepend=0))


def denoise(grey: Array, sigma: float, iterations: int, region: Array) -> Array:
    """The filtered picture, not rounded. Pixels outside the boolean region neither change nor count."""
    grey = grey.astype(np.float64)
    count = np.count_nonzero(grey[region])  # a black background holds no noise
    if count == 0 or sigma <= 0:
        return grey
    mean = grey[region].sum() / count + OFFSET
    s = sigma * np.sqrt(mean)
    dt = STEP * s
    delta = (SOFTEN * dt) ** 2

    f = grey + OFFSET
    u = f.copy()
    for _ in range(iterations):
        k = curvature(u, delta, region)
        # Eq. 8: the lambda at which a steady state has mean((f - u)^2 / u) = sigma^2.
        lam = np.sum(k * (u - f) * u / (u + f)) / (count * sigma**2)
        lam = np.clip(lam, 0, LAMBDA_MAX * mean / s)
        # Eq. 7, u += dt (k + lam (f^2/u^2 - 1)), with the step divided by 1 + dt lam (f + u)/u^2.
        # The steady states are the same.
        w = lam * (f + u)
        u = u + dt * (k * u * u + w * (f - u)) / (u * u + dt * w)
        u = np.clip(u, OFFSET, 255 + OFFSET)
    return u - OFFSET
