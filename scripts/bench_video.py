"""Score and time `--preset video` beside FFmpeg's nlmeans at its best strength, on a clean clip plus noise.

Run it after `scripts/setup --dev` and `cargo build --release`:
target/venv/bin/python scripts/bench_video.py CLEAN_CLIP
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

BINARY = Path(__file__).resolve().parents[1] / "target/release/despeckle"
SIGMAS = [5, 12, 25]
# nlmeans' strengths to try, over sigma. It has no memory, so a few frames choose among them.
STRENGTHS = [0.55, 0.65, 0.75, 0.85, 1.0, 1.2]
TRIAL_FRAMES = 2
FRAME = b"FRAME\n"

# A row of samples, of all planes, for each frame.
Frames = NDArray[np.uint8]


def read(path: Path) -> tuple[bytes, Frames]:
    """The header of a 4:2:0 Y4M file, and its frames."""
    header, _, body = path.read_bytes().partition(b"\n")
    width, height = (int(field[1:]) for field in header.split()[1:3])
    samples = width * height + 2 * -(-width // 2) * -(-height // 2)
    return header, np.frombuffer(body, np.uint8).reshape(-1, len(FRAME) + samples)[:, len(FRAME) :]


def write(path: Path, header: bytes, frames: Frames) -> None:
    path.write_bytes(header + b"\n" + b"".join(FRAME + frame.tobytes() for frame in frames))


def psnr(clean: Frames, found: Frames) -> float:
    errors = [np.mean((a.astype(np.float32) - b) ** 2) for a, b in zip(clean, found, strict=True)]
    return float(10 * np.log10(255**2 / np.mean(errors))) if any(errors) else np.inf


def score(command: list[str | Path], output: Path, clean: Frames) -> tuple[float, float]:
    """The PSNR of what a command writes, and its frames a second, from file to file with its start."""
    output.unlink(missing_ok=True)
    start = time.perf_counter()
    subprocess.run([*command, output], check=True, capture_output=True)
    rate = len(clean) / (time.perf_counter() - start)
    return psnr(clean, read(output)[1]), rate


def nlmeans(source: Path, strength: float) -> list[str | Path]:
    return ["ffmpeg", "-i", source, "-vf", f"nlmeans=s={strength}"]


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("clip", help="a film with no noise")
    cli.add_argument("--frames", type=int, default=60)
    cli.add_argument("--binary", type=Path, default=BINARY)
    args = cli.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source, trial, output = (Path(folder, f"{name}.y4m") for name in ["source", "trial", "output"])
        decode = [
            "ffmpeg",
            "-v",
            "error",
            "-i",
            args.clip,
            "-frames:v",
            str(args.frames),
            "-pix_fmt",
            "yuv420p",
        ]
        subprocess.run([*decode, source], check=True)
        header, clean = read(source)
        ours = [args.binary, "process", source, "--preset=video", "--device=cpu", "-o"]
        print(f"{len(clean)} frames; without noise, video gives {score(ours, output, clean)[0]:.1f} dB")
        random, chosen = np.random.default_rng(0), np.linspace(0, len(clean) - 1, TRIAL_FRAMES, dtype=int)
        for sigma in SIGMAS:
            noisy = np.stack(
                [random.normal(frame, sigma).round().clip(0, 255).astype(np.uint8) for frame in clean]
            )
            write(source, header, noisy)
            write(trial, header, noisy[chosen])
            _, best = max(
                (score(nlmeans(trial, k * sigma), output, clean[chosen])[0], k * sigma) for k in STRENGTHS
            )
            (our_psnr, our_rate), (its_psnr, its_rate) = (
                score(run, output, clean) for run in [ours, nlmeans(source, best)]
            )
            print(
                f"sigma {sigma}: video {our_psnr:.2f} dB at {our_rate:.1f} fps;",
                f"nlmeans=s={best:.3g} {its_psnr:.2f} dB at {its_rate:.2f} fps;",
                f"{our_psnr - its_psnr:+.2f} dB at {our_rate / its_rate:.1f} times its rate",
            )


if __name__ == "__main__":
    main()
