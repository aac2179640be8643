"""Runs out of memory in its first outer step. With an argument it trains after each task, and keeps the
adapted weights."""

import sys

import torch
from torch.nn.functional import linear, mse_loss

weights = [torch.randn(1024, 1024, device="cuda", requires_grad=True) for _ in range(6)]
history = []


def network(layers, rows):
    for layer in layers:
        rows = torch.tanh(linear(rows, layer))
    return rows


for _ in range(1000):
    total = 0
    for task in range(1 if sys.argv[1:] else 64):
        inputs, targets = torch.randn(2, 512, 1024, device="cuda")
        adapted = weights
        for step in range(3):
            gradients = torch.autograd.grad(mse_loss(network(adapted, inputs), targets), adapted,
                                            create_graph=True)
            adapted = [weight - 0.01 * gradient for weight, gradient in zip(adapted, gradients)]
        total = total + mse_loss(network(adapted, inputs), targets)
    total.backward()
    history.append(adapted)
