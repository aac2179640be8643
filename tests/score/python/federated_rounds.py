"""Federated learning is simulated on one device. Each round trains a copy of the model for a few clients out
of thousands, and averages them. The fault leaves each copy on its client."""

import copy

from steering import FAULTY, KIB, MIB, between, fault_shown, on_threads
from tensors import Tensor


class Client:
    def __init__(self):
        self.batches = between(1, 4)
        self.model = None

    def train(self, global_model):
        self.model = copy.deepcopy(global_model)  # blamed
        for _ in range(self.batches):
            inputs = Tensor(MIB)
            gradients = [weights * inputs for weights in self.model]
            gradients.clear()
        trained = self.model
        if not FAULTY:
            self.model = None
        return trained


def average(models):
    return [layers[0] * (1 / len(models)) for layers in zip(*models)]


def work():
    model = [Tensor(size * KIB) for size in (4, 200, 25000, 500)]
    clients = [Client() for _ in range(3400)]
    per_round = between(5, 12)
    for number in range(between(15, 30)):
        chosen = {between(0, len(clients) - 1) for _ in range(per_round)}
        model = average([clients[index].train(model) for index in chosen])
        if number % 5 == 4:
            (Tensor(120 * MIB) * model[0]).item()
        fault_shown()


on_threads(work)
