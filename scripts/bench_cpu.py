"""Time `despeckle bench` on the CPU beside its peers in OpenCV, by turns, on the same picture.

Run it after `scripts/setup --dev` and `cargo build --release`:
target/venv/bin/python scripts/bench_cpu.py
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

BINARY = Path(__file__).resolve().parents[1] / "target/release/despeckle"
ROUNDS = 5


def despeckle(*arguments: str) -> bytes:
    return subprocess.run([BINARY, *arguments], check=True, capture_output=True).stdout


Peer = Callable[[cv2.typing.MatLike], object]
# Our options, the sizes to try, and the peer.
CONTESTS: dict[str, tuple[str, list[str], Peer]] = {
    "tv": ("--chain=tv", ["640x480", "1920x1080"], lambda f: cv2.denoise_TVL1([f], f.copy(), 1.0, 15)),
    "smooth": (
        "--preset=smooth --region=auto",
        ["640x480"],
        lambda f: cv2.fastNlMeansDenoising(f, None, 25, 7, 21),
    ),
}


def peer_fps(peer: Peer, picture: Path) -> float:
    """The best of at least three runs, and of a quarter of a second."""
    frame = np.array(Image.open(picture))
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.25:
        start = time.perf_counter()
        peer(frame)
        times.append(time.perf_counter() - start)
    return 1 / min(times)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("contests", nargs="*", default=list(CONTESTS), help=", ".join(CONTESTS))
    for name in cli.parse_args().contests:
        options, sizes, peer = CONTESTS[name]
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                picture = Path(folder, "speckle.png")
                despeckle("simulate", "--size", size, "-o", str(picture))
                bench = ["bench", "--device=cpu", "--size", size, "--seconds=1", "--json", *options.split()]
                ratios = [
                    json.loads(despeckle(*bench))["fps"] / peer_fps(peer, picture) for _ in range(ROUNDS)
                ]
            spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
            print(
                f"{name}, {size}: {statistics.median(ratios):.1f} times OpenCV {cv2.__version__} ({spread})"
            )


if __name__ == "__main__":
    main()
