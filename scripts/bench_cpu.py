"""Time `despeckle bench` on the CPU beside OpenCV's denoise_TVL1, by turns, on the same picture.

Run it after `scripts/setup --dev` and `cargo build --release`:
target/venv/bin/python scripts/bench_cpu.py
"""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

BINARY = Path(__file__).resolve().parents[1] / "target/release/despeckle"
ROUNDS = 5


def despeckle(*arguments: str) -> bytes:
    return subprocess.run([BINARY, *arguments], check=True, capture_output=True).stdout


def opencv_fps(picture: Path) -> float:
    frame = np.array(Image.open(picture))
    times = []
    for _ in range(3):
        start = time.perf_counter()
        cv2.denoise_TVL1([frame], frame.copy(), 1.0, 15)
        times.append(time.perf_counter() - start)
    return 1 / min(times)


def main() -> None:
    for size in ("640x480", "1920x1080"):
        with tempfile.TemporaryDirectory() as folder:
            picture = Path(folder, "speckle.png")
            despeckle("simulate", "--size", size, "-o", str(picture))
            ratios = [
                json.loads(despeckle("bench", "--device", "cpu", "--size", size, "--json"))["fps"]
                / opencv_fps(picture)
                for _ in range(ROUNDS)
            ]
        spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
        print(f"{size}: {statistics.median(ratios):.1f} times OpenCV {cv2.__version__} ({spread})")


if __name__ == "__main__":
    main()
