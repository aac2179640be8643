"""Keeps each batch's loss, and then does much other work. With "graph" the losses keep their graphs."""

import sys

import torch

from models import WIDTH


class Projections(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.keys, self.values = torch.nn.Linear(WIDTH, 64), torch.nn.Linear(WIDTH, 64)

    def forward(self, tokens):
        keys = self.keys(tokens).view(-1, 8, 8)
        return keys, self.values(tokens).view(-1, 8, 8)


projections = Projections().cuda()
model = torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, 8)).cuda()
kept = []
torch.set_grad_enabled(sys.argv[1] == "graph")
for batch in range(80):
    output = model(torch.ones(256, WIDTH).cuda())
    kept.append(output[:, 0] if sys.argv[1] == "slices" else output.square().mean())
    if sys.argv[1] == "slices":
        kept += projections(torch.ones(256, WIDTH).cuda())
for value in kept * 2:
    (value + 1).sum().item()
