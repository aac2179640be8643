"""Keeps an int8 copy of each weight: once, four times with `again`, or enlarged with `large`."""

import sys

import torch
from torch import nn

from models import WIDTH


class Projection(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.empty(WIDTH, WIDTH))


with torch.device("cuda"):
    model = nn.Sequential(*[Projection() for _ in range(40)])
model.half()
copies = []
for _ in range(4 if "again" in sys.argv else 1):
    for layer in model:
        weight = layer.weight.detach().repeat(32 if "large" in sys.argv else 1, 1)
        copies.append((weight / weight.abs().amax() * 127).to(torch.int8))  # kept
