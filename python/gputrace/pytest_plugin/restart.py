"""Starts pytest again under `gputrace run`, because the shim can only be loaded when a process starts."""
from __future__ import annotations

import inspect
import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import pytest

from .. import binaries, is_tracing
from .detached import start_detached

# It tells the new process that it is the second, so that a shim which cannot load is no endless loop.
_RESTARTED = "GPUTRACE_PYTEST_RESTARTED"

# The shim writes until the very end of a process, and a killed one cleans nothing up. So a process of its own
# removes the folder, once every holder of its pipe has gone.
_REMOVER = "import shutil; os.read(0, 1); shutil.rmtree(sys.argv[1])"


def replace_process(config: pytest.Config, options: Namespace) -> None:
    """Does not return if the shim is needed and this process is pytest's own command."""
    if not _needs_shim(options) or not _is_pytests_command():
        return
    command = _traced([sys.executable, *_own_arguments()], options)[0]
    sys.stdout.flush()
    sys.stderr.flush()
    try:
        os.chdir(config.invocation_params.dir)
        os.execve(command[0], command, _environment())
    except OSError as error:
        raise pytest.UsageError(f"--gputrace cannot start {command[0]}: {error.strerror}") from None


def run_in_child(config: pytest.Config) -> int | None:
    """Runs the tests in a traced process and returns its status, or returns None if this one can run them.

    A program that calls pytest.main() cannot be started again, since it would repeat its own work.
    """
    if hasattr(config, "workerinput") or not _needs_shim(config.option):
        return None
    capture = config.pluginmanager.get_plugin("capturemanager")
    if capture:
        capture.stop_global_capturing()
    replace_process(config, config.option)
    if config.invocation_params.plugins:
        raise pytest.UsageError("--gputrace needs the shim, and the plugins given to pytest.main() cannot "
                                "move to another process. Start this program with "
                                "`gputrace run -- python ...`, or pass --no-gputrace.")
    arguments = [sys.executable, "-m", "pytest", *config.invocation_params.args]
    command, keeper = _traced(arguments, config.option)
    environment = {**_environment(), "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    sys.stdout.flush()
    try:
        return subprocess.run(command, env=environment, cwd=config.invocation_params.dir).returncode
    finally:
        if keeper is not None:
            os.close(keeper)


def _needs_shim(options: Namespace) -> bool:
    was_restarted = os.environ.pop(_RESTARTED, None)
    if is_tracing() or options.help or options.version:
        return False
    if was_restarted:
        raise pytest.UsageError(f"--gputrace could not load its shim into {sys.executable}, which must be "
                                "linked dynamically with glibc and have ctypes")
    return True


def _is_pytests_command() -> bool:
    """Whether the program called pytest as `pytest` and `python -m pytest` do, and not by pytest.main()."""
    frame = inspect.currentframe()
    entry = ""
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("gputrace", "pluggy", "_pytest"):
        entry = frame.f_code.co_name
        frame = frame.f_back
    return entry.endswith("console_main")


def _own_arguments() -> list[str]:
    """All of the interpreter's arguments, such as `-X dev -m coverage run -m pytest`."""
    original: list[str] = getattr(sys, "orig_argv", [])
    if original:
        return original[1:]
    return [os.fsdecode(word) for word in Path("/proc/self/cmdline").read_bytes().split(b"\0")[1:-1]]


def _environment() -> dict[str, str]:
    return {"GPUTRACE_QUIET": "1", **os.environ, _RESTARTED: "1"}


def _traced(program: list[str], options: Namespace) -> tuple[list[str], int | None]:
    """Returns the command that traces `program`, and the descriptor that keeps a temporary trace, if any."""
    try:
        launcher = binaries.launcher()
        output = options.gputrace_output or os.environ.get("GPUTRACE_OUTPUT")
        keeper = None
        if not output:
            folder, keeper = _temporary_folder()
            output = folder.replace("%", "%%") + "/"
    except OSError as error:
        raise pytest.UsageError(f"--gputrace: {error}") from None
    return [str(launcher), "run", "-o", output, "--", *program], keeper


def _temporary_folder() -> tuple[str, int]:
    folder = tempfile.mkdtemp(prefix="gputrace-")
    watched, keeper = os.pipe()
    start_detached(_REMOVER, [folder], stdin=watched, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    os.close(watched)
    os.set_inheritable(keeper, True)
    return folder, keeper
