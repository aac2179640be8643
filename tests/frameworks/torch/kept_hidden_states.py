"""Keeps a hidden state of every step."""

import torch
import torch.nn.functional as F

from models import batch, perceptron

model = perceptron().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)


def train():
    states = []
    for step in range(40):
        inputs, targets = batch()
        hidden = model[:2](inputs)  # leaks
        loss = F.cross_entropy(model[2:](hidden), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        states.append(hidden.detach())


train()
