"""Keeps a gradient of every step, and builds a second, deeper model half-way and at the end."""

import torch

from models import batch, perceptron

model, history, others = perceptron().cuda(), [], []
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(40):
    optimizer.zero_grad()
    model(batch()[0]).mean().backward()  # leaks
    optimizer.step()
    history.append(model[0].weight.grad)
    if step in (20, 39):
        others.append(perceptron(20).cuda())
