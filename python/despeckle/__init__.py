"""Takes the speckle out of ultrasound pictures and video, on CUDA or the CPU.

A research tool, not a medical device.

    clean = despeckle.denoise(picture)
    clean, report = despeckle.denoise(picture, preset="smooth", report=True)
    for clean in despeckle.Stream().map(frames): ...

Every function takes the keywords that `Options` lists.
"""

from ._native import __version__
from ._options import Options
from ._pictures import Denoise, denoise, denoise_batch, scan_area
from ._report import Region, Report
from ._stream import Stream

__all__ = [
    "Denoise",
    "Options",
    "Region",
    "Report",
    "Stream",
    "__version__",
    "denoise",
    "denoise_batch",
    "scan_area",
]
