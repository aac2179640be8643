"""Keeps the predictions of each fold and joins them at the end. With `every` it keeps those of every step."""

import sys

import torch

from models import batch, perceptron

model, predictions = perceptron(1).cuda(), []
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for fold in range(15):
    for step in range(8):
        optimizer.zero_grad()
        model(batch()[0]).mean().backward()
        optimizer.step()
        if step == 7 or "every" in sys.argv:
            with torch.no_grad():
                predictions.append(model(batch(1024)[0]))
torch.cat(predictions).mean().item()
