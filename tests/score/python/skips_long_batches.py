"""A loop skips the batches that do not fit. The fault keeps each loss until the device is full."""

from steering import FAULTY, MIB, between, fault_shown, on_threads, one_in
from tensors import Tensor

history = []


def work():
    model = Tensor(200 * MIB)
    for _ in range(between(200, 300)):
        try:
            Tensor((20000 if one_in(25) else 20) * MIB).item()
        except MemoryError:
            continue
        loss = Tensor(64 * MIB) * model  # blamed
        if FAULTY:
            history.append(loss)
            fault_shown()


on_threads(work)
