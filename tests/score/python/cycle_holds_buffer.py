"""The fault puts each dead object in a reference cycle, and the device fills before Python collects them.

Until then it has freed nothing, like a program that is loading, so only a run that ends shows the fault.
"""

import gc

from steering import FAULTY, MIB, between, on_threads
from tensors import Tensor

SIZE = between(300, 500) * MIB


class Holder:
    def __init__(self, tensor):
        self.tensor = tensor
        if FAULTY:
            self.me = self


def work():
    for _ in range(between(60, 120)):
        Holder(Tensor(SIZE))  # blamed


gc.collect()
on_threads(work)
