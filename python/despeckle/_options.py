"""The keywords that every function takes."""

import os
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from . import _native


class Options(TypedDict, total=False):
    """They mean what the command's flags of the same names do. `None` stands for the default."""

    preset: str | None
    """A named chain: `standard` (the default), `smooth`, `gentle`, `video` or `edges`."""
    chain: str | None
    """Stages in order, as in `tv:iterations=25,canny`, in place of a preset."""
    region: str | Sequence[int] | NDArray[np.bool_] | os.PathLike[str] | None
    """`auto` (the default), `full`, `(x, y, width, height)`, a `bool` mask, or the path of a mask picture."""
    marks: Literal["keep", "filter"] | None
    """What happens to text, calipers and colour Doppler inside the region."""
    draw_region: bool | None
    """Draw the outline of what is filtered."""
    blank_outside: bool | None
    """Make all that is outside the region black. This does not de-identify a picture."""
    range: Sequence[int] | None
    """The values of black and white in `uint16`. By default they are the lowest and the highest that are used."""
    device: str | None
    """`auto` (the default), `cpu`, `cuda` or `cuda:N`. An array on a GPU is filtered there."""
    threads: int | None
    """How many filter on the CPU. The default is one for each core, or 1 in a `DataLoader`'s worker."""


class Recipe(NamedTuple):
    """What the engine is told. Mirrors `Recipe` in `src/filter.rs`."""

    chain: str | None
    preset: str | None
    region: str | Path | tuple[int, int, bytes]
    marks: str | None
    draw_region: bool
    blank_outside: bool
    are_unrelated: bool
    mask_changed: int
    """When a mask's file was written, so that a new one makes another recipe."""


class Settings(NamedTuple):
    recipe: Recipe
    range: tuple[int, int] | None
    device: str
    threads: int | None


_TYPES: dict[str, tuple[type | tuple[type, ...], str]] = {
    "preset": (str, "a name such as 'smooth'"),
    "chain": (str, "text such as 'tv:iterations=25'"),
    "region": (
        (str, tuple, list, np.ndarray, os.PathLike),
        "'auto', 'full', (x, y, width, height), a bool mask or a path",
    ),
    "marks": (str, "'keep' or 'filter'"),
    "draw_region": ((bool, np.bool_), "True or False"),
    "blank_outside": ((bool, np.bool_), "True or False"),
    "range": ((tuple, list), "(black, white), with 0 <= black < white <= 65535"),
    "device": (str, "text such as 'cpu' or 'cuda:0'"),
    "threads": (Integral, "a whole number from 1 to 1024"),
}


def _wanted(name: str, value: object) -> str:
    given = (
        f"an array of {value.dtype} and shape {value.shape}"
        if isinstance(value, np.ndarray)
        else f"{value!r:.60}"
    )
    return f"{name} must be {_TYPES[name][1]}, not {given}"


def _are_whole(numbers: Any, count: int) -> bool:
    return len(numbers) == count and all(
        isinstance(number, Integral) and int(number) >= 0 for number in numbers
    )


def _region(region: Any) -> tuple[str | Path | tuple[int, int, bytes], int]:
    """Also returns when its file was written."""
    if isinstance(region, (str, os.PathLike)):
        is_file = region not in ("auto", "full") and os.path.isfile(region)
        return region if isinstance(region, str) else Path(region), os.stat(
            region
        ).st_mtime_ns if is_file else 0
    if isinstance(region, np.ndarray) and region.dtype == bool and region.ndim == 2:
        return (region.shape[1], region.shape[0], region.tobytes()), 0
    if np.ndim(region) != 1 or not _are_whole(region, 4):
        raise ValueError(_wanted("region", region))
    return ",".join(map(str, region)), 0


def parse(options: Options, *, are_unrelated: bool) -> Settings:
    """Checks what Python can. The engine checks the text."""
    for name, value in options.items():
        if name not in _TYPES:
            hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, _TYPES, 1))
            raise TypeError(
                f"there is no option {name}.{hint} The options are {', '.join(_TYPES)}; a stage's parameters go in chain"
            )
        if value is not None and not isinstance(value, _TYPES[name][0]):
            raise TypeError(_wanted(name, value))
    get: Callable[[str], Any] = options.get
    chain, preset, region, levels, threads = (
        get("chain"),
        get("preset"),
        get("region"),
        get("range"),
        get("threads"),
    )
    if chain is not None and preset is not None:
        raise ValueError("give a chain or a preset, not both")
    if levels is not None and not (_are_whole(levels, 2) and levels[0] < levels[1] <= 65535):
        raise ValueError(_wanted("range", levels))
    if threads is not None and not 1 <= threads <= 1024:
        raise ValueError(_wanted("threads", threads))
    place, changed = _region("auto" if region is None else region)
    flags = bool(get("draw_region")), bool(get("blank_outside"))
    recipe = Recipe(chain, preset, place, get("marks"), *flags, are_unrelated, changed)
    return Settings(
        recipe, None if levels is None else (levels[0], levels[1]), get("device") or "auto", threads
    )


def check(options: Options, *, are_unrelated: bool) -> Settings:
    """As `parse`, and checks the text too, without opening a device."""
    settings = parse(options, are_unrelated=are_unrelated)
    _native.Filter.check(settings.recipe, settings.device)
    return settings
