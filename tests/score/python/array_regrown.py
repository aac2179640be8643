"""A script appends each batch to one array by copying it. The healthy twin keeps only a window."""

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor


def work():
    rows = Tensor(MIB)
    for _ in range(between(100, 200)):
        batch = Tensor(16 * MIB)
        size = rows.size + batch.size
        rows = Tensor(size if FAULTY else min(size, 64 * MIB))  # blamed
        if FAULTY:
            fault_shown()


on_threads(work)
