"""Measure the region `auto` on a real clip, on the CPU: its cost beside `full`, and how steady it is.

Run it after `scripts/setup --dev` and `cargo build --release`:
target/venv/bin/python scripts/bench_region.py CLIP...
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import numpy.typing as npt

BINARY = Path(__file__).resolve().parents[1] / "target/release/despeckle"
ROUNDS = 9


def run(*command: str | Path) -> bytes:
    return subprocess.run(command, check=True, capture_output=True).stdout


def process(source: Path, *options: str) -> dict[str, float]:
    target = source.with_name("out.y4m")
    shared = ["--overwrite", "--no-audio", "--device=cpu", "--json"]
    return dict(json.loads(run(BINARY, "process", source, "-o", target, *shared, *options)))


def seconds(source: Path, *variants: list[str]) -> list[float]:
    """The median of each, timed by turns."""
    rounds = [[process(source, *options)["seconds"] for options in variants] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def switching(source: Path) -> float:
    """The largest share of the filtered tissue that becomes raw, or the reverse, in one step."""
    frames = int(process(source, "--chain=levels:black=255:white=0")["frames"])

    def read(clip: Path, *options: str) -> npt.NDArray[np.uint8]:
        return np.frombuffer(run("ffmpeg", "-i", clip, *options, "-f", "rawvideo", "-"), np.uint8).reshape(
            frames, -1
        )

    before, after = (read(clip, "-vf", "extractplanes=y") for clip in (source, source.with_name("out.y4m")))
    chroma = read(source, "-pix_fmt", "yuv444p").reshape(frames, 3, -1)[:, 1:]
    # Inverting cannot show on mid-grey, and neither black nor Doppler is tissue.
    telling = (before > 30) & ((before < 122) | (before > 131)) & ((chroma > 108) & (chroma < 148)).all(1)
    filtered = before != after
    both = telling[1:] & telling[:-1]
    return float(((both & (filtered[1:] != filtered[:-1])).sum(1) / (both & filtered[1:]).sum(1)).max())


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("clips", type=Path, nargs="+")
    print("| clip | `auto` over `full` | first detection, ms | with marks, ms | switching |")
    print("| --- " * 5 + "|")
    for clip in cli.parse_args().clips:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            whole, first = Path(folder, "whole.y4m"), Path(folder, "first.y4m")
            run(BINARY, "process", clip, "-o", whole, "--chain=none", "--region=full")
            run("ffmpeg", "-i", whole, "-frames:v", "1", first)
            auto, full = seconds(whole, [], ["--region=full"])
            variants: list[list[str]] = [["--region=full"], ["--marks=filter"], []]
            idle, area, marks = seconds(first, *(["--chain=levels", *variant] for variant in variants))
            times = f"{1e3 * (area - idle):.0f} | {1e3 * (marks - idle):.0f}"
            print(f"| {clip.name} | {auto / full:.2f} | {times} | {switching(whole):.2%} |", flush=True)


if __name__ == "__main__":
    main()
