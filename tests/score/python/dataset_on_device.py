"""A data set is put on the device during the first epoch. The fault keeps every output."""

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor

outputs = []


def batches(cache, count):
    for index in range(count):
        if index not in cache:
            cache[index] = Tensor(4 * MIB)
        yield cache[index]


def work():
    cache = caches.setdefault(object(), {})
    count = between(40, 80)
    for _ in range(between(2, 5)):
        for batch in batches(cache, count):
            output = batch * batch  # blamed
            if FAULTY:
                outputs.append(output)
                fault_shown()


caches = {}
on_threads(work)
