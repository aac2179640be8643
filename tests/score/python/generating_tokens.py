"""One long request adds keys and values to each layer for every token. The fault keeps the logits too."""

from steering import FAULTY, KIB, MIB, between, fault_shown, on_threads
from tensors import Tensor

scores = []


def generate(weights, tokens):
    cache = [[] for _ in weights]
    for _ in range(tokens):
        for layer in cache:
            layer.append(Tensor(64 * KIB))
        logits = Tensor(MIB)  # blamed
        if FAULTY:
            scores.append(logits)
            fault_shown()


def work():
    weights = [Tensor(64 * MIB) for _ in range(4)]
    for _ in range(between(1, 3)):
        generate(weights, between(40, 100))


on_threads(work)
