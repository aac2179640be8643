"""Each trial runs in a child that loads a model and ends. The fault keeps results in the parent."""

import multiprocessing

from steering import FAULTY, MIB, between, fault_shown
from tensors import Tensor

model = []
results = []


def trial():
    model.extend(Tensor(4 * MIB) for _ in range(20))
    for _ in range(5):
        Tensor(MIB).item()


if __name__ == "__main__":
    for _ in range(between(24, 30)):
        child = multiprocessing.get_context("fork").Process(target=trial)
        child.start()
        child.join()
        result = Tensor(2 * MIB) * 2  # blamed
        if FAULTY:
            results.append(result)
            fault_shown()
