"""Soak the daemon: kill its source again and again, change the size, and stall its clients.

FFmpeg sends MPEG-TS over UDP, and reads the RTSP sink. Fails unless memory, threads and
descriptors stay flat. Latency is reported; with --judge-latency it must stay flat too.
"""

import argparse
import os
import re
import signal
import socket
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from serving import RELEASE, Daemon, free_port, running, serve, wait_until

SIZES = ("640x480", "480x360")
# How far the last third's median may exceed the first's: a factor, and then a margin.
ALLOWED = {"memory, MB": (1.15, 10), "threads": (1, 2), "descriptors": (1, 2), "p50, ms": (1.5, 1)}
# The first overload starts the threads for frames in flight, whenever it comes: the cores again in groups of
# one size, and a slot for each frame.
WORKERS = ("despeckle-cpu", "despeckle-slot")
CORES = len(os.sched_getaffinity(0))
ALLOWED["workers"] = (1, 2 * CORES + (CORES + 1) // 2)


def read(path: Path) -> str:
    """Nothing, if the thread or the process has just ended."""
    try:
        return path.read_text()
    except OSError:
        return ""


def measure(daemon: Daemon) -> dict[str, float]:
    """Of the daemon and its decoders together."""
    own, latency = Path(f"/proc/{daemon.process.pid}"), daemon.streams()[0]["latency_ms"]
    children = [pid for listed in own.glob("task/*/children") for pid in read(listed).split()]
    procs = [own, *(Path("/proc", pid) for pid in children)]
    sizes = [size for proc in procs for size in re.findall(r"VmRSS:\s*(\d+)", read(proc / "status"))]
    is_worker = [read(name).startswith(WORKERS) for proc in procs for name in proc.glob("task/*/comm")]
    return {
        "memory, MB": sum(map(int, sizes)) / 1024,
        "threads": is_worker.count(False),
        "workers": is_worker.count(True),
        "descriptors": sum(len(list(proc.glob("fd/*"))) for proc in procs),
        "p50, ms": latency["p50"],
        "p99, ms": latency["p99"],
    }


def one_life(daemon: Daemon, ports: list[int], size: str, seconds: float) -> dict[str, float]:
    """From the source's start until the daemon has noticed its death."""
    source, rtsp, igtl = ports
    end = time.monotonic() + seconds
    send = f"ffmpeg -v error -re -f lavfi -i testsrc2=size={size}:rate=30,noise=alls=12:allf=t -g 15"
    send += f" -c:v libx264 -preset ultrafast -tune zerolatency -f mpegts udp://127.0.0.1:{source}"
    watch = f"ffmpeg -v quiet -rtsp_transport tcp -i rtsp://127.0.0.1:{rtsp}/soak -c copy -f null -"
    with ExitStack() as stack:
        stack.enter_context(running(*send.split()))
        daemon.wait_for("live")
        wait_until("the size follows", lambda: "{}x{}".format(*daemon.streams()[0]["size"]) == size)
        stack.enter_context(socket.create_connection(("127.0.0.1", igtl)))  # it never reads
        watcher = stack.enter_context(running(*watch.split()))
        time.sleep(max(1, (end - time.monotonic()) / 2))
        watcher.send_signal(signal.SIGSTOP)
        time.sleep(max(1, end - time.monotonic() - 1))
        sample = measure(daemon)
    daemon.wait_for("lost")
    return sample


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--binary", type=Path, default=RELEASE)
    cli.add_argument("--minutes", type=float, default=20)
    cli.add_argument("--kills", type=int, default=50)
    cli.add_argument("--judge-latency", action="store_true")
    args = cli.parse_args()
    ports = [free_port() for _ in range(3)]
    config = f"""
        [[stream]]
        name = "soak"
        source = "udp://127.0.0.1:{ports[0]}"
        fps = 30
        sinks = ["rtsp://127.0.0.1:{ports[1]}/soak", "igtl://127.0.0.1:{ports[2]}",
                 {{ uri = "soak.mp4", segment_seconds = 10, max_megabytes = 50 }}]
    """
    samples = []
    with serve(args.binary, config) as daemon:
        for life in range(args.kills):
            samples.append(one_life(daemon, ports, SIZES[life % 2], 60 * args.minutes / args.kills))
            print(life, {key: round(value, 1) for key, value in samples[-1].items()}, flush=True)

    alike = samples[2::2]  # of one size, once both have been seen
    third, grown = max(1, len(alike) // 3), []
    for key in samples[0]:
        first, last = (statistics.median(s[key] for s in part) for part in (alike[:third], alike[-third:]))
        print(f"{key:12} {first:7.1f} in the first third, {last:7.1f} in the last")
        if key in ALLOWED and (args.judge_latency or "ms" not in key):
            grown += [key] if last > first * ALLOWED[key][0] + ALLOWED[key][1] else []
    if grown:
        sys.exit(f"these grew: {grown}")


if __name__ == "__main__":
    main()
