"""How many live feeds the daemon holds: drops and latency for each number of simulated feeds.

The feeds are pre-rendered, start at unrelated moments, and go to null sinks.
"""

import argparse
import time
from pathlib import Path

from serving import RELEASE, serve


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("feeds", type=int, nargs="+")
    cli.add_argument("--binary", type=Path, default=RELEASE)
    cli.add_argument("--device", default="auto")
    cli.add_argument("--size", default="640x480")
    cli.add_argument("--fps", type=int, default=30)
    args = cli.parse_args()
    for count in args.feeds:
        source = f"sim://?size={args.size}&fps={args.fps}"
        tables = [
            f'[[stream]]\nname = "{n}"\nsource = "{source}&seed={n}"\nchain = "tv"\nsinks = ["null"]\n'
            for n in range(count)
        ]
        with serve(args.binary, f'device = "{args.device}"\n' + "".join(tables)) as daemon:
            daemon.wait_for("live")
            time.sleep(2)
            before = daemon.streams()
            time.sleep(600 / args.fps)  # the window of the daemon's percentiles
            after = daemon.streams()
        frames, dropped, repeated = (
            sum(s[key] for s in after) - sum(s[key] for s in before)
            for key in ("frames_in", "dropped", "repeated")
        )
        p50, p99 = (max(s["latency_ms"][key] for s in after) for key in ("p50", "p99"))
        print(f"{count} feeds: {frames} frames, {dropped} dropped, {repeated} repeated;", end=" ")
        print(f"the worst feed's p50 {p50:.2f} ms and p99 {p99:.2f} ms", flush=True)


if __name__ == "__main__":
    main()
