"""Small models and data for the scripts beside this one."""

import torch
from torch import nn

WIDTH = 512
CLASSES = 10


def perceptron(layers=3, width=WIDTH):
    hidden = [part for _ in range(layers) for part in (nn.Linear(width, width), nn.ReLU())]
    return nn.Sequential(*hidden, nn.Linear(width, CLASSES))


def batch(rows=64, device="cuda"):
    return torch.randn(rows, WIDTH).to(device), torch.randint(CLASSES, (rows,)).to(device)
