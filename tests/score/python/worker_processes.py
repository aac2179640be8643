"""Each multiprocessing child keeps a global buffer, and ends by _exit. The fault keeps every result."""

import multiprocessing

from steering import FAULTY, MIB, THREADS, between, fault_shown
from tensors import Tensor

model = None
results = []


def work(tasks):
    global model
    model = Tensor(64 * MIB)
    for _ in range(tasks):
        batch = Tensor(4 * MIB)
        result = batch * model  # blamed
        if FAULTY:
            results.append(result)
            fault_shown()


if __name__ == "__main__":
    context = multiprocessing.get_context("fork")
    children = [context.Process(target=work, args=(between(40, 120),)) for _ in range(THREADS)]
    for child in children:
        child.start()
    for child in children:
        child.join()
        assert child.exitcode == 0
