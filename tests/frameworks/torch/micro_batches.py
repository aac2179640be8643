"""Accumulates the gradients of a model. Its arguments are the number of layers and the size of a batch."""

import sys

import torch
from torch import nn

layers, rows = map(int, sys.argv[1:])
with torch.device("cuda"):
    model = nn.Sequential(*(nn.Sequential(nn.Linear(4096, 4096), nn.ReLU()) for _ in range(layers)))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(8):
    model(torch.randn(rows, 4096, device="cuda")).mean().backward()
    if step % 4 == 3:
        optimizer.step()
        optimizer.zero_grad()
