"""Keeps each loss, where it should keep the number."""

import torch
import torch.nn.functional as F

from models import batch, perceptron

model = perceptron().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
history = []
for step in range(40):
    inputs, targets = batch()
    loss = F.cross_entropy(model(inputs), targets)  # leaks
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss)
mean = torch.stack(history).mean()
