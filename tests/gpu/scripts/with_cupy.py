"""CuPy as people use it. A comment marks each line on which gputrace must find a fault."""

import cupy
import numpy

from scenario import STEPS, announce, chosen, digest

SIDE = 512
history = []


def next_batch(step):
    return cupy.asarray(numpy.random.default_rng(step).standard_normal((SIDE, SIDE), numpy.float32))


def announce_statistics(result):
    pool = cupy.get_default_memory_pool()
    announce(digest=digest(result.get()), used_bytes=pool.used_bytes(), reserved_bytes=pool.total_bytes())


def products():
    state = next_batch(STEPS)
    for step in range(STEPS):
        state = cupy.tanh(state @ next_batch(step))
    announce_statistics(state)


def libraries():
    """Goes through cuFFT, cuSOLVER and cuRAND, whose handles and plans CuPy keeps."""
    for step in range(STEPS):
        side = 64 + step % 4 * 32
        matrix = cupy.random.standard_normal((side, side))
        state = cupy.linalg.solve(matrix, cupy.fft.fft2(matrix).real)
    announce_statistics(state)


def kept_results():
    state = next_batch(STEPS)
    for step in range(STEPS):
        inputs = next_batch(step)
        history.append(state @ inputs)  # planted: kept-results
    announce_statistics(state)


if __name__ == "__main__":
    chosen(globals())()
