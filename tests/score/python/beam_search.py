"""Beams share their past states, and go with the sentence. The fault keeps each sentence's best beam."""

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor

best_beams = []


def decode(length):
    beams = [()]
    for _ in range(length):
        logits = Tensor(2 * MIB)
        parents = [beams[between(0, len(beams) - 1)] for _ in range(3)]
        beams = [(*parent, logits * parent) for parent in parents]  # blamed
    return beams[0]


def work():
    for _ in range(between(26, 34)):
        best = decode(between(5, 40))
        if FAULTY:
            best_beams.append(best)
            fault_shown()


on_threads(work)
