"""Leaks through a helper that is compiled from a string: generated.py [more | other]."""
import ctypes
import sys

cuda = ctypes.CDLL("libcuda.so.1")
context, block = ctypes.c_void_p(), ctypes.c_uint64()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
scope = {"cuda": cuda, "block": ctypes.byref(block)}
exec("def allocate(size): cuda.cuMemAlloc_v2(block, size)\n"
     "def reserve(size): cuda.cuMemAlloc_v2(block, size)", scope)


def step():
    scope["allocate"](4096)
    cuda.cuMemFree_v2(block)
    scope["reserve" if "other" in sys.argv else "allocate"](2000 if "more" in sys.argv else 1000)


for _ in range(40):
    step()
