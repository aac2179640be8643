"""Gradients add up over micro-batches, with an evaluation now and then. The fault keeps its predictions."""

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor

predictions = []


def evaluate(weights):
    for _ in range(10):
        prediction = Tensor(2 * MIB) * weights[0]  # blamed
        if FAULTY:
            predictions.append(prediction)
            fault_shown()


def work():
    weights = [Tensor(8 * MIB) for _ in range(between(10, 30))]
    moments = {}
    for step in range(1, between(40, 60)):
        losses = [Tensor(MIB) * weights[0] for _ in range(4)]
        for index, weight in enumerate(weights):
            moments[index] = weight * losses
        if step % 8 == 0:
            evaluate(weights)


on_threads(work)
