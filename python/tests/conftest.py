"""These test the installed wheel. `DESPECKLE` names the command that it is compared with."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def command():
    binary = os.environ.get("DESPECKLE", ROOT / "target/debug/despeckle")
    return lambda *words: subprocess.run([binary, *words], check=True, capture_output=True).stdout


@pytest.fixture(scope="session")
def clip():
    """Frames of speckle round a dark disc."""
    y, x = np.mgrid[:91, :123]
    echo = np.where(np.hypot(x - 60, y - 45) < 25, 30, 90)
    return (echo * np.random.default_rng(0).rayleigh(0.8, (9, 91, 123))).clip(0, 255).astype(np.uint8)


@pytest.fixture
def scan():
    """A real scanner's screen."""
    path = Path(
        os.environ.get("DESPECKLE_SHARED", ROOT.parent / "shared"),
        "data/video/brachial_colour_doppler_ge_audio.mov",
    )
    if not path.exists():
        assert "DESPECKLE_REQUIRE_SHARED" not in os.environ, f"{path} is missing"
        pytest.skip(f"{path} is missing")
    return path
