"""Compares the shim's reader of line tables with Python's own, and prints how many instructions it tried."""

import asyncio.tasks
import contextlib
import ctypes
import inspect
import sys


class Table(ctypes.Structure):
    _fields_ = [("minor", ctypes.c_uint), ("first_line", ctypes.c_int), ("bytes", ctypes.c_char_p),
                ("size", ctypes.c_size_t)]


def codes_in(code):
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from codes_in(constant)


# Long steps forwards and backwards, and a line with much code, take several entries or digits each.
FAR_APART = "for a in b:\n" + "\n" * 5000 + " f(\n" + "\n" * 300 + "a, " * 200 + ")\n"

ours = ctypes.CDLL(sys.argv[1]).python_line_of
theirs = ctypes.pythonapi.PyCode_Addr2Line
compared = 0
for source in inspect.getsource(asyncio.tasks), inspect.getsource(contextlib), FAR_APART:
    for code in codes_in(compile(source, "<sample>", "exec")):
        lines = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
        table = Table(sys.version_info.minor, code.co_firstlineno, lines, len(lines))
        for instruction in range(-2, len(code.co_code), 2):
            expected = max(theirs(ctypes.py_object(code), instruction), 0)
            assert ours(table, instruction) == expected, (code, instruction)
            compared += 1
print(compared)
