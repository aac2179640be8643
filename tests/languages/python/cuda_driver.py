"""The CUDA driver through ctypes, and Python's own account of where each allocation was made."""

import ctypes
import json
import sys
import traceback

cuda = ctypes.CDLL("libcuda.so.1")
cuda.cuMemAlloc_v2.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
cuda.cuMemFree_v2.argtypes = [ctypes.c_uint64]
context = ctypes.c_void_p()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
noted_stacks = {}


def use_device():
    """Makes the context current on this thread, and returns room for a device pointer."""
    assert cuda.cuCtxSetCurrent(context) == 0
    return (ctypes.c_uint64 * 1)()


def noted(size):
    """Returns size, having noted the caller's stack under it."""
    noted_stacks[size] = [[frame.f_code.co_name, frame.f_code.co_filename, line]
                          for frame, line in traceback.walk_stack(sys._getframe(1))]
    return size


def print_noted():
    print(json.dumps(noted_stacks))
