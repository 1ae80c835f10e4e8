"""Threads, workers and the wheel itself."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest

import despeckle

# Python warns of any fork in a process that has threads.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
TRANSFORM = despeckle.Denoise(region="full", device="cpu")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_agree_with_a_parent_that_is_at_work(clip, method):
    expected, stop = [TRANSFORM(picture) for picture in clip], threading.Event()

    def keep_busy():
        while not stop.is_set():
            TRANSFORM(clip[0])

    with ThreadPoolExecutor(1) as threads:
        busy = threads.submit(keep_busy)
        try:
            with multiprocessing.get_context(method).Pool(2, maxtasksperchild=3) as workers:
                assert np.array_equal(workers.map_async(TRANSFORM, clip, 1).get(120), expected)
        finally:
            stop.set()
        busy.result()


def test_a_stream_starts_anew_in_a_fork_and_in_a_pickle(clip):
    stream = despeckle.Stream(chain="tv:temporal=0.8", region="full", device="cpu")
    first, *_ = stream.map(clip)
    assert np.array_equal(pickle.loads(pickle.dumps(stream)).process(clip[0]), first)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not np.array_equal(stream.process(clip[0]), first)), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_a_fork_after_cuda_has_started_says_so(tmp_path):
    mock = Path(__file__).resolve().parents[2] / "tests/integration/cuda/fake_cuda.c"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", tmp_path / "libcuda.so", mock],
        check=True,
    )
    code = """if True:
        import os, numpy, despeckle
        picture = numpy.full((9, 9), 99, numpy.uint8)
        despeckle.denoise(picture, chain="threshold", device="cuda")
        if os.fork() == 0:
            print(despeckle.denoise(picture, chain="threshold:level=9").min(), flush=True)
            despeckle.denoise(picture, device="cuda")
        os.wait()"""
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    said = subprocess.run(
        [sys.executable, "-c", code],
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert said.stdout == "255\n" and "so the CPU is used" in said.stderr
    assert "RuntimeError: CUDA cannot follow a fork" in said.stderr and "spawn" in said.stderr


def test_other_threads_run_during_a_call(clip):
    # With the interval this long, the other thread gets the GIL only if the call gives it up.
    picture, ticks, go, interval = np.tile(clip[0], (4, 4)), [], threading.Event(), sys.getswitchinterval()
    engine = despeckle._native.Filter("cpu", None)
    engine.set(
        despeckle._options.parse({"chain": "tv:iterations=300", "region": "full"}, are_unrelated=True).recipe
    )
    samples = despeckle._arrays.Samples(picture, None, is_batch=False)
    other = threading.Thread(target=lambda: ticks.append(go.wait()))
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        engine.process(samples.buffer(), samples.shape)
        assert ticks
    finally:
        sys.setswitchinterval(interval)


def test_the_wheel_is_abi3_and_typed_and_links_only_the_c_runtime():
    wheel = distribution("despeckle")
    assert "cp311-abi3" in wheel.read_text("WHEEL") and wheel.version == despeckle.__version__
    assert {"py.typed", "_native.pyi"} <= {file.name for file in wheel.files}
    needed = subprocess.run(
        ["ldd", despeckle._native.__file__], capture_output=True, text=True, check=True
    ).stdout
    assert "libc.so" in needed and not any(name in needed for name in ("gst", "glib", "cuda", "libpython"))
