"""Compile kernels/*.cu to the PTX that the binary embeds. Needs no GPU.

Run it with the Python that scripts/test sets up: target/venv/bin/python scripts/build_ptx.py
"""

import argparse
import ctypes
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

KERNELS = Path(__file__).resolve().parents[1] / "kernels"
NVIDIA = Path(sysconfig.get_paths()["purelib"]) / "nvidia"
OPTIONS = [b"--gpu-architecture=compute_70", b"--std=c++17", b"--ftz=true", b"-default-device"]
# A driver refuses PTX that names a version newer than its own. The kernels use nothing that
# CUDA 12.0 lacks, and assemble() proves it.
PTX_VERSION = ".version 8.0"


def strings(items: list[bytes]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * len(items))(*items)


def compile_ptx(source: Path, macros: list[bytes]) -> str:
    ctypes.CDLL(str(NVIDIA / "cuda_nvrtc/lib/libnvrtc-builtins.so.12.4"))
    nvrtc = ctypes.CDLL(str(NVIDIA / "cuda_nvrtc/lib/libnvrtc.so.12"))
    headers = sorted(KERNELS.glob("*.cuh"))
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program),
        source.read_bytes(),
        source.name.encode(),
        len(headers),
        strings([header.read_bytes() for header in headers]),
        strings([header.name.encode() for header in headers]),
    )

    def fetch(what: str) -> str:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    options = OPTIONS + re.findall(rb"^// options: (.*)$", source.read_bytes(), flags=re.MULTILINE)
    options += [b"-D" + macro for macro in macros]
    failed = nvrtc.nvrtcCompileProgram(program, len(options), strings(options))
    if log := fetch("ProgramLog").strip():
        sys.exit(log)
    if failed:
        sys.exit(f"{source}: NVRTC failed with status {failed}")
    # This hint is the one newer feature that the compiler uses unasked.
    ptx = re.sub(r'^\s*\.pragma "used_bytes_mask.*\n', "", fetch("PTX"), flags=re.MULTILINE)
    return re.sub(r"^\.version .*$", PTX_VERSION, ptx, flags=re.MULTILINE).rstrip() + "\n"


def assemble(ptx: Path, architecture: str) -> str:
    """Return the assembler's report of registers and spills."""
    with tempfile.NamedTemporaryFile() as cubin:
        ptxas = NVIDIA / "cuda_nvcc/bin/ptxas"
        command = [str(ptxas), "-v", f"-arch={architecture}", str(ptx), "-o", cubin.name]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stderr


def variants() -> Iterator[tuple[Path, Path, list[bytes]]]:
    """Each source, with a PTX file to build from it and the macros for that."""
    for source in sorted(KERNELS.glob("*.cu")):
        yield source, KERNELS / "ptx" / f"{source.stem}.ptx", []
        if b"\n// also: MANY_JOBS\n" in source.read_bytes():
            yield source, KERNELS / "ptx/many" / f"{source.stem}.ptx", [b"MANY_JOBS"]


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--check", action="store_true", help="fail if the committed PTX is stale")
    check = cli.parse_args().check
    for source, target, macros in variants():
        ptx = compile_ptx(source, macros)
        if not check:
            target.write_text(ptx)
            print(assemble(target, "sm_90"))
        elif not target.exists() or target.read_text() != ptx:
            sys.exit(f"{target} is stale: run scripts/build_ptx.py")
        else:
            assemble(target, "sm_70")
            print(f"{target.relative_to(KERNELS)} matches {source.name}")


if __name__ == "__main__":
    main()
