"""Finds the shim's functions in this process."""
import functools
import os
import sys
from pathlib import Path
from typing import Callable, NamedTuple, Optional


class Functions(NamedTuple):
    """Those of gputrace.h, and two that only this package calls. Texts are passed as `encode` gives them."""

    mark: Callable[[bytes], None]
    step: Callable[[], None]
    range_push: Callable[[bytes], None]
    range_pop: Callable[[], None]
    range_start: Callable[[bytes], int]
    range_end: Callable[[int], None]
    # The code of a file is this text, which first ran as the cell of one number and now runs as another.
    notebook_cell: Callable[[bytes, int, int, bytes], None]
    notebook_trace: Callable[[], Optional[bytes]]

    def trace(self) -> Optional[Path]:
        """This process's trace, or None if it cannot begin one."""
        path = self.notebook_trace()
        return Path(os.fsdecode(path)) if path else None


@functools.lru_cache(maxsize=None)
def functions() -> Optional[Functions]:
    """The shim's functions, or None if it is not loaded."""
    try:
        import ctypes

        # PyDLL keeps the interpreter's lock during a call. Winning it back from a busy thread would take
        # thousands of times as long as the call itself.
        process = getattr(ctypes, "PyDLL", ctypes.CDLL)(None)
        found = {name: process["gputrace_" + name] for name in Functions._fields}
    except (ImportError, AttributeError, OSError, TypeError):
        return None
    for function in found.values():
        function.restype = None
    found["range_start"].restype = ctypes.c_uint64
    found["range_end"].argtypes = [ctypes.c_uint64]
    found["notebook_trace"].restype = ctypes.c_char_p
    return Functions(**found)


def for_annotation() -> Optional[Functions]:
    """The same, but None while torch.compile reads the caller, since a call into C would break its graph."""
    is_compiling = getattr(sys.modules.get("torch.compiler"), "is_dynamo_compiling", None)
    return None if is_compiling is not None and is_compiling() is True else functions()


def encode(name: object) -> bytes:
    """Any name as a C string. It never raises for an odd character, since only traced runs would see that."""
    return str(name).replace("\0", "\\0").encode("utf-8", "backslashreplace")
