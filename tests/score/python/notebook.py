"""A notebook's cells, with idle spells between them. The fault is in the training cell, which is not last."""

import time

from steering import FAULTY, MIB, between, fault_shown, on_threads, point
from tensors import Tensor

variables = {"samples": []}


def load_cell():
    variables["model"] = [Tensor(between(4, 32) * MIB) for _ in range(between(5, 40))]


def training_cell():
    for _ in range(between(40, 120)):
        noise = Tensor(4 * MIB)
        sample = noise * variables["model"][0]  # blamed
        if FAULTY:
            variables["samples"].append(sample)
            fault_shown()


def plot_cell():
    for _ in range(between(1, 3)):
        variables["picture"] = Tensor(MIB) * variables["model"][0]


def idle():
    """A kernel spends most of its life waiting, and is often killed then."""
    time.sleep(between(5, 60) / 1000)
    for _ in range(20):
        point()


load_cell()
idle()
on_threads(training_cell)
for _ in range(between(1, 3)):
    idle()
    plot_cell()
idle()
