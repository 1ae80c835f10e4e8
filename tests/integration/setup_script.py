"""Runs a copy of scripts/setup among fake tools. Each function is a test, run in a scratch folder."""

import contextlib
import os
import pty
import shutil
import subprocess
from pathlib import Path

QUESTION = "this needs sudo"
UPDATE = "env DEBIAN_FRONTEND=noninteractive apt-get update -qq"
INSTALL = "env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends pkg-config"


def setup(line="", typed=None, user=1000, missing="pkg-config"):
    """The exit status, what was shown, and the calls of sudo and apt-get. `typed` gives it a terminal."""
    for folder in "bin", "scripts":
        Path(folder).mkdir(exist_ok=True)
    shutil.copy(Path(__file__).parents[2] / "scripts/setup", "scripts")
    calls = Path("calls").absolute()
    calls.write_text("")
    for name, body in {
        "sudo": f'echo sudo "$@" >>{calls}',
        "apt-get": f'echo apt-get "$@" >>{calls}',
        "dpkg-query": f'[ "$4" = "{missing}" ] || echo installed',
        "id": f"echo {user}",
        "cargo": "",
        "pkg-config": "",
    }.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{body}\n")
        Path("bin", name).chmod(0o755)
    # The limit turns a question that nobody answers into a failure.
    command = [
        "timeout",
        "--foreground",
        "30",
        "bash",
        "-c",
        f"PATH=$PWD/bin:$PATH exec scripts/setup {line}",
    ]
    if typed is None:
        done = subprocess.run(command, check=False, start_new_session=True, capture_output=True, text=True)
        return done.returncode, done.stderr, calls.read_text().splitlines()
    child, terminal = pty.fork()
    if child == 0:
        os.execvp(command[0], command)
    os.write(terminal, typed.encode())
    shown = b""
    # Linux reports the end of a terminal's output as an error.
    with contextlib.suppress(OSError):
        while more := os.read(terminal, 4096):
            shown += more
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.close(terminal)
    return status, shown.decode(), calls.read_text().splitlines()


def it_names_the_packages_and_asks_once_before_sudo():
    for typed in "y\n", "Yes\n":
        status, shown, calls = setup(typed=typed)
        assert (status, calls) == (0, [f"sudo {UPDATE}", f"sudo {INSTALL}"]), shown
        assert shown.count(QUESTION) == 1 and shown.index("pkg-config") < shown.index(QUESTION), shown


def any_answer_but_yes_stops_it():
    for typed in "n\n", "\n", "yesterday\n", "\x04":
        status, shown, calls = setup(typed=typed)
        assert (status, calls) == (1, []) and "stopped before sudo" in shown, shown
    # With every package there, fetching promtool is what needs sudo.
    status, shown, calls = setup("--dev", typed="n\n", missing="")
    assert (status, calls) == (1, []) and shown.index("promtool") < shown.index(QUESTION), shown


def it_asks_on_the_terminal_when_its_streams_are_redirected():
    status, shown, calls = setup("</dev/null &>log", typed="n\n")
    assert (status, calls) == (1, []) and QUESTION in shown, shown


def it_does_not_ask_without_a_terminal_or_without_need():
    for options, expected in [
        ({}, [f"sudo {UPDATE}", f"sudo {INSTALL}"]),
        ({"typed": "n\n", "user": 0}, [call[call.index("apt-get") :] for call in (UPDATE, INSTALL)]),
        ({"typed": "n\n", "missing": ""}, []),
    ]:
        status, shown, calls = setup(**options)
        assert (status, calls) == (0, expected) and QUESTION not in shown, (options, shown)
