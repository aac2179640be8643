"""Plain PyOpenCL buffers, with weights that live to the end. The fault keeps each frame's result."""

import pyopencl
from steering import FAULTY, KIB, between, fault_shown, on_threads, point

context = pyopencl.create_some_context(interactive=False)
READ_WRITE = pyopencl.mem_flags.READ_WRITE
weights = [pyopencl.Buffer(context, READ_WRITE, 64 * KIB) for _ in range(60)]
results = []


def work():
    queue = pyopencl.CommandQueue(context)
    for _ in range(between(50, 80)):
        point()
        result = pyopencl.Buffer(context, READ_WRITE, 256 * KIB)  # blamed
        pyopencl.enqueue_copy(queue, result, weights[0], byte_count=64 * KIB).wait()
        if FAULTY:
            results.append(result)
            fault_shown()


on_threads(work)
