"""The frames of one clip."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Literal, TypeVar, Unpack, overload

from . import _native, _report
from ._arrays import Samples
from ._engines import Engines
from ._options import Options, check
from ._report import Report

Array = TypeVar("Array")


class Stream:
    """Filters the frames of one clip, in order. It follows the scan area and the noise from frame to frame.

    Frames are as for `denoise`, and `Options` lists the keywords. Use it from one thread at a time. A copy that is
    pickled, or inherited by a forked process, has the options and starts a new clip.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._settings = check(options, are_unrelated=False)
        self._engines = Engines()

    @overload
    def process(self, frame: Array, *, report: Literal[False] = False) -> Array: ...
    @overload
    def process(self, frame: Array, *, report: Literal[True]) -> tuple[Array, Report]: ...
    def process(self, frame: Any, *, report: bool = False) -> Any:
        """Filters the next frame, with the least delay."""
        samples = Samples(frame, self._settings.range, is_batch=False)
        return _result(samples, self._engines.process(self._settings, samples), report)

    @overload
    def map(self, frames: Iterable[Array], *, report: Literal[False] = False) -> Iterator[Array]: ...
    @overload
    def map(self, frames: Iterable[Array], *, report: Literal[True]) -> Iterator[tuple[Array, Report]]: ...
    def map(self, frames: Iterable[Any], *, report: bool = False) -> Iterator[Any]:
        """Yields what `process` would for each frame, but keeps several in flight.

        It reads a few frames ahead, and copies each as it does. If it is stopped early, the stream starts a new clip.
        """
        # It has the engines to itself, so that no other call can meet its frames.
        engines, self._engines = self._engines, Engines()
        waiting: deque[tuple[Samples, _native.Filter]] = deque()

        def finished(wait: bool) -> Iterator[Any]:
            while waiting and (found := waiting[0][1].pop(wait)):
                yield _result(waiting.popleft()[0], found, report)

        for frame in frames:
            samples = Samples(frame, self._settings.range, is_batch=False)
            if samples.gpu is None:
                engine = engines.get(self._settings, samples)
                engine.push(samples.buffer(), samples.shape)
                waiting.append((samples, engine))
                yield from finished(wait=False)
            else:
                yield from finished(wait=True)
                yield _result(samples, engines.process(self._settings, samples), report)
        yield from finished(wait=True)
        self._engines = engines

    def reset(self) -> None:
        """Forgets the frames so far, for a new clip."""
        self._engines.close()


def _result(samples: Samples, found: _native.Report, report: bool) -> Any:
    return (samples.result(), _report.read(found)) if report else samples.result()
