"""A script calls cudaMalloc and cudaFree itself. The fault forgets to free the output."""

import ctypes

from steering import FAULTY, MIB, between, fault_shown, on_threads, point

runtime = ctypes.CDLL("libcudart.so.13")


def work():
    for _ in range(between(50, 100)):
        point()
        data, output = ctypes.c_void_p(), ctypes.c_void_p()
        runtime.cudaMalloc(ctypes.byref(data), ctypes.c_size_t(MIB))
        runtime.cudaMalloc(ctypes.byref(output), ctypes.c_size_t(MIB))  # blamed
        runtime.cudaFree(data)
        if FAULTY:
            fault_shown()
        else:
            runtime.cudaFree(output)


on_threads(work)
