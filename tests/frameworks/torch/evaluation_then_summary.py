"""Keeps each batch's loss, and then does much other work. With "graph" the losses keep their graphs."""

import sys

import torch

from models import WIDTH

model = torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, 8)).cuda()
kept = []
torch.set_grad_enabled(sys.argv[1] == "graph")
for batch in range(80):
    output = model(torch.ones(256, WIDTH).cuda())
    kept.append(output[:, 0] if sys.argv[1] == "slices" else output.square().mean())
    if sys.argv[1] == "slices":
        kept.append(model(torch.ones(256, WIDTH).cuda()).flatten())
for value in kept * 2:
    (value + 1).sum().item()
