"""The shim's functions that a notebook needs."""
import ctypes
import functools
import os
from pathlib import Path
from typing import Optional

from .._shim import encode


class Shim:
    """Raises AttributeError if this process has no shim, or one from an older release."""

    def __init__(self) -> None:
        process = ctypes.PyDLL(None)
        text, number, range_id = ctypes.c_char_p, ctypes.c_uint, ctypes.c_uint64
        self._cell = ctypes.PYFUNCTYPE(None, text, number, number, text)(("gputrace_notebook_cell", process))
        self._trace = ctypes.PYFUNCTYPE(text)(("gputrace_notebook_trace", process))
        self._start = ctypes.PYFUNCTYPE(range_id, text)(("gputrace_range_start", process))
        self._end = ctypes.PYFUNCTYPE(None, range_id)(("gputrace_range_end", process))

    def describe_cell(self, file: str, number: int, run: int, text: str) -> None:
        """Says that the code of `file` is `text`, which first ran as cell `number` and now runs as `run`."""
        self._cell(encode(file), number, run, encode(text))

    def start_range(self, name: str) -> int:
        """Begins a range that covers all threads, and returns its id."""
        return int(self._start(encode(name)))

    def end_range(self, range_id: int) -> None:
        self._end(range_id)

    def trace(self) -> Optional[Path]:
        """This process's trace, or None if it has not been able to begin one."""
        path = self._trace()
        return Path(os.fsdecode(path)) if path else None


@functools.lru_cache(maxsize=None)
def functions() -> Optional[Shim]:
    """The shim, or None if it is not loaded."""
    try:
        return Shim()
    except (AttributeError, OSError):
        return None
