"""Print the tables of `tv` and the presets in docs/performance.md, from `despeckle bench`.

The baselines need nvcc: python3 scripts/bench_tv.py
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from serving import RELEASE

SIZES = ["640x480", "1920x1080", "3840x2160"]
NEIGHBOURS = ["640x480", "641x479", "1280x720", "1308x726"]
FORMATS = {"gray8": 1, "nv12": 1, "yuy2": 2, "rgb": 3}
PRESETS = ["--chain=tv", "--preset=standard", "--preset=smooth"]
# Gulo et al. (2016), on a Tesla K20c, by the picture's side. Their table 2 has milliseconds at 50
# iterations, and their table 5 frames a second at 15 and 25.
PAPER_MS = {128: 30.41, 256: 36.72, 512: 59.04, 1024: 133.38, 2048: 423.94, 4096: 1617.16}
PAPER_FPS = {15: {128: 116.60, 256: 94.23, 512: 57.79}, 25: {128: 69.61, 256: 57.16, 512: 37.10}}


@dataclass(frozen=True)
class Timing:
    device: str
    p50: float
    p99: float
    fps: float


Bench = Callable[..., Timing]
Floor = Callable[[str], list[float]]


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def row(name: str, cells: Iterable[str | float]) -> None:
    texts = (cell if isinstance(cell, str) else f"{cell:,.0f}" for cell in cells)
    print("|", " | ".join([name, *texts]), "|", flush=True)


def heading(name: str, columns: list[str]) -> None:
    print()
    row(name, columns)
    row("---", ["---"] * len(columns))


def headline(bench: Bench, floor: Floor | None) -> None:
    heading("", SIZES)
    row("one frame, pinned, median (p99), µs", (f"{t.p50:,.0f} ({t.p99:,.0f})" for t in map(bench, SIZES)))
    if floor:
        row("plain CUDA graph, µs", (floor(size)[1] for size in SIZES))
        row("the bus alone, µs", (floor(size)[0] for size in SIZES))
    row("frames in flight, pinned, a second", (bench(size).fps for size in SIZES))
    pageable = [bench(size, "--memory=pageable") for size in SIZES]
    row("one frame, pageable, µs", (timing.p50 for timing in pageable))
    row("frames in flight, pageable, a second", (timing.fps for timing in pageable))


def shapes(bench: Bench, floor: Floor | None) -> None:
    heading("", NEIGHBOURS)
    row("one frame, µs", (bench(size).p50 for size in NEIGHBOURS))
    row("frames in flight, a second", (bench(size).fps for size in NEIGHBOURS))

    heading("1920x1080", list(FORMATS))
    timings = [bench("1920x1080", f"--format={name}") for name in FORMATS]
    row("one frame, µs", (timing.p50 for timing in timings))
    if floor:
        row("the bus alone, µs", (floor(f"{1920 * size}x1080")[0] for size in FORMATS.values()))
    row("frames in flight, a second", (timing.fps for timing in timings))


def paper(bench: Bench, _: Floor | None) -> None:
    heading("one frame, µs", [f"{side}²" for side in PAPER_MS])
    for count in [15, 25, 50]:
        chain = f"--chain=tv:iterations={count}"
        row(f"{count} iterations", (bench(f"{side}x{side}", chain).p50 for side in PAPER_MS))
        theirs = {side: 1e6 / fps for side, fps in PAPER_FPS.get(count, {}).items()}
        theirs = theirs or {side: 1e3 * ms for side, ms in PAPER_MS.items()}
        row("the paper", (theirs.get(side, "") for side in PAPER_MS))


def presets(bench: Bench, _: Floor | None) -> None:
    heading("one frame, µs (in flight, a second)", [f"`{name.split('=')[1]}`" for name in PRESETS])
    for size in SIZES[:2]:
        for name, options in [
            ("`full`", []),
            ("`auto`", ["--region=auto"]),
            ("`auto`, a screen", ["--region=auto", "--screen"]),
        ]:
            timings = (bench(size, preset, *options) for preset in PRESETS)
            row(f"{size}, {name}", (f"{timing.p50:,.0f} ({timing.fps:,.0f})" for timing in timings))
    shapes_too = "tv,canny,lines,circles:radius=20..60"
    print(f"\n`{shapes_too}` takes {bench(SIZES[1], f'--chain={shapes_too}').p50:,.0f} µs at {SIZES[1]}.")


TABLES = {table.__name__: table for table in [headline, shapes, paper, presets]}


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    cli.add_argument("--binary", type=Path, default=RELEASE)
    cli.add_argument("--device", default="auto")
    cli.add_argument("--seconds", default="0.5", help="for each of latency and rate")
    args = cli.parse_args()
    if unknown := set(args.tables) - set(TABLES):
        cli.error(f"there is no table {unknown.pop()}")

    @cache
    def bench(size: str, *options: str) -> Timing:
        shared = [f"--device={args.device}", f"--seconds={args.seconds}", f"--size={size}", "--json"]
        report = json.loads(run(args.binary, "bench", *shared, *options))
        return Timing(report["device"], fps=report["fps"], **report["latency_us"])

    with tempfile.TemporaryDirectory() as folder:
        program, device = Path(folder, "gpu_floor"), bench(SIZES[0]).device

        @cache
        def floor(size: str) -> list[float]:
            return [float(time) for time in run(program, *size.split("x")).split()]

        print(f"On {device}.")
        if has_floor := device.startswith("cuda") and shutil.which("nvcc"):
            run("nvcc", "-O3", "-arch=native", Path(__file__).with_name("gpu_floor.cu"), "-o", program)
        else:
            print("Skipped: the baselines, which need a GPU and nvcc.")
        for name in args.tables:
            TABLES[name](bench, floor if has_floor else None)


if __name__ == "__main__":
    main()
