"""A deep model's forward pass keeps each layer's output. In the faulty twin a late batch is too large."""

from steering import FAULTY, MIB, between, on_threads
from tensors import Tensor


def forward(weights, size):
    activations = [Tensor(size)]
    for weight in weights:
        hidden = activations[-1] * weight
        activations.append(hidden * weight)
    return activations[-1].item()


def work():
    weights = [Tensor(4 * MIB) for _ in range(60)]
    for _ in range(between(0, 3)):
        forward(weights, 8 * MIB)
    forward(weights, (200 if FAULTY else 12) * MIB)


on_threads(work)
