"""A flat view of each batch is kept, after a model has run with its graph."""

import torch

from models import batch, perceptron

model = perceptron().cuda()
seen = []
for step in range(60):
    inputs, _ = batch()
    model(inputs).sum().item()
    doubled = inputs * 2  # leaks
    seen.append(torch.flatten(doubled))
