"""Time `despeckle bench` on the CPU beside OpenCV and FFmpeg, by turns, on the same picture.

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
FFMPEG_FRAMES = 4


def despeckle(*arguments: str) -> bytes:
    return subprocess.run([BINARY, *arguments], check=True, capture_output=True).stdout


Frame = cv2.typing.MatLike
Peer = Callable[[Frame], object]
SIZES = ["640x480", "1920x1080"]
# These thresholds leave 7% of the simulated picture at 640x480 as edges.
CANNY = "canny:low=60:high=110:sigma=1.4"


def edges(frame: Frame) -> Frame:
    return cv2.Canny(cv2.GaussianBlur(frame, (0, 0), 1.4), 60, 110, L2gradient=True)


def circles(frame: Frame) -> object:
    """It runs its own Canny, on the L1 magnitude, with a low threshold of half the high one."""
    blurred = cv2.GaussianBlur(frame, (0, 0), 1.4)
    return cv2.HoughCircles(
        blurred, cv2.HOUGH_GRADIENT, 2, 10, param1=140, param2=60, minRadius=20, maxRadius=60
    )


def ffmpeg_nlmeans(frame: Frame) -> None:
    """`FFMPEG_FRAMES` frames, so that starting FFmpeg counts for little."""
    size = f"{frame.shape[1]}x{frame.shape[0]}"
    line = f"ffmpeg -v error -f rawvideo -pix_fmt gray -s {size} -i - -vf nlmeans=s=20:p=7:r=21 -f null -"
    subprocess.run(line.split(), input=frame.tobytes() * FFMPEG_FRAMES, check=True)


# Our options, the sizes to try, and the peer.
CONTESTS: dict[str, tuple[str, list[str], Peer]] = {
    "tv": ("--chain=tv", SIZES, lambda f: cv2.denoise_TVL1([f], f.copy(), 1.0, 15)),
    "standard": ("--preset=standard", SIZES, lambda f: cv2.denoise_TVL1([f], f.copy(), 1.0, 15)),
    "smooth": (
        "--preset=smooth --region=auto",
        SIZES[:1],
        lambda f: cv2.fastNlMeansDenoising(f, None, 25, 7, 21),
    ),
    "nlm": ("--chain=nlm:h=25", SIZES[:1], lambda f: cv2.fastNlMeansDenoising(f, None, 25, 7, 21)),
    "nlm-ffmpeg": ("--chain=nlm:h=25", SIZES[:1], ffmpeg_nlmeans),
    "bilateral": ("--chain=bilateral", SIZES, lambda f: cv2.bilateralFilter(f, 0, 25, 3)),
    "gaussian": ("--chain=gaussian", SIZES, lambda f: cv2.GaussianBlur(f, (0, 0), 1)),
    "canny": (f"--chain={CANNY}:draw=mask", SIZES, edges),
    "lines": (
        f"--chain={CANNY}:draw=none,lines",
        SIZES,
        lambda f: cv2.HoughLines(edges(f), 1, np.pi / 180, 200),
    ),
    "circles": (f"--chain={CANNY}:draw=none,circles:radius=20..60", SIZES, circles),
}


def peer_fps(peer: Peer, picture: Path) -> float:
    """The best of at least three runs, and of a quarter of a second."""
    frame = np.array(Image.open(picture))
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.25:
        start = time.perf_counter()
        peer(frame)
        times.append(time.perf_counter() - start)
    return (FFMPEG_FRAMES if peer is ffmpeg_nlmeans else 1) / min(times)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("contests", nargs="*", default=list(CONTESTS), help=", ".join(CONTESTS))
    print(f"OpenCV {cv2.__version__}")
    for name in cli.parse_args().contests:
        options, sizes, peer = CONTESTS[name]
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                picture = Path(folder, "speckle.png")
                despeckle("simulate", "--size", size, "-o", str(picture))
                bench = ["bench", "--device=cpu", "--size", size, "--seconds=1", "--json", *options.split()]
                rounds = [
                    (json.loads(despeckle(*bench))["fps"], peer_fps(peer, picture)) for _ in range(ROUNDS)
                ]
            ratios = [ours / theirs for ours, theirs in rounds]
            # Other work on the machine only ever slows a round.
            ours, theirs = map(max, zip(*rounds, strict=True))
            spread = f"{min(ratios):.1f} to {max(ratios):.1f}; best against best {ours / theirs:.1f}"
            print(f"{name}, {size}: {statistics.median(ratios):.1f} times the peer's rate ({spread})")


if __name__ == "__main__":
    main()
