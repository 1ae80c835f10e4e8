"""What was found in a picture."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from . import _native


@dataclass(frozen=True)
class Region:
    """Where a picture was filtered."""

    view: Literal["scan", "picture", "idle"]
    """A scan; no scanner's screen, which is filtered whole; or a screen with no scan, which is left alone."""
    box: tuple[int, int, int, int]
    """The bounding box: x, y, width and height."""
    share: float
    """The part of the picture that was filtered, from 0 to 1."""
    doubtful: bool
    """Whether `auto` hesitated."""


@dataclass(frozen=True)
class Report:
    """What was found in one picture."""

    region: Region
    sigma: float | None
    """The estimate of the noise, if a stage asked for one."""
    findings: dict[str, Any]
    """What stages such as `circles` found, under their names."""
    warning: str | None
    """What the command would warn of."""


def read(native: _native.Report) -> Report:
    found = json.loads(native.json())
    view, box, share = (found["region"][key] for key in ("view", "box", "share"))
    region = Region(view, tuple(box), share, found["doubtful"])
    return Report(region, found["sigma"], found["findings"], found["warning"])
