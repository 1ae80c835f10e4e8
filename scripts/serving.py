"""Runs `despeckle serve` on loopback for a script, and reads its API."""

import json
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RELEASE = Path(__file__).resolve().parents[1] / "target/release/despeckle"


def free_port() -> int:
    """One that the system gives nobody else for a minute, since a connection to it has just closed."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return int(probe.getsockname()[1])


def wait_until(what: str, ready: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.02)


@dataclass
class Daemon:
    process: "subprocess.Popen[str]"
    url: str

    def streams(self) -> list[dict[str, Any]]:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url + "api/streams", timeout=10) as response:
            return list(json.load(response))

    def wait_for(self, state: str) -> None:
        wait_until(f"every stream is {state}", lambda: all(s["state"] == state for s in self.streams()))


@contextmanager
def running(*command: str | Path, **options: Any) -> "Iterator[subprocess.Popen[str]]":
    """A process that is killed at the end of the block."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serve(binary: Path, config: str) -> Iterator[Daemon]:
    """Relative paths in `config` are in a temporary folder."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "despeckle.toml")
        path.write_text(config)
        command = ("serve", "--listen", "127.0.0.1:0", "--config", path)
        with running(binary, *command, stdout=subprocess.PIPE) as process:
            assert process.stdout
            yield Daemon(process, process.stdout.readline().split()[-1])
