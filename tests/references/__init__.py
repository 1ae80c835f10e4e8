"""Reference implementations, a speckle simulator and scorers. They share no code with despeckle."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def to_bytes(levels: Array) -> Array:
    """Round half up to 8 bits."""
    return np.asarray(np.clip(np.floor(levels + 0.5), 0, 255), np.uint8)
