"""Numba as people use it. A comment marks each line on which gputrace must find a fault."""

import numpy
from numba import cuda

from scenario import MIB, STEPS, announce, chosen, digest

# Numba 0.68 asks for this name when it compiles a kernel, and NumPy 2.5 no longer has it.
numpy.row_stack = numpy.vstack
history = []


@cuda.jit
def double(values):
    values[cuda.grid(1)] *= 2


def next_batch(step):
    return numpy.full(MIB // 4, step, numpy.float32)


def kernels():
    for step in range(STEPS):
        values = cuda.to_device(next_batch(step))
        double[values.size // 256, 256](values)
        result = values.copy_to_host()
        assert (result == 2 * step).all()
    announce(digest=digest(result))


def copies():
    for step in range(STEPS):
        result = cuda.to_device(next_batch(step)).copy_to_host()
        assert (result == step).all()
    announce(digest=digest(result))


def kept_results():
    for step in range(STEPS):
        values = cuda.to_device(next_batch(step))
        result = cuda.device_array_like(values)  # planted: kept-results
        result.copy_to_device(values)
        history.append(result)
    announce()


if __name__ == "__main__":
    chosen(globals())()
