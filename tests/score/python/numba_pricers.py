"""Numba prices a book of options, each with an object of its own. The fault caches a method, which keeps
every object and its paths."""

import functools

import numpy
from numba import cuda
from steering import FAULTY, between, fault_shown, on_threads, point

curve = cuda.to_device(numpy.ones(4096, numpy.float32))


class Pricer:
    def __init__(self, steps):
        self.paths = cuda.device_array((steps, 2048), numpy.float32)  # blamed

    def price(self, bump):
        point()
        payoffs = cuda.to_device(numpy.full(2048, bump, numpy.float32))
        return float(payoffs.copy_to_host().mean())

    if FAULTY:
        price = functools.cache(price)


def work():
    deltas = []
    for _ in range(between(40, 90)):
        pricer = Pricer(12 * between(1, 10))
        deltas.append((pricer.price(0.01) - pricer.price(-0.01)) / 0.02)
        if FAULTY:
            fault_shown()


on_threads(work)
