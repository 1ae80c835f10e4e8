"""Repeat Kalaiselvi et al.'s comparison of four filters, on a clean 8-bit volume with added noise.

Run it after `scripts/setup --dev` and `cargo build --release`:
target/venv/bin/python scripts/compare_filters.py VOLUME.nii.gz
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from skimage.metrics import structural_similarity

BINARY = Path(__file__).resolve().parents[1] / "target/release/despeckle"
# The paper's 0.005, taken as the variance on a scale of 0 to 1.
SIGMA = 255 * 0.005**0.5
# No filter, the paper's four with its settings, and then two of our own choosing.
CHAINS = [
    "none",
    "wiener:size=5",
    "diffusion:iterations=8:k=30",
    "bilateral:spatial=3:range=25.5",
    "nlm:h=20:patch=5:search=5",
    "nlm:h=25:search=9",
    "tv",
]


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("volume", type=Path)
    source = nib.Nifti1Image.from_filename(cli.parse_args().volume)
    clean = np.asarray(source.dataobj, np.float64)
    noisy = (clean + np.random.default_rng(0).normal(0, SIGMA, clean.shape)).round().clip(0, 255)
    print("| chain | PSNR, dB | SSIM |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "noisy.nii"), Path(folder, "out.nii")
        nib.Nifti1Image(noisy.astype(np.uint8), source.affine).to_filename(before)
        for chain in CHAINS:
            subprocess.run(
                [BINARY, "process", before, "-o", after, "--chain", chain, "--overwrite"],
                check=True,
                capture_output=True,
            )
            result = np.asarray(nib.Nifti1Image.from_filename(after).dataobj, np.float64)
            # Clipped noise makes the air grey, which no filter undoes, so only the tissue counts.
            psnr = 10 * np.log10(255**2 / np.mean((result - clean)[clean > 0] ** 2))
            _, likeness = structural_similarity(clean, result, data_range=255, full=True, channel_axis=2)
            print(f"| `{chain}` | {psnr:.1f} | {likeness[clean > 0].mean():.3f} |")


if __name__ == "__main__":
    main()
