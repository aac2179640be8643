"""Keeps a running average of each parameter that has been thawed. Each step replaces all the averages."""

import torch
from torch import nn

LAYERS = 24

model, averages = nn.Sequential(*[nn.Linear(128, 128) for _ in range(LAYERS)]).cuda(), {}
for thawed in range(1, LAYERS + 1):
    for _ in range(3):
        model(torch.empty(8, 128).cuda()).sum().backward()
        for name, parameter in model[-thawed:].named_parameters():
            averages[name] = torch.lerp(averages.get(name, parameter.detach()), parameter.detach(), 0.1)
