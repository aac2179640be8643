"""Keeps a copy of the weights at every step, in a function whose name says nothing."""

import torch
import torch.nn.functional as F

from models import batch, perceptron


def experiment(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    copies = []
    for step in range(40):
        inputs, targets = batch()
        optimizer.zero_grad()
        F.cross_entropy(model(inputs), targets).backward()
        optimizer.step()
        copies.append(model[0].weight.detach().clone())  # leaks


experiment(perceptron().cuda())
