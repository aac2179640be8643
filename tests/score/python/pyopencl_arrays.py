"""PyOpenCL's arrays, with or without its MemoryPool. The fault keeps each step's result."""

import sys

import numpy
import pyopencl
import pyopencl.array
import pyopencl.tools
from steering import FAULTY, between, fault_shown, on_threads, point

context = pyopencl.create_some_context(interactive=False)
history = []


def work():
    queue = pyopencl.CommandQueue(context)
    pool = None
    if sys.argv[1:] == ["pooled"]:
        pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
    host = numpy.ones(4096 * between(1, 2), numpy.float32)
    weights = pyopencl.array.to_device(queue, host, allocator=pool)
    for _ in range(between(50, 80)):
        point()
        batch = pyopencl.array.to_device(queue, host, allocator=pool)
        result = batch + weights  # blamed
        queue.finish()
        if FAULTY:
            history.append(result)
            fault_shown()


on_threads(work)
