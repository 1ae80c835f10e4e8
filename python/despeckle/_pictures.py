"""Pictures that have nothing to do with each other."""

import threading
from typing import Any, Literal, TypeVar, Unpack, overload

import numpy as np

from . import _native, _report
from ._arrays import Samples
from ._engines import Engines
from ._options import Options, check, parse
from ._report import Report

Array = TypeVar("Array")


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.engines = Engines()


_own = _PerThread()


@overload
def denoise(picture: Array, *, report: Literal[False] = False, **options: Unpack[Options]) -> Array: ...
@overload
def denoise(picture: Array, *, report: Literal[True], **options: Unpack[Options]) -> tuple[Array, Report]: ...
def denoise(picture: Any, *, report: bool = False, **options: Unpack[Options]) -> Any:
    """Filters one picture, and returns a new array of the same kind, on the same device.

    `picture` is a NumPy, PyTorch or CuPy array of shape (H, W), or (H, W, 3) for RGB. Its type is `uint8`,
    `uint16`, or `float32` from 0 to 1. With `report=True`, a `Report` is returned too. `Options` lists the other
    keywords.
    """
    settings = parse(options, are_unrelated=True)
    samples = Samples(picture, settings.range, is_batch=False)
    found = _own.engines.process(settings, samples)
    return (samples.result(), _report.read(found)) if report else samples.result()


@overload
def denoise_batch(
    pictures: Array, *, report: Literal[False] = False, **options: Unpack[Options]
) -> Array: ...
@overload
def denoise_batch(
    pictures: Array, *, report: Literal[True], **options: Unpack[Options]
) -> tuple[Array, list[Report]]: ...
def denoise_batch(pictures: Any, *, report: bool = False, **options: Unpack[Options]) -> Any:
    """As `denoise` on each picture along the first axis, but faster. For the frames of a clip, use `Stream`."""
    settings = parse(options, are_unrelated=True)
    samples = Samples(pictures, settings.range, is_batch=True)
    engine = _own.engines.get(settings, samples)
    if samples.gpu is None:
        found = _filter_each(engine, samples)
    else:
        found = engine.process_on_device(samples.capsule(), samples.shape, True)
    return (samples.result(), list(map(_report.read, found))) if report else samples.result()


def _filter_each(engine: _native.Filter, samples: Samples) -> list[_native.Report]:
    found: list[_native.Report] = []
    try:
        for buffer in samples.buffer():
            engine.push(buffer, samples.shape)
            found.extend(iter(lambda: engine.pop(False), None))
        found.extend(iter(lambda: engine.pop(True), None))
    except BaseException:
        # The next call must not meet the pictures that are still in flight.
        _own.engines.close()
        raise
    return found


def scan_area(picture: Any, **options: Unpack[Options]) -> Any:
    """The region of a picture, as a `bool` mask of shape (H, W), in an array of the same kind.

    Text and calipers within the scan count as inside. A picture that is no scanner's screen is all inside, and a
    screen with no scan all outside.
    """
    settings = check(options, are_unrelated=True)
    settings = settings._replace(recipe=settings.recipe._replace(chain="none", preset=None))
    samples = Samples(picture, settings.range, is_batch=False)
    mask = np.frombuffer(_own.engines.process(settings, samples).mask(), bool)
    return samples.library.from_host(mask.reshape(samples.shape.height, samples.shape.width), samples.data)


class Denoise:
    """`denoise` with its options, as a transform for a data set. It can be pickled."""

    def __init__(self, **options: Unpack[Options]) -> None:
        check(options, are_unrelated=True)
        self.options = options

    def __call__(self, picture: Array) -> Array:
        return denoise(picture, **self.options)

    def __repr__(self) -> str:
        return f"Denoise({', '.join(f'{name}={value!r}' for name, value in self.options.items())})"
