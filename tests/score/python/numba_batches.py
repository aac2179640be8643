"""Numba moves batches to the device, and queues its frees as usual. The fault keeps each result."""

import numpy
from numba import cuda
from steering import FAULTY, KIB, between, fault_shown, on_threads, point

results = []
weights = cuda.to_device(numpy.ones(256 * KIB, numpy.uint8))


def work():
    host = numpy.ones(between(16, 128) * KIB, numpy.uint8)
    for _ in range(between(50, 80)):
        point()
        batch = cuda.to_device(host)
        result = cuda.device_array_like(batch)  # blamed
        result.copy_to_device(batch)
        if FAULTY:
            results.append(result)
            fault_shown()


on_threads(work)
