"""A ranking metric keeps every prediction of a validation pass, to sort them at its end. The fault never
resets it between epochs."""

from steering import FAULTY, KIB, MIB, between, fault_shown, on_threads
from tensors import Tensor


class AreaUnderCurve:
    def __init__(self):
        self.predictions = []

    def update(self, logits):
        self.predictions.append(logits * 1.0)  # blamed

    def compute(self):
        joined = Tensor(sum(batch.size for batch in self.predictions))
        return (joined * joined).item()

    def reset(self):
        self.predictions = []


def forward(model):
    activations = [Tensor(12 * MIB)]
    for weights in model:
        activations.append(activations[-1] * weights)
    return Tensor(512 * KIB)


def work():
    model = [Tensor(between(2, 30) * MIB) for _ in range(4)]
    momentum = [weights * 0 for weights in model]
    metric = AreaUnderCurve()
    training_batches, validation_batches = between(20, 40), between(6, 20)
    for _ in range(between(8, 16)):
        for _ in range(training_batches):
            loss = forward(model)
            for velocity in momentum:
                (velocity * loss).item()
        for _ in range(validation_batches):
            metric.update(forward(model))
        metric.compute()
        if FAULTY:
            fault_shown()
        else:
            metric.reset()


on_threads(work)
