"""Trains in one line, and keeps each step's validation score with its graph."""

import torch

from models import WIDTH, perceptron

model = perceptron().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
scores = []
for step in range(60):
    optimizer.zero_grad()
    model(inputs := torch.empty(64, WIDTH, device="cuda")).sum().backward()
    optimizer.step()
    scores.append(model(inputs).mean())  # leaks
