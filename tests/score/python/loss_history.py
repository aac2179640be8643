"""Training that logs each loss. The fault keeps the tensor itself, until the interpreter shuts down."""

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor

history = []


def train():
    weights = [Tensor(between(1, 16) * MIB) for _ in range(between(4, 30))]
    batch_size = between(2, 8) * MIB
    for _ in range(between(60, 200)):
        hidden = Tensor(batch_size) * weights[0]
        loss = hidden * weights[-1]  # blamed
        if FAULTY:
            history.append(loss)
            fault_shown()
        else:
            history.append(loss.item())


on_threads(train)
