"""Trains while a copy of the weights from before the training is still on the device."""

import torch

from models import perceptron

model = perceptron(width=4096).cuda()
initial = [weights.detach().clone() for weights in model.parameters()]
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(3):
    optimizer.zero_grad()
    model(torch.ones(64, 4096, device="cuda")).mean().backward()
    optimizer.step()
