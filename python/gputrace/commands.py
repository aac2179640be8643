"""The commands that pip installs.

Each replaces its own process with the compiled program, so the process id, signals and exit status are that
program's. What Python's start-up changed is undone first, since a traced program would inherit it.
"""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path
from typing import Callable, NoReturn

from gputrace import binaries

_LAUNCHER_FAILURE = 125
_ANALYZER_FAILURE = 2
_SYSTEM_TERMINFO = [b"/etc/terminfo", b"/lib/terminfo", b"/usr/share/terminfo", b"/usr/lib/terminfo"]


def _inherited_environment() -> dict[bytes, bytes]:
    """In the C locale Python sets LC_CTYPE, so os.environ is not what the caller gave."""
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return dict(os.environb)
    parts = (entry.partition(b"=") for entry in entries)
    return {name: value for name, equals, value in parts if name and equals}


def _become(name: str, find: Callable[[], Path], environment: dict[bytes, bytes], failure: int) -> NoReturn:
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        program = str(find())
        os.execve(program, [program, *sys.argv[1:]], environment)
    except OSError as error:
        # Python's own status, 1, would read as a finding.
        print(f"{name}: {error}", file=sys.stderr)
        sys.exit(failure)


def run_launcher() -> NoReturn:
    """Becomes `gputrace`."""
    _become("gputrace", binaries.launcher, _inherited_environment(), _LAUNCHER_FAILURE)


def run_analyzer() -> NoReturn:
    """Becomes `gputrace-report`."""
    environment = _inherited_environment()
    # `top` needs a description of the terminal, and a small container may have none of its own.
    bundled = os.fsencode(Path(__file__).with_name("terminfo"))
    folders = [environment.get(b"TERMINFO_DIRS"), *_SYSTEM_TERMINFO, bundled]
    environment[b"TERMINFO_DIRS"] = b":".join(folder for folder in folders if folder)
    _become("gputrace-report", binaries.analyzer, environment, _ANALYZER_FAILURE)
