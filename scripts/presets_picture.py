"""Draw docs/presets.png: simulated pictures through each preset, side by side.

Run it after `scripts/setup --dev` and `cargo build --release`:
target/venv/bin/python scripts/presets_picture.py
"""

import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

ROOT = Path(__file__).resolve().parents[1]
SIDE, GAP, TITLE = 256, 4, 22
COLUMNS = {
    "input": "none",
    "gentle": "",
    "standard": "",
    "smooth": "",
    "speckle:texture=0": "speckle:texture=0",
}


def despeckle(*arguments: str | Path) -> None:
    subprocess.run([ROOT / "target/release/despeckle", *arguments], check=True, capture_output=True)


def fibres(speckled: Path, truth: Path) -> None:
    """Muscle fibres that fade from 9 dB at the top to 2 dB at the bottom, under the simulator's beam."""
    y, x = np.mgrid[:SIDE, :SIDE]
    on_fibre = (y + 0.15 * x + 5 * np.sin(x / 40)) % 14 < 3
    amplitude = 10 ** ((-29 + on_fibre * (9 - 7 * y / SIDE)) / 20)
    beam = np.outer(cv2.getGaussianKernel(17, 1), cv2.getGaussianKernel(17, 2))
    beam /= np.sqrt(2 * np.square(beam).sum())
    random = np.random.default_rng(1)
    frames = []
    for _ in range(600):
        parts = [cv2.filter2D(amplitude * random.normal(size=y.shape), -1, beam) for _ in range(2)]
        frames.append(np.clip(255 * (1 + 10 * np.log10(np.square(parts).sum(0)) / 55), 0, 255))
    for path, grey in ((speckled, frames[0]), (truth, np.mean(frames, 0))):
        Image.fromarray(grey.round().astype(np.uint8)).save(path)


def main() -> None:
    sheet = Image.new("L", ((len(COLUMNS) + 1) * (SIDE + GAP) - GAP, TITLE + 2 * SIDE + GAP), 255)
    with tempfile.TemporaryDirectory() as folder:
        speckled, truth, result = (Path(folder, f"{name}.png") for name in ("speckled", "truth", "result"))
        despeckle("simulate", "--size", f"{SIDE}x{SIDE}", "-o", speckled, "--truth", truth)
        for row in range(2):
            for column, title in enumerate([*COLUMNS, "truth"]):
                if title in COLUMNS:
                    choice = f"--chain={COLUMNS[title]}" if COLUMNS[title] else f"--preset={title}"
                    despeckle("process", speckled, "-o", result, "--overwrite", choice)
                left = column * (SIDE + GAP)
                sheet.paste(
                    Image.open(result if title in COLUMNS else truth), (left, TITLE + row * (SIDE + GAP))
                )
                ImageDraw.Draw(sheet).text((left, 1), title, 0, font_size=15)
            fibres(speckled, truth)
    sheet.save(ROOT / "docs/presets.png", optimize=True)


if __name__ == "__main__":
    main()
