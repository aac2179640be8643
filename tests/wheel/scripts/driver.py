"""Calls the libcuda.so.1 in the working folder."""
import ctypes

MIB = 1 << 20
cuda = ctypes.CDLL("./libcuda.so.1")


def allocate(size):
    address = ctypes.c_ulonglong()
    cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size))
    return address


def free(address):
    cuda.cuMemFree_v2(address)
