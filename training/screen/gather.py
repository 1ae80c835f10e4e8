"""Gather real pictures that are no scanner's screen from Debian 12's packages, and hold some out."""

import argparse
import gzip
import re
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from .dice import Array, to_bytes

# Each package's version, and its files under usr/share. docs/training.md credits them.
PACKAGES = {
    "gcompris-qt-data=3.1-2": [f"*/rcc/{name}.rcc" for name in ("categorization", "erase", "explore_*")],
    "invesalius-examples=3.1.99998-4": ["doc/*/examples/Cranium.inv3"],
    "lomiri-wallpapers-16.04=20.04.0-2": ["backgrounds/**/*.jpg"],
    "mate-backgrounds=1.26.0-1": ["backgrounds/mate/nature/*.jpg"],
    "mricron-data=1.2.20211006+dfsg-4": ["mricron/templates/ch2.nii.gz", "mricron/templates/*-t1-*.nii.gz"],
    "opencv-doc=4.6.0+dfsg-12": ["doc/*/examples/data/*.[jp][pn]g", "doc/*/examples/text/*.[jp][pn]g"],
    "palapeli-data=4:22.12.3-1": ["palapeli/collection/*.jpg"],
    "plasma-workspace-wallpapers=4:5.27.5-2": ["wallpapers/*/contents/images/2560x1600.jpg"],
    "tuxpaint-data=1:0.9.28-sdl2-1": ["tuxpaint/templates/*.jpg"],
    "tuxpaint-stamps-default=2022.06.04-1": ["tuxpaint/stamps/**/*.png"],
}
SMALLEST, LARGEST = 200, 640
HELD_OUT = 4


def decoded(data: bytes) -> Iterator[Array]:
    """Nothing for an icon or a flat drawing. A cut-out is laid on a plain ground."""
    picture = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if picture is None or picture.dtype != np.uint8 or min(picture.shape[:2]) < SMALLEST:
        return
    shrink = min(1, LARGEST / max(picture.shape[:2]))
    picture = cv2.resize(picture, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    if picture.shape[2:] == (4,):
        cover, ground = picture[..., 3:] / 255, (0, 255, 128)[len(data) % 3]
        picture = to_bytes(picture[..., :3] * cover + ground * (1 - cover))
    if (picture[1:] != picture[:-1]).mean() > 0.15:
        yield picture


def resources(data: bytes) -> Iterator[Array]:
    """The WebP pictures in a Qt resource file."""
    for found in re.finditer(rb"RIFF(....)WEBP", data, re.DOTALL):
        yield from decoded(data[found.start() :][: int.from_bytes(found[1], "little") + 8])


def slices(volume: Array, windows: list[tuple[float, float]]) -> Iterator[Array]:
    """Along each axis, through the windows in turn."""
    for axis, side in enumerate(volume.shape):
        for index, at in enumerate(np.linspace(0.2, 0.8, 18)):
            low, high = windows[index % len(windows)]
            yield to_bytes((volume.take(int(at * side), axis)[::-1] - low) * (255 / (high - low)))


def magnetic_resonance(data: bytes) -> Iterator[Array]:
    """NIfTI, of bytes or floats."""
    shape, kind = np.frombuffer(data, "<i2", 3, 42)[::-1], {2: "u1", 16: "<f4"}[data[70]]
    start = int(np.frombuffer(data, "<f4", 1, 108)[0])
    volume = np.frombuffer(data, kind, shape.prod(), start).reshape(shape).astype(np.float32)
    return slices(volume, [(0, float(np.percentile(volume, 99.8)))])


def computed_tomography(path: Path) -> Iterator[Array]:
    """An InVesalius project, through windows for soft tissue, for bone and for everything."""
    with tarfile.open(path) as project:
        matrix = project.extractfile(next(name for name in project.getnames() if name.endswith("matrix.dat")))
        assert matrix
        volume = np.frombuffer(matrix.read(), "<i2").reshape(-1, 256, 256).astype(np.float32)
    return slices(volume, [(-160, 240), (-450, 1050), (-1000, 1200)])


def contents(path: Path) -> Iterator[Array]:
    match path.suffix:
        case ".rcc":
            return resources(path.read_bytes())
        case ".gz":
            return magnetic_resonance(gzip.decompress(path.read_bytes()))
        case ".inv3":
            return computed_tomography(path)
    return decoded(path.read_bytes())


def folder(path: Path, index: int) -> str:
    """Files whose names start alike show the same thing, so they stay on one side."""
    if path.suffix in (".gz", ".inv3"):
        return "slices"
    family = path.parents[2].name if "wallpapers" in path.parts else path.stem[:4].replace("righ", "left")
    is_held = zlib.crc32(f"{family}{index}".lower().encode()) % HELD_OUT == 0
    return "held-out" if is_held else "photographs"


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("pictures", type=Path, help="gets the folders photographs, slices and held-out")
    pictures = cli.parse_args().pictures
    for package, patterns in PACKAGES.items():
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(["apt-get", "download", "-qq", package], cwd=scratch, check=True)
            subprocess.run(["dpkg", "-x", next(Path(scratch).glob("*.deb")), scratch], check=True)
            paths = [
                path for pattern in patterns for path in sorted(Path(scratch, "usr/share").glob(pattern))
            ]
            for number, path in enumerate(paths):
                for index, picture in enumerate(contents(path)):
                    name = f"{package.split('-')[0]}-{number}-{path.name.split('.')[0]}-{index}.webp"
                    target = pictures / folder(path, index) / name
                    target.parent.mkdir(parents=True, exist_ok=True)
                    cv2.imwrite(str(target), picture, [cv2.IMWRITE_WEBP_QUALITY, 90])


if __name__ == "__main__":
    main()
