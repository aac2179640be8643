"""Each training step also scores a held-out batch, without no_grad, and keeps the score."""

import torch

from models import batch, perceptron

model, scores = perceptron(1).cuda(), []
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(100):
    optimizer.zero_grad()
    model(batch()[0]).square().mean().backward()
    optimizer.step()
    held_out = torch.randn(64, 512, device="cuda")
    outputs = model(held_out)
    scores.append(outputs.mean() - 1)  # leaks
