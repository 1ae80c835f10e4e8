"""Time `despeckle process` from file to file: beside cp and FFmpeg, and on growing inputs.

Run it after `scripts/setup --dev` and `cargo build --release`:
target/venv/bin/python scripts/bench_files.py [--device DEVICE] CLIP

The comparison with cp needs room in /dev/shm for the frames twice over: 5.6 GB for 900 frames of 1080p.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

BINARY = Path(__file__).resolve().parents[1] / "target/release/despeckle"
# What crates/media/src/gstreamer/container.rs asks of x264.
X264 = "-c:v libx264 -crf 16 -preset veryfast -x264-params bframes=0:rc-lookahead=0:mbtree=0 -c:a copy"
X264_THREADS = min(len(os.sched_getaffinity(0)), 8)
ROUNDS = 3

Command = list[str | Path]


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def measure(*command: str | Path) -> Cost:
    start = time.perf_counter()
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"{command} failed")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def process(source: Path, target: Path) -> Cost:
    return measure(BINARY, "process", source, "-o", target, "--device=cpu")


def beside(name: str, baseline: Command, source: Path, device: str) -> None:
    """Print the best time of `process` over that of `baseline`, which takes its output's path last."""
    target = source.with_stem("out")
    ours: Command = [BINARY, "process", source, f"--device={device}"]
    commands: dict[str, Command] = {
        name: baseline,
        "--chain none": [*ours, "--chain=none", "-o"],
        "default": [*ours, "-o"],
    }
    best = dict.fromkeys(commands, float("inf"))
    for _ in range(ROUNDS):
        for label, command in commands.items():
            best[label] = min(best[label], measure(*command, target).wall)
            target.unlink()
    for label, seconds in best.items():
        print(f"  {label}: {seconds:.2f} s, {seconds / best[name]:.2f} times {name}")


def overheads(clip: Path, device: str, frames: int) -> None:
    """What filtering adds to moving the same frames with no filter."""
    repeated: Command = ["ffmpeg", "-stream_loop", "-1", "-i", clip, "-an", "-frames:v", str(frames)]
    repeated += ["-vf", "setpts=N/60/TB", "-r", "60", "-pix_fmt", "yuv420p"]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        raw, coded = Path(folder, "in.y4m"), Path(folder, "in.mp4")
        measure(*repeated, raw)
        print(f"Y4M to Y4M, {frames} frames, on {device}")
        beside("cp", ["cp", raw], raw, device)
        measure("ffmpeg", "-i", raw, "-c:v", "libx264", "-preset", "veryfast", "-crf", "18", coded)
        raw.unlink()
        print(f"H.264 to H.264, {frames} frames, on {device}")
        beside("FFmpeg", ["ffmpeg", "-i", coded, *X264.split(), "-threads", str(X264_THREADS)], coded, device)


def beside_ffmpeg(clip: Path, folder: Path) -> None:
    ours = process(clip, folder / "ours.mp4")
    theirs = measure("ffmpeg", "-i", clip, "-vf", "nlmeans", *X264.split(), folder / "theirs.mp4")
    print(
        f"FFmpeg's nlmeans takes {theirs.wall / ours.wall:.1f} times as long,"
        f" and {theirs.cpu / ours.cpu:.1f} times the CPU time"
    )


def growing_archive(folder: Path) -> None:
    clip = folder / "small.mp4"
    measure(BINARY, "simulate", "--size=160x120", "--frames=8", "-o", clip)
    costs = []
    for count in [100, 1000]:
        archive = folder / f"in{count}"
        archive.mkdir()
        for number in range(count):
            shutil.copy(clip, archive / f"{number}.mp4")
        costs.append(process(archive, folder / f"out{count}"))
    few, many = costs
    print(
        f"1,000 clips take {many.wall / few.wall:.1f} times as long as 100,"
        f" in {many.megabytes:.0f} MB against {few.megabytes:.0f}"
    )


def growing_clip(folder: Path) -> None:
    peaks = []
    for frames in [140, 1400]:
        clip = folder / f"{frames}.mp4"
        video = "-f lavfi -i testsrc2=size=1920x1080:rate=30,noise=alls=12:allf=t -f lavfi -i sine"
        coding = f"-frames:v {frames} -shortest -c:v libx264 -preset veryfast -crf 30"
        measure("ffmpeg", *video.split(), *coding.split(), clip)
        peaks.append(process(clip, folder / f"{frames}-out.mp4").megabytes)
    print("A 1080p clip with audio peaks at {:.0f} MB, and one ten times as long at {:.0f}".format(*peaks))


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("clip", type=Path, nargs="?", help="without one, cp and FFmpeg are not timed")
    cli.add_argument("--device", default="cpu", help="beside cp and plain FFmpeg; the rest is on the CPU")
    cli.add_argument("--frames", type=int, default=900, help="the length that the clip is repeated to")
    args = cli.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.clip:
            overheads(args.clip, args.device, args.frames)
            beside_ffmpeg(args.clip, Path(folder))
        growing_archive(Path(folder))
        growing_clip(Path(folder))


if __name__ == "__main__":
    main()
