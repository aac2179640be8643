"""Saliency maps are made with a hook that copies one layer's output. The fault never removes a hook, so each
image adds one, and every hook copies again at each later pass."""

import copy

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor


class Layer:
    def __init__(self, size):
        self.weights = Tensor(size)
        self.hooks = []

    def __call__(self, inputs):
        outputs = inputs * self.weights
        for hook in self.hooks:
            hook(outputs)
        return outputs


class Saliency:
    def __init__(self, layers):
        self.layers = layers
        self.activations = None
        layers[-2].hooks.append(self.save)

    def save(self, outputs):
        self.activations = copy.deepcopy(outputs)  # blamed

    def explain(self, image):
        for layer in self.layers:
            image = layer(image)
        return (self.activations * image).item()

    def close(self):
        self.layers[-2].hooks.remove(self.save)


def work():
    layers = [Layer(between(1, 9) * MIB) for _ in range(between(8, 18))]
    for _ in range(between(30, 60)):
        saliency = Saliency(layers)
        saliency.explain(Tensor(3 * MIB))
        if FAULTY:
            fault_shown()
        else:
            saliency.close()


on_threads(work)
