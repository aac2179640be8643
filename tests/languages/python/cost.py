"""Prints the CPU nanoseconds of one allocation and its free, with 20 Python frames on the stack."""

import time

from cuda_driver import cuda, use_device

PAIRS = 100_000
LEVELS = 20 - 2  # beside this module's frame and measure's


def measure():
    block, allocate, free = use_device(), cuda.cuMemAlloc_v2, cuda.cuMemFree_v2
    start = time.thread_time_ns()
    for _ in range(PAIRS):
        allocate(block, 4096)
        free(block[0])
    return (time.thread_time_ns() - start) / PAIRS


def wrap(inner, level):
    """A function of its own, with the path and the 20 lines of a typical one in a library."""
    source = f"def forward_{level}():\n" + "    total = len(str(inner)) + 1\n" * 19 + "    return inner()\n"
    scope = {"inner": inner}
    exec(compile(source, f"/opt/venv/lib/python3/site-packages/model/layers/level_{level}.py", "exec"), scope)
    return scope[f"forward_{level}"]


outermost = measure
for level in range(LEVELS):
    outermost = wrap(outermost, level)
print(outermost())
