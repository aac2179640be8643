"""Leaks one block, of a size of its own, from each shape of Python stack."""

import asyncio
import ctypes
import sys

from cuda_driver import cuda, noted, print_noted, use_device

out = use_device()
allocate = cuda.cuMemAlloc_v2


def two_lines():
    allocate(out, noted(1))
    allocate(out, noted(2))


def inner_generator():
    yield
    yield allocate(out, noted(3))


def outer_generator():
    yield from inner_generator()


async def coroutine():
    await asyncio.sleep(0)
    allocate(out, noted(4))


class Holder:
    def __init__(self, size):
        allocate(out, noted(size))

    def __del__(self):
        allocate(out, noted(6))


def größe_μ_大_𠀀():
    allocate(out, noted(7))


def in_handler():
    try:
        raise KeyError
    except KeyError:
        allocate(out, noted(8))


def holding_the_gil():
    ctypes.PyDLL("libcuda.so.1").cuMemAlloc_v2(out, ctypes.c_size_t(noted(9)))


def under_a_tracer():
    allocate(out, noted(10))


def trace(frame, event, argument):
    return trace


def compare(left, right):
    allocate(out, noted(11))
    return 0


def compare_by_way_of_python(left, right):
    return compare(left, right)


def through_qsort():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare_by_way_of_python)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), ctypes.c_size_t(2), ctypes.c_size_t(4), callback)


def recompiled(size, name, file, lines_before, lines_inside):
    """Each version is freed before the next, which then tends to get the same addresses."""
    source = "\n" * lines_before + "def %s():\n" % name + "\n" * lines_inside + " allocate(out, noted(size))"
    scope = {"allocate": allocate, "out": out, "noted": noted, "size": size}
    exec(compile(source, file, "exec"), scope)
    scope.pop(name)()


two_lines()
list(outer_generator())
asyncio.run(coroutine())
Holder(5)
größe_μ_大_𠀀()
in_handler()
holding_the_gil()
sys.settrace(trace)
under_a_tracer()
sys.settrace(None)
through_qsort()
sorted([12], key=lambda size: allocate(out, noted(size)))
for index in range(16):
    recompiled(100 + index, "f%d" % (index & 1), "/made/%d.py" % (index & 2), index & 4, index & 8)
print_noted()
