"""A script with its own ctypes buffer class. The fault keeps each step's loss in a global list."""

import ctypes

from steering import FAULTY, MIB, between, fault_shown, on_threads, point

runtime = ctypes.CDLL("libcudart.so.13")


class Buffer:
    def __init__(self, size):
        self.pointer = ctypes.c_void_p()
        point()
        assert runtime.cudaMalloc(ctypes.byref(self.pointer), ctypes.c_size_t(size)) == 0

    def __del__(self):
        runtime.cudaFree(self.pointer)


def step():
    activations = [Buffer(8 * MIB) for _ in range(3)]
    return Buffer(len(activations) * MIB)  # blamed


def work():
    for _ in range(between(100, 200)):
        loss = step()
        if FAULTY:
            history.append(loss)
            fault_shown()


weights = [Buffer(4 * MIB) for _ in range(60)]
history = []
on_threads(work)
