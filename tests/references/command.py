"""Runs pictures through `despeckle process`."""

import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np

from . import Array

Pictures = dict[str, Array]


def read(path: Path, mode: int = cv2.IMREAD_GRAYSCALE) -> Array:
    picture = cv2.imread(str(path), mode)
    if picture is None:
        raise OSError(f"cannot read {path}")
    return np.asarray(picture)


def process(options: str, pictures: Pictures, pattern: str = "") -> Pictures:
    """Filter each picture alone on the CPU; or all as one clip, if `pattern` matches their names."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").mkdir()
        for name, picture in pictures.items():
            cv2.imwrite(f"{folder}/in/{name}.png", picture, [cv2.IMWRITE_PNG_COMPRESSION, 1])
        line = f"despeckle process in/{pattern} -o out/{pattern} --device cpu {options}"
        subprocess.run(line.split(), cwd=folder, check=True)
        modes = {2: cv2.IMREAD_GRAYSCALE, 3: cv2.IMREAD_COLOR}
        return {
            name: read(Path(folder, f"out/{name}.png"), modes[picture.ndim])
            for name, picture in pictures.items()
        }
