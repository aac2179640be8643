"""Keeps an int8 copy of each weight. With a number, it does so that many times over."""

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
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 1):
    for layer in model:
        weight = layer.weight.detach()
        copies.append((weight / weight.abs().amax() * 127).to(torch.int8))  # kept
