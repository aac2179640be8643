"""A sweep trains a new model in each trial. The fault keeps each model beside its score."""

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor

trials = []


def run_trial(layers):
    model = [Tensor(8 * MIB) for _ in range(layers)]  # blamed
    for _ in range(between(10, 20)):
        loss = Tensor(MIB) * model[0]
    if FAULTY:
        fault_shown()
    trials.append((loss.item(), model if FAULTY else None))


def work():
    for _ in range(between(8, 30)):
        run_trial(between(4, 12))


on_threads(work)
