"""A script loads and converts a global model, and answers one query. The fault keeps many answers."""

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor

model = {}
answers = []
for layer in range(between(60, 120)):
    model[layer] = Tensor(8 * MIB) * 0.5


def work():
    for _ in range(between(40, 60) if FAULTY else 1):
        answer = Tensor(MIB) * model[0]  # blamed
        answers.append(answer)
        if FAULTY:
            fault_shown()


on_threads(work)
