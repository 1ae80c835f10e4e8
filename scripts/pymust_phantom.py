"""Write a scan of four targets by PyMUST, a simulator that is not ours. It takes a minute or two.

It needs `pip install pymust pillow`: python scripts/pymust_phantom.py OUT.png
"""

import sys

import numpy as np
import pymust
from PIL import Image

SCATTERERS = 9000
RANGE_DB = 55


def main() -> None:
    random, probe = np.random.default_rng(0), pymust.getparam("L11-5v")
    probe.fs = 4 * probe.fc
    x, z = random.uniform(-0.007, 0.007, SCATTERERS), random.uniform(0.010, 0.024, SCATTERERS)
    strength = np.ones(SCATTERERS)
    strength[np.hypot(x + 0.003, z - 0.0145) < 0.002] = 0.1
    strength[np.hypot(x - 0.003, z - 0.0145) < 0.002] = 2.5
    strength[np.hypot(x, z - 0.0195) < 0.0015] = 0.5
    strength[abs(z - 0.022 - 0.08 * x) < 0.00025] = 3
    # One plane wave.
    delays = np.zeros((1, probe.Nelements))
    signals = pymust.rf2iq(
        pymust.simus(x, z, strength * random.normal(size=SCATTERERS), delays, probe)[0], probe
    )
    probe.fnumber = 1.5
    columns, rows = np.meshgrid(np.linspace(-0.006, 0.006, 256), np.linspace(0.011, 0.023, 256))
    beamformer = pymust.dasmtx(signals, columns, rows, delays, probe)
    echo = abs(beamformer @ signals.flatten("F")).reshape(columns.shape, order="F")
    grey = 255 * (1 + 20 * np.log10(echo / echo.max()) / RANGE_DB)
    Image.fromarray(grey.clip(0, 255).round().astype(np.uint8)).save(sys.argv[1])


if __name__ == "__main__":
    main()
