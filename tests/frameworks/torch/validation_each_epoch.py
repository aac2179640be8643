"""Sums validation losses with their graphs after each epoch, or with `no_grad` without them."""

import sys

import torch
import torch.nn.functional as F

from models import batch, perceptron

model = perceptron().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for epoch in range(4):
    total = 0
    with torch.set_grad_enabled("no_grad" not in sys.argv):
        for step in range(20):
            inputs, targets = batch(1024)
            total += F.cross_entropy(model(inputs), targets)  # piles up
    total = float(total)
    for step in range(20):
        inputs, targets = batch()
        optimizer.zero_grad()
        F.cross_entropy(model(inputs), targets).backward()
        optimizer.step()
