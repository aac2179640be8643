"""The loop lies in a function, and so does the list of losses. The fault appends tensors to it."""

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor


def main():
    model = [Tensor(16 * MIB) for _ in range(8)]
    history = []
    for _ in range(between(150, 300)):
        batch = Tensor(8 * MIB)
        loss = batch * model[0]  # blamed
        history.append(loss if FAULTY else loss.item())
        if FAULTY:
            fault_shown()
    print(len(history))


on_threads(main)
