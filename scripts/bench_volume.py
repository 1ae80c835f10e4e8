"""Time `grow` and `surface` beside scikit-image, without file handling, and compare the results.

Run it after `scripts/setup --dev` and `cargo build --release`:
target/venv/bin/python scripts/bench_volume.py BRAIN.nii.gz
"""

# scikit-image and nibabel have few annotations.
# mypy: allow-untyped-calls

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from skimage.measure import marching_cubes, mesh_surface_area
from skimage.segmentation import flood

BINARY = Path(__file__).resolve().parents[1] / "target/release/despeckle"
REPEATS = 5
SEED = (70, 120, 100)


def race(command: list[str], theirs: Callable[[], Any]) -> tuple[dict[str, Any], Any, str]:
    """Both results, and the best times. The two take turns, so that they meet the same load."""
    our_times, their_times = [], []
    for _ in range(REPEATS):
        report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        our_times.append(report["seconds"])
        start = time.perf_counter()
        result = theirs()
        their_times.append(time.perf_counter() - start)
    ours, other = min(our_times), min(their_times)
    return report, result, f"{1e3 * ours:.0f} ms against {1e3 * other:.0f}: {other / ours:.1f} times as fast"


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("brain", help="the MNI152 template, in 8 bits at 1 mm")
    cli.add_argument("--device", default="cpu")
    cli.add_argument("--binary", default=str(BINARY))
    args = cli.parse_args()
    image: Any = nib.load(args.brain)
    # In the order that scikit-image wants, so that it copies nothing.
    volume = np.ascontiguousarray(image.dataobj.get_unscaled())

    with tempfile.TemporaryDirectory() as folder:

        def command(name: str, option: str, output: str) -> list[str]:
            rest = f"{option} --device={args.device} --overwrite --json".split()
            return [args.binary, name, args.brain, "-o", f"{folder}/{output}", *rest]

        for tolerance in (10, 25, 120):
            value, seed = int(volume[SEED]), ",".join(map(str, SEED))
            span = f"{value - tolerance}..{value + tolerance}"
            report, mask, times = race(
                command("grow", f"--seed={seed} --range={span}", "mask.nii"),
                partial(flood, volume, SEED, connectivity=1, tolerance=tolerance),
            )
            print(f"grow {span}: {report['voxels']} voxels against {mask.sum()}; {times}")

        for level in (60, 150, 200):
            report, _, times = race(
                command("surface", f"--level={level}", "mesh.ply"),
                partial(marching_cubes, volume.astype(np.float32), level),
            )
            # Padded, since scikit-image leaves a mesh open at the border.
            vertices, faces, *_ = marching_cubes(np.pad(volume, 1), level)
            vertices = nib.affines.apply_affine(image.affine, vertices)
            area = report["area_mm2"] / mesh_surface_area(vertices, faces) - 1
            size = report["volume_mm3"] / abs(np.linalg.det(vertices[faces]).sum() / 6) - 1
            print(
                f"surface {level}: {report['triangles']} triangles; area {area:+.3%}, volume {size:+.3%}; {times}"
            )


if __name__ == "__main__":
    main()
