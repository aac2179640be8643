"""Times each copy with PyOpenCL. The fault makes a queue for each job, and keeps it with the timing."""

import pyopencl
from steering import FAULTY, KIB, between, fault_shown, on_threads, point

context = pyopencl.create_some_context(interactive=False)
PROFILING = pyopencl.command_queue_properties.PROFILING_ENABLE
timings = []


def work():
    for _ in range(between(50, 80)):
        point()
        queue = pyopencl.CommandQueue(context, properties=PROFILING)  # blamed
        data = pyopencl.Buffer(context, pyopencl.mem_flags.READ_WRITE, 64 * KIB)
        event = pyopencl.enqueue_copy(queue, data, bytes(64 * KIB))
        timings.append((event.profile.end - event.profile.start, queue if FAULTY else None))
        if FAULTY:
            fault_shown()


on_threads(work)
