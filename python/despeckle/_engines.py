"""Opens engines where they are needed, and takes samples through them."""

import os
import sys
import warnings

from . import _native
from ._arrays import Samples
from ._options import Recipe, Settings

_FORKED = "CUDA cannot follow a fork, and the parent of this process had started it"
_ADVICE = "start the workers with multiprocessing_context='spawn', or give device='cpu'"


class Engines:
    """One for each device that is asked for. A forked or unpickled copy starts with none."""

    def __init__(self) -> None:
        self._process = os.getpid()
        self._open: dict[tuple[str, int | None], tuple[_native.Filter, Recipe | None]] = {}

    def __reduce__(self) -> tuple[type["Engines"], tuple[()]]:
        return Engines, ()

    def close(self) -> None:
        self._process, self._open = os.getpid(), {}

    def get(self, settings: Settings, samples: Samples) -> _native.Filter:
        if self._process != os.getpid():
            self.close()
        key = _device(settings.device, samples.gpu), settings.threads
        engine, recipe = self._open.get(key) or self._open.setdefault(key, (_open(*key), None))
        if recipe != settings.recipe:
            engine.set(settings.recipe)
            self._open[key] = engine, settings.recipe
        return engine

    def process(self, settings: Settings, samples: Samples) -> _native.Report:
        """Filters one picture, and waits for it."""
        engine = self.get(settings, samples)
        if samples.gpu is None:
            return engine.process(samples.buffer(), samples.shape)
        return engine.process_on_device(samples.capsule(), samples.shape, False)[0]


def _device(asked: str, gpu: int | None) -> str:
    if gpu is None:
        return asked
    if asked not in ("auto", "cuda", own := f"cuda:{gpu}"):
        raise ValueError(
            f"the array is on {own}, and is filtered there; move it first to use device={asked!r}"
        )
    return own


def _open(device: str, threads: int | None) -> _native.Filter:
    if _native.has_lost_cuda():
        if "cuda" in device:
            raise RuntimeError(f"{_FORKED}; {_ADVICE}")
        if device.strip() == "auto":
            warnings.warn(f"{_FORKED}, so the CPU is used; {_ADVICE}", RuntimeWarning, stacklevel=1)
            device = "cpu"
    # A loader has a worker for each core already.
    if threads is None and (data := sys.modules.get("torch.utils.data")) and data.get_worker_info():
        threads = 1
    return _native.Filter(device, threads)
