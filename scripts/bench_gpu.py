"""Time our stages' kernels beside NPP's on one 1080p frame, and compare the kinds of host memory.

It needs a GPU, nvcc and ncu: python3 scripts/bench_gpu.py [target/release/despeckle]
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CANNY = "canny:sigma=0:low=200:high=360"
# In the order of gpu_peers.cu. Our lines are timed less the canny before them.
CHAINS = ["gaussian", "sobel", "bilateral", "wiener", CANNY, f"{CANNY},lines"]


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def kernels(*command: str | Path) -> list[tuple[str, float]]:
    """Each kernel's name, and its time in µs."""
    lines = run(
        "ncu", "--csv", "--clock-control=none", "--metrics=gpu__time_duration.sum", *command
    ).splitlines()
    rows = csv.DictReader(line for line in lines if line.startswith('"'))
    return [(row["Kernel Name"], float(row["Metric Value"].replace(",", "")) / 1000) for row in rows]


def main() -> None:
    binary = sys.argv[1] if len(sys.argv) > 1 else HERE.parent / "target/release/despeckle"
    with tempfile.TemporaryDirectory() as folder:
        frame, out, peers = (Path(folder, name) for name in ("frame.y4m", "out.y4m", "peers"))
        run(
            "nvcc",
            "-O2",
            "-std=c++17",
            "-arch=native",
            HERE / "gpu_peers.cu",
            "-lnppif",
            "-lnppc",
            "-o",
            peers,
        )
        run(binary, "simulate", "--size=1920x1080", "--frames=1", "-o", frame)
        process: list[str | Path] = [
            binary,
            "process",
            frame,
            "-o",
            out,
            "--overwrite",
            "--device=cuda",
            "--region=full",
        ]
        run(*process, f"--chain={CANNY}:draw=mask")
        raw = [Path(folder, name) for name in ("frame", "edges")]
        for path, clip in zip(raw, (frame, out), strict=True):
            path.write_bytes(clip.read_bytes()[-1920 * 1080 :])
        print(f"{raw[1].read_bytes().count(255) / (1920 * 1080):.1%} of the pixels are edges")

        theirs = [0.0]
        for name, time in kernels(peers, "npp", *raw):
            theirs[-1:] = [theirs[-1], 0.0] if "end_of_operation" in name else [theirs[-1] + time]
        for chain, peer in zip(CHAINS, theirs[:-1], strict=True):
            ours = kernels(*process, f"--chain={chain}")
            ours = [
                kernel
                for kernel in ours
                if "," not in chain or kernel[0] == "edges_list" or "edges" not in kernel[0]
            ]
            parts = ", ".join(f"{name} {time:.1f}" for name, time in ours)
            print(f"{chain}: {sum(time for _, time in ours):.1f} µs, NPP {peer:.1f} µs ({parts})")
        print(f"nlm: {sum(time for _, time in kernels(*process, '--chain=nlm')):.0f} µs")
        print(run(peers, "memory", *raw), end="")


if __name__ == "__main__":
    main()
