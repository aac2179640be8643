"""Starts the plugin's helpers so that they are no children of the process that runs the tests.

A test may wait for all its process's children, or a fixture may kill them all.
"""
from __future__ import annotations

import os
import subprocess
import sys
from typing import Any

_LEAVE_PARENT = "import os, sys; os.fork() and os._exit(0); "


def start_detached(code: str, arguments: list[str], **streams: Any) -> subprocess.Popen[bytes]:
    """Runs Python code, with `os` and `sys` imported and no shim. Only the result's pipes are of use.

    In a session of its own it outlives a Ctrl-C in the debugger.
    """
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    parent = subprocess.Popen([sys.executable, "-I", "-S", "-c", _LEAVE_PARENT + code, *arguments], cwd="/",
                              env=environment, start_new_session=True, bufsize=0, **streams)
    parent.wait()
    return parent
