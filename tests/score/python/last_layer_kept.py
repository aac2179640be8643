"""One line makes every layer's output. The fault keeps the last of each step, while the others are freed."""

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor

outputs = []


def forward(value, layers):
    for weights in layers:
        value = value * weights  # blamed
    return value


def evaluate():
    layers = [Tensor(8 * MIB) for _ in range(between(3, 10))]
    batch_size = between(1, 8) * MIB
    for _ in range(between(50, 120)):
        output = forward(Tensor(batch_size), layers)
        if FAULTY:
            outputs.append(output)
            fault_shown()


on_threads(evaluate)
