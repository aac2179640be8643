"""Trains while a copy of the weights from before the training is still on the device."""

import torch

from models import batch, perceptron

model = perceptron().cuda()
initial = [weights.detach().clone() for weights in model.parameters()]
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(3):
    optimizer.zero_grad()
    model(batch()[0]).mean().backward()
    optimizer.step()
