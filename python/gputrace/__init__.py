"""Tells gputrace what a Python program is doing, so that its reports can say where memory went.

    gputrace.mark("loaded")
    with gputrace.range("validate"):
        ...
    gputrace.step()

Each call does nothing unless the program runs with the shim, as it does under `gputrace run`.

PYTEST_DONT_REWRITE: without this word, pytest warns a program that imports gputrace before it.
"""
from typing import Any

from . import _shim
from ._ranges import Range as Range, range as range  # noqa: F401

# `range` is left out, so that `from gputrace import *` does not hide the built-in.
__all__ = ["Range", "is_tracing", "mark", "step"]


def is_tracing() -> bool:
    """Whether the shim is loaded in this process."""
    return _shim.functions() is not None


def mark(name: str) -> None:
    """Names this moment, for the report's --from, --to and --at."""
    shim = _shim.for_annotation()
    if shim:
        shim.mark(_shim.encode(name))


def step() -> None:
    """Says that the program's main loop has gone round once."""
    shim = _shim.for_annotation()
    if shim:
        shim.step()


def load_ipython_extension(shell: Any) -> None:
    """IPython calls this for `%load_ext gputrace`."""
    _notebook().load_ipython_extension(shell)


def unload_ipython_extension(shell: Any) -> None:
    """IPython calls this for `%unload_ext gputrace` and `%reload_ext gputrace`."""
    _notebook().unload_ipython_extension(shell)


def _notebook() -> Any:
    """The extension needs IPython, so it is only imported when IPython asks for it."""
    import importlib

    return importlib.import_module(".notebook", __name__)
