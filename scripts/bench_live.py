"""The daemon's latency and CPU time on a real clip at 60 fps, with default settings.

The clip is played from a Y4M file, and as a frame grabber's frames come: in YUY2, from a pipeline's own
buffers. The CPU time includes the decoder's process, and the pipeline's reading and conversion.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from serving import RELEASE, serve

FPS = 60
FRAMES = 900
# The window of the daemon's percentiles, in frames.
WINDOW = 600


def cpu_seconds(pid: int) -> float:
    """Of a process and its children."""
    ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[11:13]))
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False).stdout
    return ticks / os.sysconf("SC_CLK_TCK") + sum(cpu_seconds(int(child)) for child in children.split())


def repeat(binary: Path, clip: Path, raw: Path) -> int:
    """Write the 8-bit 4:2:0 `clip` to `raw`, repeated to FRAMES. Return the bytes of each frame there."""
    command: list[str | Path] = [binary, "process", clip, "-o", raw, "--chain=none", "--device=cpu"]
    subprocess.run(command, check=True, capture_output=True)
    header, body = raw.read_bytes().split(b"\n", 1)
    width, height = (int(field[1:]) for field in header.split()[1:3])
    size = len(b"FRAME\n") + width * height * 3 // 2
    frames = (body * (FRAMES * size // len(body) + 1))[: FRAMES * size]
    raw.write_bytes(b"YUV4MPEG2 W%d H%d F%d:1 Ip A1:1 C420\n" % (width, height, FPS) + frames)
    return size


def measure(binary: Path, device: str, source: str) -> str:
    config = f'device = "{device}"\n[[stream]]\nname = "main"\nsource = "{source}"\nsinks = ["null"]\n'
    with serve(binary, config) as daemon:
        daemon.wait_for("live")
        time.sleep(2)
        [before], start = daemon.streams(), cpu_seconds(daemon.process.pid)
        time.sleep(WINDOW / FPS)
        [after], spent = daemon.streams(), cpu_seconds(daemon.process.pid) - start
    frames, dropped = (after[key] - before[key] for key in ("frames_in", "dropped"))
    p50, p99 = (after["latency_ms"][key] for key in ("p50", "p99"))
    cpu = 1000 * spent / frames
    return f"p50 {p50:.2f} ms, p99 {p99:.2f} ms, {dropped} of {frames} dropped, {cpu:.1f} ms of CPU time each"


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("clip", type=Path)
    cli.add_argument("--binary", type=Path, default=RELEASE)
    cli.add_argument("--device", default="auto")
    args = cli.parse_args()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        raw = Path(folder, "clip.y4m")
        size = repeat(args.binary, args.clip, raw)
        pipeline = f"filesrc location={raw} blocksize={size} ! y4mdec ! videoconvert"
        sources = {"file": str(raw), "YUY2": f"gst:{pipeline} ! video/x-raw,format=YUY2 ! clocksync"}
        for name, source in sources.items():
            print(f"{name}: {measure(args.binary, args.device, source)}", flush=True)


if __name__ == "__main__":
    main()
