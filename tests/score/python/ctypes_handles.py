"""A script calls cuBLAS through ctypes. The fault never destroys the handle of a call."""

import ctypes

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor

cublas = ctypes.CDLL("libcublas.so")


def work():
    for _ in range(between(30, 60)):
        matrix = Tensor(4 * MIB)
        handle = ctypes.c_void_p()
        cublas.cublasCreate_v2(ctypes.byref(handle))  # blamed
        matrix.item()
        if FAULTY:
            fault_shown()
        else:
            cublas.cublasDestroy_v2(handle)


on_threads(work)
