"""The layers are pruned one at a time, with training between. With an argument, all are, again and again."""

import sys

import torch
from torch import nn
from torch.nn.utils import prune

model = nn.Sequential(*[nn.Linear(256, 256) for _ in range(12)]).cuda()
optimizer = torch.optim.Adam(model.parameters())
for layer in list(model) * (10 if sys.argv[1:] else 1):
    prune.custom_from_mask(layer, "weight", (torch.rand(256, 256) > 0.5).cuda())  # prunes
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.empty(32, 256).cuda()).sum().backward()
        optimizer.step()
