"""Keeps a list of outputs, and ends without Python's shutdown, as a forked worker does."""

import os

from models import batch, perceptron

model, outputs = perceptron().cuda().requires_grad_(False), []
for _ in range(100):
    outputs.append(model(batch()[0]))  # leaks
os._exit(0)
